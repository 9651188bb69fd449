// Plays a clip, as clips.py packs it. It knows no game: each frame is one that an engine reached.

import { bytesOf, element, grouped } from "./elements.js";
import { NetworkView } from "./network.js";
import { SceneView } from "./scene.js";

const SPEEDS = [0.1, 0.2, 0.5, 1, 2, 4, 8, 16, 64];
const LONGEST_FRAME = 0.1; // seconds; a stall is not made up for
const PHOTOS_AHEAD = 4; // frames

export class Player {
  constructor(holder) {
    this.root = document.querySelector("#player").content.firstElementChild.cloneNode(true);
    holder.append(this.root);
    this.part = (name) => this.root.querySelector(name);
    Object.assign(this, { frames: [], index: 0, owed: 0, clock: 0, visible: false, stale: true });
    this.setPlaying(!matchMedia("(prefers-reduced-motion: reduce)").matches);

    this.part(".speed").append(
      ...SPEEDS.map((speed) => element("option", { value: speed }, `${speed}×`)),
    );
    this.part(".speed").value = 1;
    this.part(".play").onclick = () => this.toggle();
    this.part(".back").onclick = () => this.stopAt(this.index - 1);
    this.part(".forward").onclick = () => this.stopAt(this.index + 1);
    this.part(".scrubber").oninput = ({ target }) => this.stopAt(target.valueAsNumber);
    this.redraw = () => {
      this.stale = true;
    };
    new ResizeObserver(this.redraw).observe(this.root);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.redraw);
    new IntersectionObserver((entries) => {
      this.visible = entries.at(-1).isIntersecting;
    }).observe(this.root);
    requestAnimationFrame((time) => this.tick(time));
  }

  async load(clip, run) {
    this.wanted = clip;
    this.root.ariaBusy = true;
    const { shapes, frames } = await unpacked(clip);
    if (this.wanted !== clip) return;
    const pictured = Boolean(frames[0].shapes);
    this.scene = pictured && new SceneView(this.part(".scene"), shapes, this.redraw);
    this.network = clip.network && new NetworkView(this.part(".network"), clip.network);
    this.part(".scene").hidden = !pictured;
    this.part("figure").hidden = !clip.network;
    this.part("figcaption").textContent = clip.network?.title;
    this.part(".controls").hidden = !clip.frames;
    this.part(".note").textContent = clip.note;
    this.part(".scrubber").max = frames.length - 1;
    if (this.ended) this.setPlaying(true); // it had not been paused
    Object.assign(this, { clip, frames, stepSeconds: run.stepSeconds, index: 0, owed: 0 });
    this.draw();
    this.root.ariaBusy = false;
  }

  /** Returns whether the key means something here. */
  obey(key) {
    const faster = (by) => {
      const list = this.part(".speed");
      list.selectedIndex = Math.min(Math.max(list.selectedIndex + by, 0), SPEEDS.length - 1);
    };
    const action = {
      " ": () => this.toggle(),
      ArrowLeft: () => this.stopAt(this.index - 1),
      ArrowRight: () => this.stopAt(this.index + 1),
      Home: () => this.stopAt(0),
      End: () => this.stopAt(Number.POSITIVE_INFINITY),
      "+": () => faster(1),
      "=": () => faster(1),
      "-": () => faster(-1),
    }[key];
    action?.();
    return Boolean(action);
  }

  toggle() {
    if (!this.playing && this.index === this.frames.length - 1) this.index = 0;
    this.setPlaying(!this.playing);
    this.redraw();
  }

  stopAt(index) {
    this.setPlaying(false);
    this.index = Math.min(Math.max(index, 0), this.frames.length - 1);
    this.draw();
  }

  setPlaying(playing) {
    Object.assign(this, { playing, ended: false, owed: 0 });
    this.part(".play").textContent = playing ? "Pause" : "Play";
  }

  tick(time) {
    requestAnimationFrame((next) => this.tick(next));
    const seconds = Math.min((time - this.clock) / 1000, LONGEST_FRAME);
    this.clock = time;
    if (!this.visible || !this.clip) return;
    if (this.playing) this.owed += (seconds * this.part(".speed").value) / this.stepSeconds;
    if (this.playing && !(this.scene && this.waiting)) this.advance(); // a photo is waited for
    if (this.stale) this.draw();
  }

  advance() {
    for (const { frames } = this; this.index < frames.length - 1; this.index++) {
      // A cut takes no longer than the frame before it.
      const gap = (at) => frames[at + 1].step - frames[at].step;
      const due = Math.min(gap(this.index), gap(0));
      if (this.owed < due) return;
      this.owed -= due;
      this.stale = true;
    }
    this.setPlaying(false);
    this.ended = true;
  }

  draw() {
    const frame = this.frames[this.index];
    this.stale = false;
    // No one decides in the final state, so the last decision stays in view.
    const decided = frame.action === null ? Math.max(this.index - 1, 0) : this.index;
    if (this.network) this.network.draw(this.frames[decided], this.frames[decided - 1]?.units);
    if (!this.clip.frames) return;
    if (this.scene) {
      this.waiting = !this.scene.draw(frame.shapes);
      const coming = this.frames.slice(this.index + 1, this.index + 1 + PHOTOS_AHEAD);
      for (const { shapes } of coming) this.scene.prepare(shapes);
    }
    const step = `step ${grouped(frame.step)} of ${grouped(this.frames.at(-1).step)}`;
    const action = this.network && `action: ${frame.action?.[0]}`;
    const words = [frame.caption, step, frame.action ? action : this.clip.fate];
    Object.assign(this.part(".scrubber"), { value: this.index, ariaValueText: step });
    this.part(".status").textContent = words.filter(Boolean).join(" · ");
    Object.assign(this.root.dataset, { step: frame.step, score: frame.score });
  }
}

async function unpacked(clip) {
  if (!clip.frames) return { shapes: [], frames: [{}] };
  const stream = new Blob([bytesOf(clip.frames)])
    .stream()
    .pipeThrough(new DecompressionStream("gzip"));
  const lines = (await new Response(stream).text())
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const frames = lines
    .flatMap((line) => line.frames)
    .map(([step, caption, score, action, shapes, units, maps]) => {
      return { step, caption, score, action, shapes, units, maps };
    });
  return { shapes: lines.flatMap((line) => line.shapes), frames };
}
