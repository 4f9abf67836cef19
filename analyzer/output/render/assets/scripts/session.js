// One open session. The timeline, the conversation, the details and the address all show its
// selection and its search.
import { address } from "./address.js";
import { Details } from "./details.js";
import { byId } from "./dom.js";
import { listenToGestures } from "./gestures.js";
import { ask, isServed } from "./server.js";
import { Timeline } from "./timeline.js";
import { MOST_MATCHES, Transcript } from "./transcript.js";

export class Session {
  constructor(article) {
    this.key = article.dataset.key;
    this.workspace = article.querySelector("#workspace");
    // A link scrolls the page's heading out of sight, so the timeline repeats it.
    byId("whose").textContent = article.querySelector("h1").textContent;
    this.query = "";
    this.transcript = new Transcript(byId("tree"), this);
    this.details = new Details(byId("details"), this);
    this.timeline = new Timeline(this);
    listenToGestures(this.timeline, this);
    const search = byId("search");
    search.addEventListener("input", () => {
      this.search(search.value);
      this.keepPlace();
    });
    search.addEventListener("keydown", (event) => {
      const found = [...(this.matches ?? [])];
      const next = found[(found.indexOf(this.selected) + 1) % found.length];
      if (event.key === "Enter" && next) this.select(next, true);
    });
  }

  ask(path, values) {
    return ask(`session/${this.key}/${path}`, values);
  }

  // When the log has grown, the selection, the zoom and the open rows stay as they are.
  load(script) {
    if (script === this.script) return;
    this.script = script;
    this.data = JSON.parse(script.textContent);
    this.all = [...this.data.turns, ...this.data.spans];
    this.connect();
    this.selected = this.nodes.get(this.selected?.id);
    this.timeline.load(this.data);
    this.search(this.query);
    this.details.show(this.selected);
    if (isServed)
      this.ask("replies").then(
        (starts) => this.transcript.addReplies(starts),
        () => {},
      );
  }

  // A subagent, a wait or a compaction hangs below the turn in which it began.
  connect() {
    const { turns, threads, spans } = this.data;
    const nodes = [...turns, ...threads, ...spans];
    this.nodes = new Map(nodes.map((node) => [node.id, Object.assign(node, { children: [] })]));
    this.roots = [...turns];
    const hang = (node) => {
      const turn = turns.findLast((own) => own.start <= node.start) ?? turns[0];
      node.above = this.nodes.get(node.parent) ?? turn;
      (node.above?.children ?? this.roots).push(node);
      const isNewThread = node.above && node.above.start === undefined;
      if (isNewThread) hang(Object.assign(node.above, { start: node.start }));
    };
    spans.forEach(hang);
  }

  // A link names only a span, and is zoomed to it. An address that was left also has its zoom.
  restore({ span: id, zoom, fold, q = "" }) {
    const span = this.nodes.get(id);
    this.timeline.setFolded(fold !== "0");
    byId("search").value = q;
    if (q !== this.query) this.search(q);
    this.show(span, !zoom);
    if (zoom) this.timeline.showTimes(...zoom.split("_").map(Number));
    return span;
  }

  bringIntoView() {
    this.workspace.scrollIntoView();
    byId(this.data.hasTimes ? "lanes" : "tree").focus({ preventScroll: true });
  }

  show(span, withZoom) {
    this.selected = span;
    this.details.show(span);
    this.timeline.reveal(span, withZoom);
    this.transcript.reveal(span);
  }

  select(span, withZoom = false) {
    this.show(span, withZoom);
    this.keepPlace();
  }

  // The first zoom starts a new entry of the history, so that Back returns to the view before it.
  zoomWith(change) {
    if (!history.state?.isZoomed) address.push(address.read(), { isZoomed: true });
    change();
    this.keepPlace();
  }

  keepPlace() {
    const { range, folded } = this.timeline;
    const zoom = range?.join("_") ?? "all";
    const fold = folded ? undefined : 0;
    address.keep({ s: this.key, span: this.selected?.id, zoom, fold, q: this.query });
  }

  // The rows are searched at once. `view` then adds the spans whose whole text has the words.
  search(query) {
    this.query = query;
    const wanted = query.trim().toLowerCase();
    const inRow = (span) => wordsOf(span).includes(wanted);
    const isSame = () => this.query === query && this.found?.query === query;
    const inText = (span) => isSame() && this.found.ids.has(span.id);
    const list = () =>
      this.showMatches(wanted ? this.all.filter((span) => inRow(span) || inText(span)) : undefined);
    list();
    if (!wanted || !isServed) return;
    const take = (ids) => {
      if (this.query !== query || !this.workspace.isConnected) return;
      this.found = { query, ids: new Set(ids) };
      list();
    };
    this.ask("search", { q: wanted }).then(take, () => {});
  }

  showMatches(spans) {
    this.matches = spans && new Set(spans);
    const listed = spans?.length > MOST_MATCHES ? `, the first ${MOST_MATCHES} listed` : "";
    byId("matches").textContent = spans ? `${spans.length} found${listed}` : "";
    this.transcript.draw();
    this.timeline.redraw();
  }
}

function wordsOf(span) {
  const parts = [
    span.name,
    ...span.details.map(([, value]) => value),
    ...span.texts.map(({ text }) => text),
  ];
  span.words ??= parts.join(" ").toLowerCase();
  return span.words;
}
