// What is in view on the lanes, and the input that changes it. The session holds the selection.
class Timeline {
  constructor(session) {
    Object.assign(this, { session, data: session.data, section: byId("timeline"), canvas: byId("lanes") });
    this.painter = new Painter(this.canvas, this.data);
    this.strip = new Strip(byId("strip"), this);
    byId("folding").hidden = !this.data.folds.length;
    this.recolour();
    this.setFolded(true);
    this.listenToControls();
    this.listenToPointer();
    this.canvas.addEventListener("keydown", (event) => this.key(event));
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  get selected() { return this.session.selected; }
  get matches() { return this.session.matches; }
  select(span) { this.session.select(span); }

  x(place) { return GUTTER + ((place - this.from) / (this.to - this.from)) * this.room(); }
  placeAt(x) { return this.from + ((x - GUTTER) / this.room()) * (this.to - this.from); }
  room() { return Math.max(1, (this.painter.width ?? this.canvas.clientWidth) - GUTTER); }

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
    this.folded = byId("fold").checked = folded;
    for (const span of this.painter.drawn) {
      span.from = this.axis.place(span.start);
      span.to = this.axis.place(span.end);
    }
    this.show(0, this.axis.length);
  }

  show(from, width) {
    const size = Math.min(this.axis.length, Math.max(width, 10));
    this.from = Math.min(Math.max(0, from), this.axis.length - size);
    this.to = this.from + size;
    const [start, end] = [this.from, this.to].map((place) => this.axis.time(place));
    const rounded = (ms) => clock(size > 2e4 ? Math.round(ms / 1000) * 1000 : ms, this.data.end);
    byId("range").textContent = `${rounded(start)} to ${rounded(end)}`;
    this.range = size < this.axis.length ? [start, end].map(Math.round) : [];
    this.session.keepPlace();
    this.redraw();
  }

  zoom(factor, around) {
    const { from, to, selected } = this;
    const inView = selected && selected.from >= from && selected.to <= to;
    const fixed = around ?? (inView ? (selected.from + selected.to) / 2 : (from + to) / 2);
    this.show(fixed - (fixed - from) * factor, (to - from) * factor);
  }

  pan(share) { this.show(this.from + (this.to - this.from) * share, this.to - this.from); }

  centre(span, width) { this.show((span.from + span.to - width) / 2, width); }

  reveal(span) {
    if (span && span.lane !== null && (span.to < this.from || span.from > this.to)) this.centre(span, this.to - this.from);
    this.redraw();
  }

  zoomTo(span) { this.centre(span, Math.max((span.to - span.from) * (span.kind === "turn" ? 1.2 : 5), this.axis.length / 20)); }

  spanAt({ offsetX, offsetY }) {
    const { flags, tops, curve, drawn, lanesEnd } = this.painter;
    const place = this.placeAt(offsetX);
    if (offsetX < GUTTER) return undefined;
    // A short span's flag is wider than the span, and lies on top of its neighbours.
    const [flag] = flags.filter(({ x, y }) => Math.max(Math.abs(x - offsetX), Math.abs(y - offsetY)) <= FLAG / 2)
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
    const fold = this.data.folds.find(([start, end]) => x(start) - 2 <= offsetX && offsetX <= x(end) + 2);
    return fold && { title: "waiting for the user", details: [["Time", fold[2]]] };
  }

  hover(event) {
    const [tip, span] = [byId("tip"), this.spanAt(event) ?? this.foldAt(event)];
    tip.hidden = !span;
    this.canvas.style.cursor = span ? "pointer" : "grab";
    describe(tip, span, 160);
    tip.style.left = `${Math.max(0, Math.min(event.offsetX + 24, this.canvas.clientWidth - 300))}px`;
    tip.style.top = `${event.offsetY + 56}px`;
  }

  key(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const spans = this.selected?.kind === "turn" ? this.data.turns : this.data.spans;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step && event.shiftKey) this.pan(step / 4);
    else if (step) this.select(spans[spans.indexOf(this.selected) + step] ?? this.selected ?? spans[0]);
    else if (event.key === "ArrowUp") this.select(this.selected?.above?.details ? this.selected.above : this.selected);
    else if (event.key === "ArrowDown") this.select(this.selected?.children.find((child) => child.details) ?? this.selected);
    else if (event.key === "+" || event.key === "=") this.zoom(0.5);
    else if (event.key === "-") this.zoom(2);
    else if (event.key === "0") this.show(0, this.axis.length);
    else if (event.key === "Escape") this.select(undefined);
    else return;
    event.preventDefault();
  }

  listenToControls() {
    byId("zoom-in").addEventListener("click", () => this.zoom(0.5));
    byId("zoom-out").addEventListener("click", () => this.zoom(2));
    byId("zoom-all").addEventListener("click", () => this.show(0, this.axis.length));
    byId("fold").addEventListener("change", (event) => this.setFolded(event.target.checked));
  }

  listenToPointer() {
    const on = (name, handler) => this.canvas.addEventListener(name, handler, { passive: false });
    let drag;
    on("pointerdown", (event) => {
      drag = { x: event.offsetX, moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      if (!drag) return this.hover(event);
      if (!drag.moved && Math.abs(event.offsetX - drag.x) < 4) return undefined;
      byId("tip").hidden = true;
      this.pan((drag.x - event.offsetX) / this.room());
      drag = { x: event.offsetX, moved: true };
      return undefined;
    });
    on("pointerup", (event) => {
      if (drag && !drag.moved) this.select(this.spanAt(event));
      drag = undefined;
    });
    on("pointercancel", () => { drag = undefined; });
    on("pointerleave", () => { byId("tip").hidden = true; });
    on("dblclick", (event) => this.zoom(0.25, this.placeAt(event.offsetX)));
    on("wheel", (event) => {
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / this.room());
      else if (event.ctrlKey || event.metaKey || document.activeElement === this.canvas) {
        this.zoom(Math.exp(event.deltaY / 300), this.placeAt(event.offsetX));
      } else return;
      event.preventDefault();
    });
  }
}



