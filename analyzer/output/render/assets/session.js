// One open session: its selection and search, which the lanes, the tree and the address all show.
class Session {
  constructor(article) {
    this.article = article;
    this.key = article.dataset.key;
    this.data = JSON.parse(article.querySelector(".spans").textContent);
    this.all = [...this.data.turns, ...this.data.spans];
    this.connect();
    this.tree = new Tree(byId("tree"), this);
    this.timeline = new Timeline(this);
    const search = byId("search");
    search.addEventListener("input", () => this.search(search.value));
    search.addEventListener("keydown", (event) => {
      const found = [...(this.matches ?? [])];
      if (event.key === "Enter" && found.length) this.select(found[(found.indexOf(this.selected) + 1) % found.length], true);
    });
  }

  // A subagent, a backoff or a compaction hangs below the turn in which it began.
  connect() {
    const { turns, threads, spans } = this.data;
    const nodes = new Map([...turns, ...threads, ...spans].map((node) => [node.id, Object.assign(node, { children: [] })]));
    this.roots = [...turns];
    const hang = (node) => {
      node.above = nodes.get(node.parent) ?? turns.findLast((turn) => turn.start <= node.start) ?? turns[0];
      (node.above?.children ?? this.roots).push(node);
      if (node.above && !node.above.details && node.above.start === undefined) hang(Object.assign(node.above, { start: node.start }));
    };
    spans.forEach(hang);
  }

  // A link from a figure names a tag, and means the span with that tag that weighs most.
  pick(tag) {
    const [kind, tool] = tag.startsWith("largest:") ? ["largest", tag.slice(8)] : [tag];
    const weight = { peak: (span) => span.context, largest: (span) => span.chars }[kind]
      ?? ((span) => span.tags.includes(tag) && 1 + (span.size ?? span.end - span.start));
    const candidates = this.all.filter((span) => weight(span) && (!tool || span.tags.includes(`tool:${tool}`)));
    return candidates.reduce((best, span) => (weight(span) > weight(best) ? span : best), candidates[0]);
  }

  restore({ span: id, pick, from, to, fold, q }) {
    const { timeline } = this;
    const span = pick ? this.pick(pick) : this.all.find((candidate) => candidate.id === id);
    timeline.setFolded(fold !== "0");
    this.search((byId("search").value = q ?? ""));
    this.select(span, Boolean(pick) || (from === undefined && fold === undefined));
    const [start, end] = [from, to].map((time) => timeline.axis.place(Number(time)));
    if (end > start) timeline.show(start, end - start);
    return span;
  }

  select(span, zoom = false) {
    this.selected = span;
    const details = byId("details");
    describe(details, span);
    if (span) {
      const close = element("button", { type: "button", ariaLabel: "Close the details" }, "✕");
      close.addEventListener("click", () => this.select(undefined));
      details.prepend(close);
    }
    if (span && zoom && span.lane !== null) this.timeline.zoomTo(span);
    this.timeline.reveal(span);
    this.tree.mark(span);
    this.keepPlace();
  }

  search(text) {
    const wanted = (this.query = text).trim().toLowerCase();
    const has = (span) => (span.words ??= `${span.title} ${span.details.map(([, value]) => value).join(" ")}`.toLowerCase()).includes(wanted);
    if (!wanted && !this.matches) return;
    this.matches = wanted ? new Set(this.all.filter(has)) : undefined;
    const count = this.matches?.size;
    byId("matches").textContent = wanted ? `${count} found${count > MOST_MATCHES ? `, the first ${MOST_MATCHES} listed` : ""}` : "";
    this.tree.show();
    this.timeline.redraw();
    this.keepPlace();
  }

  // With `fold` in the address, the view is as it was left, so it is not zoomed to the selection.
  keepPlace() {
    if (!this.timeline) return;
    const { range: [from, to], folded } = this.timeline;
    const fold = folded && !this.selected ? undefined : Number(folded);
    place.keep({ s: this.key, span: this.selected?.id, from, to, fold, q: this.query });
  }
}

