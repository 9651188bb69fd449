// Draws a frame's shapes, as shape_table.py lists them, in the way that canvas.py does.

import { bytesOf, freshPen } from "./elements.js";

const PHOTOS_KEPT = 16; // for each shape of a frame

export class SceneView {
  /** `redraw` is called when a photo that was missing has been decoded. */
  constructor(canvas, shapes, redraw) {
    Object.assign(this, { canvas, shapes, redraw, sprites: new Map(), photos: new Map() });
  }

  /** Returns false if it must wait for a photo. The last picture stays meanwhile. */
  draw(numbers) {
    const [[, width, height, background], ...shapes] = numbers.map((n) => this.shapes[n]);
    this.canvas.style.aspectRatio = `${width} / ${height}`;
    this.canvas.classList.toggle("wide", width > 3 * height);
    this.canvas.style.flexGrow = width > 1.4 * height ? 12 : 1;
    if (!this.prepare(numbers)) return false;
    // `prepare` has put those in use last.
    const kept = PHOTOS_KEPT * numbers.length;
    for (const old of [...this.photos.keys()].slice(0, -kept)) this.photos.delete(old);

    const room = freshPen(this.canvas);
    const pen = room.pen;
    this.scale = Math.min(room.width / width, room.height / height);
    pen.translate((room.width - width * this.scale) / 2, (room.height - height * this.scale) / 2);
    pen.scale(this.scale, this.scale);
    pen.rect(0, 0, width, height);
    pen.clip();
    this.box(pen, background, 0, 0, width, height);
    for (const [kind, ...values] of shapes) this[kind](pen, ...values);
    return true;
  }

  /** Begins to decode a frame's photos. Returns whether all are ready. */
  prepare(numbers) {
    const files = numbers.map((n) => this.shapes[n]).filter(([kind]) => kind === "photo");
    for (const file of files.map((entry) => entry.at(-1))) {
      const known = this.photos.get(file);
      this.photos.delete(file);
      this.photos.set(file, known ?? null);
      if (known !== undefined) continue;
      createImageBitmap(new Blob([bytesOf(file)])).then((bitmap) => {
        this.photos.set(file, bitmap);
        this.redraw();
      });
    }
    return files.every((entry) => this.photos.get(entry.at(-1)));
  }

  box(pen, colour, left, top, right, bottom) {
    if (right <= left || bottom <= top) return;
    // On whole pixels, or a seam would show between boxes that touch.
    const { a: zoom, e, f } = pen.getTransform();
    const [x, u] = [left, right].map((edge) => (Math.round(edge * zoom + e) - e) / zoom);
    const [y, v] = [top, bottom].map((edge) => (Math.round(edge * zoom + f) - f) / zoom);
    pen.fillStyle = colour;
    pen.fillRect(x, y, Math.max(u - x, 1 / zoom), Math.max(v - y, 1 / zoom));
  }

  line(pen, colour, x1, y1, x2, y2, width) {
    const lineWidth = Math.max(width, 1 / this.scale);
    Object.assign(pen, { strokeStyle: colour, lineWidth, lineCap: "round" });
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.lineTo(x2, y2);
    pen.stroke();
  }

  circle(pen, colour, x, y, radius) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(x, y, Math.max(radius, 0.75 / this.scale), 0, 2 * Math.PI);
    pen.fill();
  }

  polygon(pen, colour, points) {
    pen.fillStyle = colour;
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.fill("evenodd");
  }

  text(pen, colour, x, y, size, words) {
    pen.save();
    pen.translate(x, y);
    pen.scale(1 / this.scale, 1 / this.scale); // browsers refuse a tiny font, however it is scaled
    pen.font = `bold ${size * this.scale}px "DejaVu Sans", Verdana, sans-serif`;
    Object.assign(pen, { fillStyle: colour, textAlign: "center" });
    const { fontBoundingBoxAscent: above, fontBoundingBoxDescent: below } = pen.measureText(words);
    pen.fillText(words, 0, (above - below) / 2);
    pen.restore();
  }

  photo(pen, left, top, right, bottom, file) {
    pen.drawImage(this.photos.get(file), left, top, right - left, bottom - top);
  }

  art(pen, left, top, right, bottom, sprite, turn) {
    const [, rows, colours, wide, tall] = this.shapes[sprite];
    if (!this.sprites.has(sprite)) this.sprites.set(sprite, pixelArt(rows, new Map(colours)));
    const [width, height] = [(right - left) * wide, (bottom - top) * tall];
    pen.save();
    pen.imageSmoothingEnabled = false;
    pen.translate((left + right) / 2, (top + bottom) / 2);
    pen.rotate((turn * Math.PI) / 180);
    pen.drawImage(this.sprites.get(sprite), -width / 2, -height / 2, width, height);
    pen.restore();
  }
}

function pixelArt(rows, colours) {
  const image = new OffscreenCanvas([...rows[0]].length, rows.length);
  const pen = image.getContext("2d");
  rows.forEach((row, y) => {
    [...row].forEach((letter, x) => {
      pen.fillStyle = letter === "." ? "transparent" : colours.get(letter);
      pen.fillRect(x, y, 1, 1);
    });
  });
  return image.transferToImageBitmap();
}
