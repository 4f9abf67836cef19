// Draws the visible part of the timeline. It holds no state of its own beyond the colours.
const GUTTER = 76, RULER = 22, LANE = 24, CURVE = 96, CURVE_GAP = 16;
const LOOKS = {
  request: ["model"], tool: ["tool"], subagent: ["warn", "↳"], question: ["soft", "?"],
  failed: ["bad", "✕"], toolError: ["bad", "✕"], empty: ["warn", "∅"],
  compaction: ["compact", "◆"], backoff: ["bad"],
};

class Painter {
  constructor(canvas, data) {
    Object.assign(this, { canvas, data, pen: canvas.getContext("2d") });
    this.curve = data.spans.filter((span) => span.context);
    this.peak = this.curve.reduce((most, span) => Math.max(most, span.context), 0);
    this.lanesEnd = RULER + data.lanes.length * LANE;
    this.height = this.lanesEnd + (this.peak ? CURVE_GAP + CURVE : 0) + 4;
    canvas.style.height = `${this.height}px`;
  }

  // A canvas cannot resolve light-dark(), so each colour is read back through the element.
  readColours() {
    this.colours = {};
    for (const name of ["card", "ink", "soft", "rule", "model", "tool", "bad", "warn", "compact", "cached", "stripe"]) {
      this.canvas.style.color = `var(--${name})`;
      this.colours[name] = getComputedStyle(this.canvas).color;
    }
    const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
    const pen = tile.getContext("2d");
    pen.strokeStyle = this.colours.stripe;
    pen.lineWidth = 1.5;
    pen.stroke(new Path2D("M-1-1L7 7M-1 5L1 7M5-1L7 1"));
    this.stripes = this.pen.createPattern(tile, "repeat");
  }

  paint(view) {
    const { pen, canvas } = this;
    const ratio = window.devicePixelRatio || 1;
    this.width = canvas.clientWidth;
    Object.assign(canvas, { width: this.width * ratio, height: this.height * ratio });
    pen.scale(ratio, ratio);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
    this.gutter();
    pen.clip(new Path2D(`M${GUTTER} 0H${this.width}V${this.height}H${GUTTER}Z`));
    this.ruler(view);
    this.context(view);
    this.folds(view);
    const visible = this.data.spans.filter((span) => span.to >= view.from && span.from <= view.to);
    for (const span of visible) this.span(view, span);
    // Drawn last, so that a failure shows even where spans are thinner than a pixel.
    for (const span of visible) this.flag(view, span);
    if (view.selected) {
      const [x, y, width] = this.box(view, view.selected);
      Object.assign(pen, { strokeStyle: this.colours.ink, lineWidth: 2 });
      pen.strokeRect(x - 2, y - 2, width + 4, LANE - 2);
    }
  }

  text(words, x, y, colour) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillText(words, x, y);
  }

  fill(colour, ...rectangle) {
    this.pen.fillStyle = this.colours[colour] ?? this.stripes;
    this.pen.fillRect(...rectangle);
  }

  gutter() {
    this.data.lanes.forEach((name, lane) => {
      if (name && !name.startsWith("↳")) this.fill("rule", 0, RULER + lane * LANE, this.width, 1);
      this.text(name, 0, RULER + (lane + 0.5) * LANE, "soft");
    });
    if (!this.peak) return;
    const top = this.lanesEnd + CURVE_GAP;
    this.fill("rule", 0, this.lanesEnd + 2, this.width, 1);
    this.text(this.peak < 1000 ? this.peak : `${Math.round(this.peak / 1000)}k`, 0, top + 4, "soft");
    this.text("Context", 0, top + CURVE / 2, "soft");
    this.text("0", 0, top + CURVE - 4, "soft");
  }

  ruler(view) {
    const spacing = ((view.to - view.from) * 84) / (this.width - GUTTER);
    for (const { time, place } of view.axis.ticks(view.from, view.to, spacing)) {
      this.fill("rule", view.x(place), 4, 1, this.height);
      this.text(clock(time), view.x(place) + 4, 10, "soft");
    }
  }

  folds(view) {
    for (const [start, end, length] of this.data.folds) {
      const [left, right] = [start, end].map((time) => view.x(view.axis.place(time)));
      this.fill("rule", left, RULER, Math.max(2, right - left), this.height);
      if (right - left < 12) continue;
      this.pen.save();
      this.pen.translate((Math.max(left, GUTTER) + Math.min(right, this.width)) / 2, this.height - 8);
      this.pen.rotate(-Math.PI / 2);
      this.text(`user ${length}`, 0, 0, "ink");
      this.pen.restore();
    }
  }

  context(view) {
    const floor = this.lanesEnd + CURVE_GAP + CURVE;
    this.curve.forEach((span, index) => {
      const until = this.curve[index + 1]?.from ?? span.to;
      if (until < view.from || span.from > view.to) return;
      const x = Math.floor(Math.max(0, view.x(span.from)));
      const width = Math.max(1, Math.ceil(Math.min(this.width, view.x(until)) - x));
      const [all, cached] = [span.context, span.cached ?? 0].map((size) => (size / this.peak) * CURVE);
      this.fill("cached", x, floor - cached, width, cached);
      for (const ink of ["model", "stripes"]) this.fill(ink, x, floor - all, width, Math.max(1, all - cached));
    });
  }

  box(view, span) {
    const x = Math.max(GUTTER - 8, view.x(span.from));
    const width = Math.max(1.5, Math.min(this.width + 8, view.x(span.to)) - x - 1);
    return [x, RULER + span.lane * LANE + 3, width];
  }

  span(view, span) {
    const [x, y, width] = this.box(view, span);
    const [colour, sign] = LOOKS[span.kind];
    if (span.kind === "backoff") {
      for (let at = 0; at < width; at += 5) this.fill(colour, x + at, y + 8, Math.min(3, width - at), 2);
      return;
    }
    this.fill(colour, x, y, width, LANE - 6);
    if (width < 14) return;
    let label = sign ? `${sign} ${span.label}` : span.label;
    const fits = Math.floor((width - 4) / 7);
    if (label.length > fits) label = sign ?? (fits > 3 ? `${label.slice(0, fits - 1)}…` : "");
    this.text(label, Math.max(x, GUTTER) + 3, y + 9.5, "card");
  }

  flag(view, span) {
    const [x, y, width] = this.box(view, span);
    const [colour, sign] = LOOKS[span.kind];
    if (width >= 14 || !sign || span.kind === "subagent" || span.kind === "question") return;
    this.fill(colour, x + width / 2 - 6, y + 3, 12, 12);
    this.text(sign, x + width / 2 - 5, y + 9.5, "card");
  }
}

