// Learning curves: lines of steps, each with a band if it stands for several runs.

import { element, grouped } from "./elements.js";

const [CHART_HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [220, 52, 18, 24, 38];
const DASHES = ["", "7 4", "2 3", "9 3 2 3", "12 5"];
const COLOURS = 6; // --line-0 and on, in page.css

export class Chart {
  /** `marks` are places along x, and `onPoint(x)` hears where a pointer is over the chart. */
  constructor(holder, chart, marks = [], onPoint = null) {
    const label = `${chart.y}, by ${chart.x}`;
    this.svg = element("svg", {
      width: "100%",
      height: CHART_HEIGHT,
      role: "img",
      "aria-label": label,
    });
    Object.assign(this, { chart, marks, marked: null });
    const legend = chart.lines.map(({ name }, index) => {
      const sample = element("path", { d: "M0 5h30", ...stroke(index) });
      return element("span", {}, element("svg", { width: 30, height: 10 }, sample), name);
    });
    const notes = element("p", { class: "note" }, chart.notes.join(" "));
    holder.append(this.svg, element("div", { class: "legend" }, ...legend), notes);
    new ResizeObserver(() => this.draw()).observe(this.svg);
    for (const kind of onPoint ? ["pointermove", "pointerdown"] : []) {
      this.svg.addEventListener(kind, ({ clientX }) => {
        const { left, width } = this.svg.getBoundingClientRect();
        onPoint(((clientX - left - LEFT) / (width - LEFT - RIGHT)) * this.last);
      });
    }
  }

  mark(x) {
    this.marked = x;
    this.draw();
  }

  draw() {
    const { chart } = this;
    const width = this.svg.clientWidth;
    const values = chart.lines.flatMap((line) =>
      [line.low ?? [], line.median, line.high ?? []].flat(),
    );
    const levels = ticks(
      values.reduce((a, b) => Math.min(a, b)),
      values.reduce((a, b) => Math.max(a, b)),
      4,
    );
    const [low, high, floor] = [levels[0], levels.at(-1), CHART_HEIGHT - BOTTOM];
    this.last = Math.max(1, ...chart.lines.map((line) => line.x.at(-1)));
    const across = (x) => LEFT + (x / this.last) * (width - LEFT - RIGHT);
    const up = (y) => floor - ((y - low) / (high - low)) * (floor - TOP);
    const text = (words, x, y, anchor) => element("text", { x, y, "text-anchor": anchor }, words);
    const rule = (d, colour) => element("path", { d, stroke: `var(--${colour})` });

    const parts = [
      text(chart.y, 0, 12, "start"),
      text(chart.x, across(this.last / 2), floor + 34, "middle"),
    ];
    for (const y of levels) {
      parts.push(
        rule(`M${LEFT} ${up(y)}H${width - RIGHT}`, "rule"),
        text(short(y), LEFT - 6, up(y) + 4, "end"),
      );
    }
    for (const x of ticks(0, this.last, Math.max(2, width / 130))) {
      if (x <= this.last && Number.isInteger(x))
        parts.push(text(short(x), across(x), floor + 18, "middle"));
    }
    chart.lines.forEach((line, index) => {
      // A value holds until the next.
      const steps = (ys) =>
        ys.flatMap((y, i) => [i, i + 1].map((n) => `${across(line.x[n] ?? line.x[i])} ${up(y)}`));
      if (line.low) {
        const d = `M${[...steps(line.low), ...steps(line.high).reverse()].join("L")}Z`;
        parts.push(element("path", { class: "band", d, fill: stroke(index).stroke, opacity: 0.2 }));
      }
      parts.push(element("path", { d: `M${steps(line.median).join("L")}`, ...stroke(index) }));
    });
    const [champion] = chart.lines;
    for (const x of this.marks) {
      const y =
        champion.median[
          Math.max(
            0,
            champion.x.findLastIndex((at) => at <= x),
          )
        ];
      const [r, fill] = x === this.marked ? [7, "var(--accent)"] : [4, stroke(0).stroke];
      if (x === this.marked) parts.push(rule(`M${across(x)} ${TOP}V${floor}`, "accent"));
      parts.push(element("circle", { cx: across(x), cy: up(y), r, fill }));
    }
    this.svg.replaceChildren(...parts);
  }
}

function stroke(index) {
  return {
    fill: "none",
    stroke: `var(--line-${index % COLOURS})`,
    "stroke-width": 2,
    "stroke-linecap": "round",
    "stroke-dasharray": DASHES[index % DASHES.length],
  };
}

/** About so many round numbers, from `low` or below to `high` or above. */
function ticks(low, high, count) {
  const rough = (high - low || Math.abs(high) || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const length = Math.max(2, Math.ceil(high / step) - first + 1);
  return Array.from({ length }, (_, i) => (first + i) * step);
}

function short(number) {
  const compact = { notation: "compact", maximumSignificantDigits: 4 };
  return Math.abs(number) < 10_000 ? grouped(number) : number.toLocaleString("en", compact);
}
