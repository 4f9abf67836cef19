// What is in view and what is selected, and the input that changes them.
class Timeline {
  constructor(section, data) {
    Object.assign(this, { section, data, canvas: section.querySelector("canvas") });
    this.painter = new Painter(this.canvas, data);
    this.part = (id) => document.getElementById(id);
    this.part("folding").hidden = !data.folds.length;
    this.recolour();
    this.setFolded(true);
    this.listenToControls();
    this.listenToPointer();
    this.canvas.addEventListener("keydown", (event) => this.key(event));
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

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
      this.painter.paint(this);
    });
  }

  setFolded(folded) {
    this.axis = new Axis(this.data.start, this.data.end, folded ? this.data.folds : []);
    for (const span of this.data.spans) {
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
    const rounded = (ms) => clock(size > 2e4 ? Math.round(ms / 1000) * 1000 : ms);
    this.part("range").textContent = `${rounded(start)} to ${rounded(end)}`;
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

  select(span) {
    this.selected = span;
    this.describe(this.part("details"), span);
    if (span && (span.to < this.from || span.from > this.to)) this.centre(span, this.to - this.from);
    this.redraw();
  }

  jump(id) {
    const span = this.data.spans.find((candidate) => candidate.id === id);
    if (!span) return;
    this.centre(span, Math.max((span.to - span.from) * 5, this.axis.length / 20));
    this.select(span);
    this.section.scrollIntoView({ block: "nearest" });
    this.canvas.focus({ preventScroll: true });
  }

  describe(target, span) {
    const element = (tag, ...children) => {
      const made = document.createElement(tag);
      made.append(...children);
      return made;
    };
    const rows = span?.details.map(([name, value]) => element("div", element("dt", name), element("dd", value)));
    target.replaceChildren(...(span ? [element("strong", span.title), element("dl", ...rows)] : []));
  }

  spanAt({ offsetX, offsetY }) {
    const place = this.placeAt(offsetX);
    if (offsetX < GUTTER) return undefined;
    if (offsetY > this.painter.lanesEnd) return this.painter.curve.findLast((span) => span.from <= place);
    const lane = Math.floor((offsetY - RULER) / LANE);
    let [nearest, reach] = [undefined, this.placeAt(offsetX + 5) - place];
    for (const span of this.data.spans) {
      const distance = Math.max(0, span.from - place, place - span.to);
      if (span.lane === lane && distance <= reach) [nearest, reach] = [span, distance];
    }
    return nearest;
  }

  hover(event) {
    const [tip, span] = [this.part("tip"), this.spanAt(event)];
    tip.hidden = !span;
    this.canvas.style.cursor = span ? "pointer" : "grab";
    this.describe(tip, span);
    tip.style.left = `${Math.max(0, Math.min(event.offsetX + 24, this.canvas.clientWidth - 300))}px`;
    tip.style.top = `${event.offsetY + 28}px`;
  }

  key(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const { spans } = this.data;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step && event.shiftKey) this.pan(step / 4);
    else if (step) this.select(spans[spans.indexOf(this.selected) + step] ?? this.selected ?? spans[0]);
    else if (event.key === "+" || event.key === "=") this.zoom(0.5);
    else if (event.key === "-") this.zoom(2);
    else if (event.key === "0") this.show(0, this.axis.length);
    else if (event.key === "Escape") this.select(undefined);
    else return;
    event.preventDefault();
  }

  listenToControls() {
    this.part("zoom-in").addEventListener("click", () => this.zoom(0.5));
    this.part("zoom-out").addEventListener("click", () => this.zoom(2));
    this.part("zoom-all").addEventListener("click", () => this.show(0, this.axis.length));
    this.part("fold").addEventListener("change", (event) => this.setFolded(event.target.checked));
    for (const button of document.querySelectorAll("button[data-spans]")) {
      button.addEventListener("click", () => this.jump(button.dataset.spans.split(" ")[0]));
    }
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
      this.part("tip").hidden = true;
      this.pan((drag.x - event.offsetX) / this.room());
      drag = { x: event.offsetX, moved: true };
      return undefined;
    });
    on("pointerup", (event) => {
      if (drag && !drag.moved) this.select(this.spanAt(event));
      drag = undefined;
    });
    on("pointercancel", () => { drag = undefined; });
    on("pointerleave", () => { this.part("tip").hidden = true; });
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

