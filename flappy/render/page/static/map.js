// An archive's heat map, as archive_map.py describes it. Each dot is an elite that can be played.

import { element } from "./elements.js";

/** Fills the holder, and calls `choose(elite)` at each click, and at once for the last. */
export function showMap(holder, { picture, axes, scale, colours, elites }, choose) {
  const labels = (name, words = []) =>
    element("div", { class: name }, ...words.map((word) => element("span", {}, word)));
  const dots = elites.map(({ elite, place: [x, y] }) =>
    element("button", {
      type: "button",
      title: elite,
      style: `left: ${100 * x}%; bottom: ${100 * y}%`,
    }),
  );
  const pick = (index) => {
    for (const dot of dots) dot.ariaPressed = dot === dots[index];
    choose(elites[index]);
  };
  const source = `data:image/png;base64,${picture}`;
  const field = element(
    "div",
    { class: axes.length > 1 ? "field" : "field strip" },
    element("img", { src: source, alt: "Each cell in the colour of its elite's fitness" }),
    ...dots,
  );
  field.onclick = ({ target, clientX, clientY }) => {
    const { left, bottom, width, height } = field.getBoundingClientRect();
    const distances = elites.map(({ place: [x, y] }) =>
      Math.hypot(left + x * width - clientX, bottom - y * height - clientY),
    );
    if (dots.includes(target)) pick(dots.indexOf(target));
    else if (dots.length) pick(distances.indexOf(Math.min(...distances)));
  };
  const key = labels("across key", scale);
  key.style.borderImage = `linear-gradient(to right, ${colours}) 1`;
  holder.replaceChildren(labels("up", axes[1]), field, labels("across", axes[0]), key);
  if (dots.length) pick(dots.length - 1);
}
