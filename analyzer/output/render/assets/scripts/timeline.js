// What is in view on the lanes. The session holds the selection.
import { Axis, clock } from "./axis.js";
import { byId } from "./dom.js";
import { prepareGroups } from "./groups.js";
import { FLAG, GUTTER, Painter } from "./paint.js";
import { Strip } from "./strip.js";

export class Timeline {
  constructor(session) {
    Object.assign(this, { session, canvas: byId("lanes"), folded: true });
    this.strip = new Strip(byId("strip"), this);
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  load(data) {
    const { range } = this;
    this.data = data;
    this.painter = new Painter(this.canvas, data);
    byId("timeline").hidden = !data.hasTimes;
    byId("fold").hidden = !data.folds.length;
    prepareGroups(byId("timeline"));
    this.recolour();
    this.setFolded(this.folded);
    if (range) this.showTimes(...range);
  }

  get selected() {
    return this.session.selected;
  }
  get matches() {
    return this.session.matches;
  }

  x(place) {
    return GUTTER + ((place - this.from) / (this.to - this.from)) * this.room();
  }
  placeAt(x) {
    return this.from + ((x - GUTTER) / this.room()) * (this.to - this.from);
  }
  room() {
    return Math.max(1, (this.painter.width ?? this.canvas.clientWidth) - GUTTER);
  }

  recolour() {
    this.painter.readColours();
    this.redraw();
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      if (!this.canvas.clientWidth) return;
      this.painter.paint(this);
      this.strip.paint();
    });
  }

  setFolded(folded) {
    this.axis = new Axis(this.data.start, this.data.end, folded ? this.data.folds : []);
    this.folded = folded;
    byId("fold").ariaPressed = String(folded);
    for (const span of this.painter.drawn) {
      span.from = this.axis.place(span.start);
      span.to = this.axis.place(span.end);
    }
    this.showAll();
  }

  showAll() {
    this.show(0, this.axis.length);
  }

  // Without two times in order, it shows all.
  showTimes(start, end) {
    const [from, to] = [start, end].map((time) => this.axis.place(time));
    if (to > from) this.show(from, to - from);
    else this.showAll();
  }

  show(from, width) {
    const size = Math.min(this.axis.length, Math.max(width, 10));
    this.from = Math.min(Math.max(0, from), this.axis.length - size);
    this.to = this.from + size;
    const [start, end] = [this.from, this.to].map((place) => this.axis.time(place));
    const rounded = (ms) => clock(size > 2e4 ? Math.round(ms / 1000) * 1000 : ms, this.data.end);
    byId("range").textContent = `${rounded(start)} to ${rounded(end)}`;
    this.range = size < this.axis.length ? [start, end].map(Math.round) : undefined;
    this.redraw();
  }

  zoom(factor, around) {
    const { from, to, selected } = this;
    const inView = selected && selected.from >= from && selected.to <= to;
    const fixed = around ?? (inView ? (selected.from + selected.to) / 2 : (from + to) / 2);
    this.show(fixed - (fixed - from) * factor, (to - from) * factor);
  }

  pan(share) {
    this.show(this.from + (this.to - this.from) * share, this.to - this.from);
  }

  reveal(span, withZoom) {
    this.redraw();
    if (!span || span.lane === null) return;
    const around = (span.to - span.from) * (span.kind === "turn" ? 1.2 : 5);
    const width = withZoom ? Math.max(around, this.axis.length / 20) : this.to - this.from;
    if (withZoom || span.to < this.from || span.from > this.to)
      this.show((span.from + span.to - width) / 2, width);
    // Many lanes do not fit, and then they scroll.
    const box = byId("lane-box");
    const [top, bottom] = this.painter.tops.slice(span.lane);
    if (top < box.scrollTop || bottom > box.scrollTop + box.clientHeight)
      box.scrollTop = top - box.clientHeight / 2;
  }

  spanAt({ offsetX, offsetY }) {
    const { flags, tops, curve, drawn, lanesEnd } = this.painter;
    const place = this.placeAt(offsetX);
    if (offsetX < GUTTER) return undefined;
    // A short span's flag is wider than the span, and lies on top of its neighbours.
    const [flag] = flags
      .filter(({ x, y }) => Math.max(Math.abs(x - offsetX), Math.abs(y - offsetY)) <= FLAG / 2)
      .sort((a, b) => Math.abs(a.x - offsetX) - Math.abs(b.x - offsetX));
    if (flag) return flag.span;
    if (offsetY > lanesEnd) return curve.findLast((span) => span.from <= place);
    const lane = tops.findLastIndex((top) => top <= offsetY);
    let [nearest, reach] = [undefined, this.placeAt(offsetX + 5) - place];
    for (const span of drawn) {
      const distance = Math.max(0, span.from - place, place - span.to);
      if (span.lane === lane && distance <= reach) [nearest, reach] = [span, distance];
    }
    return nearest;
  }

  foldAt({ offsetX }) {
    const x = (time) => this.x(this.axis.place(time));
    const fold = this.data.folds.find(
      ([start, end]) => x(start) - 2 <= offsetX && offsetX <= x(end) + 2,
    );
    return fold && { name: "", deed: "Waiting for you", details: [["Time", fold[2]]] };
  }
}
