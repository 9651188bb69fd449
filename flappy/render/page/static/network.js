// Draws a network as diagram.py has laid it out, with the values that it held at a step.

import { bytesOf, freshPen, signed } from "./elements.js";

const MOST_LINKS = 300;
const [ROW_HEIGHT, LEAST_HEIGHT, VALUE_WIDTH] = [15, 240, 40];

export class NetworkView {
  constructor(canvas, network) {
    const columns = Map.groupBy(network.places, ([x]) => x);
    const tallest = Math.max(...[...columns.values()].map((nodes) => nodes.length));
    const least = network.maps.length ? 320 : LEAST_HEIGHT;
    canvas.style.height = `${Math.max(least, ROW_HEIGHT * tallest)}px`;
    Object.assign(this, { canvas, network, tallest });
  }

  /** With no `units`, each link is as strong as its weight. `before` are the last step's. */
  draw({ units, maps, action }, before) {
    const { network } = this;
    const { pen, width, height } = freshPen(this.canvas);
    const style = getComputedStyle(this.canvas);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const [positive, negative] = [colour("positive"), colour("negative")];
    Object.assign(this, { pen, colour, tint: (value) => (value > 0 ? positive : negative) });
    Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });

    const outputs = network.outputs.map((index) => network.actions[index]);
    const room = (names, most) =>
      Math.min(most * width, Math.max(0, ...names.map((name) => pen.measureText(name).width)));
    const [inputRoom, outputRoom] = [room(network.inputs, 0.26), 1.2 * room(outputs, 0.15)];
    const right = width - outputRoom - VALUE_WIDTH - 18;
    const mapWidth = right / (network.maps.length + 1.2);
    const left = network.inputs.length ? inputRoom + VALUE_WIDTH + 16 : mapWidth / 2;
    const spots = network.places.map(([x, y]) => [left + x * (right - left), y * height]);
    const first = spots.length - outputs.length;
    const taken = action?.[1] ?? [];

    this.links(spots, units, before, (node) =>
      network.shared && node === first ? node + taken[0] : node,
    );
    this.units(spots, units, Math.min(9, height / this.tallest / 2 - 1));
    network.maps.forEach(([x, shape], layer) => {
      const step = (right - left) * (network.maps[1]?.[0] ?? 1);
      const box = [left + x * (right - left), Math.min(mapWidth, 0.9 * step), height];
      if (maps) this.maps(new Int8Array(bytesOf(maps[layer]).buffer), shape, ...box);
    });

    pen.textAlign = "right";
    network.inputs.forEach((name, node) => {
      const [x, y] = spots[node];
      this.write(this.cut(name, inputRoom), x - 14 - VALUE_WIDTH, y, "ink", inputRoom);
      if (units) this.write(signed(units[node]), x - 14, y, "dim", VALUE_WIDTH - 4);
    });
    pen.textAlign = "left";
    outputs.forEach((name, index) => {
      const [x, y] = spots[first + index];
      const chosen = units && taken.includes(network.outputs[index]);
      const words = units ? `${name} ${signed(units[first + index])}` : name;
      pen.font = `${chosen ? "bold " : ""}12px system-ui, sans-serif`;
      if (chosen && !network.continuous) this.ring(x, y);
      this.write(words, x + 14, y, chosen ? "ink" : "dim", width - x - 14);
    });
  }

  /** A name may be squeezed a little, and past that it loses its middle. */
  cut(name, room) {
    const fits = Math.floor((1.25 * name.length * room) / this.pen.measureText(name).width);
    const half = Math.max(1, Math.floor(fits / 2));
    return fits < name.length ? `${name.slice(0, half)}…${name.slice(-half)}` : name;
  }

  ring(x, y) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: this.colour("ink"), lineWidth: 2.5 }).beginPath();
    pen.arc(x, y, 10, 0, 2 * Math.PI);
    pen.stroke();
  }

  write(words, x, y, colour, widest) {
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillText(words, x, y, widest);
  }

  /** The strongest are in front. A recurrent link is a bow, or a loop. */
  links(spots, units, before, endOf) {
    const { pen } = this;
    const links = this.network.links
      .map(([source, target, weight, recurrent]) => {
        const carried = units ? weight * ((recurrent ? before : units)?.[source] ?? 0) : weight;
        return {
          start: spots[source],
          end: spots[units ? endOf(target) : target],
          carried,
          recurrent,
        };
      })
      .sort((a, b) => Math.abs(a.carried) - Math.abs(b.carried))
      .slice(-MOST_LINKS);
    const strongest = Math.abs(links.at(-1)?.carried) || 1;
    for (const { start, end, carried, recurrent } of links) {
      const share = Math.abs(carried) / strongest;
      const [[x, y], [u, v]] = [start, end];
      Object.assign(pen, { globalAlpha: 0.1 + 0.85 * share, lineWidth: 0.6 + 1.8 * share });
      pen.strokeStyle = this.tint(carried);
      pen.beginPath();
      pen.moveTo(x, y);
      if (!recurrent) pen.lineTo(u, v);
      else if (start === end) pen.bezierCurveTo(x + 30, y - 30, x - 30, y - 30, x, y);
      else pen.quadraticCurveTo((x + u + (v - y) * 0.8) / 2, (y + v - (u - x) * 0.8) / 2, u, v);
      pen.stroke();
    }
  }

  units(spots, units, radius) {
    const { pen } = this;
    const paper = this.colour("paper");
    Object.assign(pen, { strokeStyle: this.colour("dim"), lineWidth: 1 });
    spots.forEach(([x, y], node) => {
      const value = units?.[node] ?? 0;
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      Object.assign(pen, { globalAlpha: 1, fillStyle: paper }).fill();
      const globalAlpha = Math.min(1, Math.abs(value));
      Object.assign(pen, { globalAlpha, fillStyle: this.tint(value) }).fill();
      Object.assign(pen, { globalAlpha: 1 }).stroke();
    });
  }

  /** A layer that is a picture: its maps, one under another. */
  maps(shades, [count, rows, columns], middle, width, height) {
    const { pen } = this;
    const cell = Math.min(width / columns, (height / count - 4) / rows);
    const [wide, tall] = [columns * cell, rows * cell];
    const [positive, negative] = [1, -1].map((sign) => {
      return this.tint(sign)
        .match(/\w\w/g)
        .map((pair) => Number.parseInt(pair, 16));
    });
    const picture = new ImageData(columns, count * rows);
    shades.forEach((shade, pixel) => {
      picture.data.set(shade > 0 ? positive : negative, 4 * pixel);
      picture.data[4 * pixel + 3] = (255 * Math.abs(shade)) / this.network.shades;
    });
    const sheet = new OffscreenCanvas(columns, count * rows);
    sheet.getContext("2d").putImageData(picture, 0, 0);
    Object.assign(pen, { fillStyle: this.colour("paper"), imageSmoothingEnabled: false });
    for (let map = 0; map < count; map++) {
      const place = [
        middle - wide / 2,
        height / 2 + (map - count / 2) * (tall + 4) + 2,
        wide,
        tall,
      ];
      pen.fillRect(...place);
      pen.drawImage(sheet, 0, map * rows, columns, rows, ...place);
    }
  }
}
