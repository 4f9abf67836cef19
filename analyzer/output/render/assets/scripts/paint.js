// Draws the visible part of the timeline. It holds no state of its own beyond the colours.
import { clock } from "./axis.js";

export const GUTTER = 76;
export const FLAG = 12;
const [RULER, LANE, THIN_LANE, FULL_LANES, CURVE, CURVE_GAP] = [22, 22, 9, 4, 60, 12];
const TALLEST = 14000; // Browsers refuse a canvas that is much taller.
export const LOOKS = {
  request: ["model"],
  tool: ["tool"],
  subagent: ["warn", "↳"],
  question: ["soft", "?"],
  failed: ["bad", "✕"],
  toolError: ["bad", "✕"],
  empty: ["warn", "∅"],
  compaction: ["compact", "◆"],
  backoff: ["bad"],
  turn: ["soft"],
  wait: ["soft"],
  hook: ["hook"],
};

export class Painter {
  constructor(canvas, data) {
    Object.assign(this, { canvas, data, pen: canvas.getContext("2d") });
    this.drawn = [...data.turns, ...data.spans].filter((span) => span.lane !== null);
    this.curve = this.drawn.filter((span) => span.context && span.id.startsWith("0-"));
    this.peak = this.curve.reduce((most, span) => Math.max(most, span.context), 0);
    // A group's first lanes have room for labels. Further ones are thin, so that all of them show.
    let depth = 0;
    const heights = data.lanes.map((name) => {
      depth = name ? 0 : depth + 1;
      return depth < FULL_LANES ? LANE : THIN_LANE;
    });
    const scale = Math.min(1, TALLEST / heights.reduce((sum, height) => sum + height, 0));
    this.tops = [RULER];
    for (const height of heights) this.tops.push(this.tops.at(-1) + height * scale);
    this.lanesEnd = this.tops.at(-1);
    this.flags = [];
    this.height = this.lanesEnd + (this.peak ? CURVE_GAP + CURVE : 0) + 4;
    canvas.style.height = `${this.height}px`;
  }

  // A canvas cannot resolve light-dark(), so each colour is read back through the element.
  readColours() {
    this.colours = {};
    for (const name of [
      "card",
      "ink",
      "soft",
      "rule",
      "model",
      "tool",
      "bad",
      "warn",
      "compact",
      "cached",
      "hook",
    ]) {
      this.canvas.style.color = `var(--${name})`;
      this.colours[name] = getComputedStyle(this.canvas).color;
    }
  }

  paint(view) {
    const { pen, canvas } = this;
    const ratio = window.devicePixelRatio || 1;
    this.width = canvas.clientWidth;
    const size = { width: Math.round(this.width * ratio), height: Math.round(this.height * ratio) };
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    pen.save();
    pen.scale(ratio, ratio);
    pen.clearRect(0, 0, this.width, this.height);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
    this.gutter();
    pen.clip(new Path2D(`M${GUTTER} 0H${this.width}V${this.height}H${GUTTER}Z`));
    this.ruler(view);
    this.context(view);
    this.folds(view);
    this.spans(view);
    pen.restore();
  }

  // Thousands of spans can share a pixel. Only the first is drawn, which keeps panning smooth.
  spans(view) {
    const visible = this.drawn.filter((span) => span.to >= view.from && span.from <= view.to);
    const reached = [];
    this.flags = [];
    for (const span of visible) {
      const box = this.box(view, span);
      const [x, y, width, height] = box;
      const isAlarm = LOOKS[span.kind][1] && span.kind !== "subagent" && span.kind !== "question";
      const last = this.flags.at(-1);
      if (isAlarm && width < 14 && !(last?.y === y + height / 2 && x - last.x < 3)) {
        this.flags.push({ span, x: x + width / 2, y: y + height / 2 });
      }
      if (x + width < (reached[span.lane] ?? -Infinity) + 1 && !view.matches?.has(span)) continue;
      reached[span.lane] = x + width;
      this.pen.globalAlpha = view.matches && !view.matches.has(span) ? 0.35 : 1;
      this.span(span, box);
    }
    this.pen.globalAlpha = 1;
    // Drawn last, so that a failure shows even where spans are thinner than a pixel.
    for (const { span, x, y } of this.flags) {
      this.fill(LOOKS[span.kind][0], x - FLAG / 2, y - FLAG / 2, FLAG, FLAG);
      this.text(LOOKS[span.kind][1], x - 5, y + 0.5, "card");
    }
    if (view.selected && view.selected.lane !== null) {
      const [x, y, width, height] = this.box(view, view.selected);
      Object.assign(this.pen, { strokeStyle: this.colours.ink, lineWidth: 2 });
      this.pen.strokeRect(x - 2, y - 2, width + 4, height + 4);
    }
  }

  text(words, x, y, colour) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillText(words, x, y);
  }

  // Whole pixels are drawn several times faster than fractions of them.
  fill(colour, ...rectangle) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillRect(...rectangle.map(Math.round));
  }

  gutter() {
    this.text("Elapsed", 0, 10, "soft");
    this.data.lanes.forEach((name, lane) => {
      if (name && !name.startsWith("↳")) this.fill("rule", 0, this.tops[lane], this.width, 1);
      this.text(name, 0, (this.tops[lane] + this.tops[lane + 1]) / 2, "soft");
    });
    if (!this.peak) return;
    const top = this.lanesEnd + CURVE_GAP;
    this.fill("rule", 0, this.lanesEnd + 2, this.width, 1);
    this.text(
      this.peak < 1000 ? this.peak : `${Math.round(this.peak / 1000)}k`,
      0,
      top + 4,
      "soft",
    );
    this.text("Context", 0, top + CURVE / 2, "soft");
    this.text("0", 0, top + CURVE - 4, "soft");
  }

  ruler(view) {
    const spacing = ((view.to - view.from) * 84) / (this.width - GUTTER);
    for (const { time, place } of view.axis.ticks(view.from, view.to, spacing)) {
      this.fill("rule", view.x(place), 4, 1, this.height);
      const [label, x] = [clock(time, this.data.end), view.x(place) + 4];
      if (x + this.pen.measureText(label).width <= this.width) this.text(label, x, 10, "soft");
    }
  }

  folds(view) {
    let labelled = -Infinity;
    for (const [start, end, length] of this.data.folds) {
      const [left, right] = [start, end].map((time) => view.x(view.axis.place(time)));
      this.fill("rule", left, RULER, Math.max(2, right - left), this.height);
      const middle = (Math.max(left, GUTTER + 12) + Math.min(right, this.width - 12)) / 2;
      if (right < GUTTER || left > this.width || middle - labelled < 13) continue;
      labelled = middle;
      this.pen.save();
      this.pen.translate(middle, this.height - 8);
      this.pen.rotate(-Math.PI / 2);
      this.text(length, 0, 0, "ink");
      this.pen.restore();
    }
  }

  context(view) {
    const floor = this.lanesEnd + CURVE_GAP + CURVE;
    let reached = -1;
    this.curve.forEach((span, index) => {
      const until = this.curve[index + 1]?.from ?? span.to;
      if (until < view.from || span.from > view.to) return;
      const x = Math.floor(Math.max(0, view.x(span.from)));
      const width = Math.max(1, Math.ceil(Math.min(this.width, view.x(until)) - x));
      if (x + width <= reached && span.context < this.peak) return;
      reached = x + width;
      const [all, cached] = [span.context, span.cached ?? 0].map(
        (size) => (size / this.peak) * CURVE,
      );
      this.fill("cached", x, floor - cached, width, cached);
      this.fill("model", x, floor - all, width, Math.max(1, all - cached));
    });
  }

  box(view, span) {
    const x = Math.max(GUTTER - 8, view.x(span.from));
    const width = Math.max(1.5, Math.min(this.width + 8, view.x(span.to)) - x - 1);
    const room = this.tops[span.lane + 1] - this.tops[span.lane];
    return [x, this.tops[span.lane] + room / 8, width, room * 0.75];
  }

  span(span, [x, y, width, height]) {
    const [colour, sign] = LOOKS[span.kind];
    if (span.kind === "backoff") {
      for (let at = 0; at < width; at += 5)
        this.fill(colour, x + at, y + height / 2 - 1, Math.min(3, width - at), 2);
      return;
    }
    this.fill(colour, x, y, width, height);
    if (width < 14 || height < 12) return;
    let label = sign ? `${sign} ${span.label}` : span.label;
    const fits = Math.floor((width - 4) / 7);
    if (label.length > fits) label = sign ?? (fits > 3 ? `${label.slice(0, fits - 1)}…` : "");
    this.text(label, Math.max(x, GUTTER) + 3, y + height / 2 + 0.5, "card");
  }
}
