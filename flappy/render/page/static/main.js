// Fills page.html with what contents.py has gathered.

import { Chart } from "./chart.js";
import { element, grouped } from "./elements.js";
import { showMap } from "./map.js";
import { Player } from "./player.js";

const find = (selector) => document.querySelector(selector);
const { runs, studies, notes } = JSON.parse(find("#contents").textContent);
const players = ["#games", "#learning", "#archive"].map((place) => new Player(find(place)));
const [gamePlayer, filmPlayer, elitePlayer] = players;

/** A row of buttons, one of which is down. The first is chosen at once. */
function offer(holder, labels, choose) {
  const buttons = labels.map((label) => element("button", { type: "button" }, label));
  buttons.forEach((button, index) => {
    button.onclick = () => {
      for (const other of buttons) other.ariaPressed = other === button;
      choose(index);
    };
  });
  holder.replaceChildren(...buttons);
  buttons[0].onclick();
}

function showRun(run) {
  find("#sentence").textContent = run.result;
  find("#repeat").hidden = !run.command;
  find("#repeat code").textContent = run.command;
  find("#repeat span").hidden = !run.namesFiles;
  find("#settings").textContent = run.settings;
  const labels = run.games.map((game) => game.label);
  offer(find("#games .choices"), labels, (index) => gamePlayer.load(run.games[index], run));
  find("#learning").hidden = !run.chart;
  if (run.chart) showLearning(run);
  find("#archive").hidden = !run.archive;
  if (run.archive) showArchive(run);
}

function showArchive(run) {
  find("#archive .sentence").textContent = run.archive.sentence;
  showMap(find("#archive .map"), run.archive, (clip) => {
    find("#archive .chosen").textContent = `The elite with ${clip.elite}, on course 0:`;
    elitePlayer.load(clip, run);
  });
}

function showLearning(run) {
  const generations = [...run.earlier.map((clip) => clip.generation), ...run.championSince];
  const slider = find(".generations input");
  const choose = (index) => {
    const words = `generation ${grouped(generations[index])}`;
    Object.assign(slider, { value: index, ariaValueText: words });
    find(".generations span").textContent = `The champion of ${words}, on course 0`;
    chart.mark(generations[index]);
    filmPlayer.load(run.earlier[index] ?? run.games[0], run);
  };
  const pointAt = (x) => {
    const distances = generations.map((generation) => Math.abs(generation - x));
    const index = distances.indexOf(Math.min(...distances));
    if (index >= 0 && index !== slider.valueAsNumber) choose(index);
  };
  find("#learning .curve").replaceChildren();
  const chart = new Chart(find("#learning .curve"), run.chart, generations, pointAt);
  find(".generations").hidden = filmPlayer.root.hidden = !generations.length;
  slider.max = generations.length - 1;
  slider.oninput = () => choose(slider.valueAsNumber);
  if (generations.length) choose(0);
}

function showStudy({ title, charts, table }) {
  const [choices, curves] = [element("div", { class: "choices" }), element("div")];
  const section = element("section", {}, element("h2", {}, title), choices, curves);
  const axes = Object.keys(charts);
  find("#studies").append(section);
  offer(
    choices,
    axes.map((x) => `By ${x}`),
    (index) => {
      curves.replaceChildren();
      for (const chart of charts[axes[index]]) new Chart(curves, chart);
    },
  );
  if (!table) return;
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const grid = element(
    "table",
    {},
    row("th", table.headings),
    ...table.rows.map((cells) => row("td", cells)),
  );
  const scrolling = { class: "scrolls", tabindex: 0, role: "region", "aria-label": table.caption };
  section.append(element("p", {}, table.caption), element("div", scrolling, grid));
  section.append(...table.notes.map((note) => element("p", { class: "note" }, note)));
}

/** A key goes to the player in whose section the focus is, or else to one that can be seen. */
function onKey(event) {
  const { target, key } = event;
  const takesIt =
    target.matches("select, .generations input, .scrolls") &&
    (key !== " " || target.matches("select"));
  const presses = key === " " && target.matches('button:not([aria-pressed="true"]), summary');
  if (takesIt || presses || event.ctrlKey || event.metaKey || event.altKey) return;
  const seen = players.filter((player) => player.visible && player.clip?.frames);
  const player = seen.find(({ root }) => root.parentElement.contains(target)) ?? seen[0];
  if (player?.obey(key)) event.preventDefault();
}

studies.forEach(showStudy);
find("#studies").append(...notes.map((note) => element("p", { class: "note" }, note)));
find("#run-heading").hidden = find("#run-choice").hidden = !studies.length;
find("#run-choice select").append(...runs.map((run) => element("option", {}, run.label)));
find("#run-choice select").onchange = ({ target }) => showRun(runs[target.selectedIndex]);
showRun(runs[0]);
document.addEventListener("keydown", onKey);
