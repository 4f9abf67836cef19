// The selected span: its figures, its line in the log, and its texts.
import { element } from "./dom.js";
import { isServed } from "./server.js";

const MOST_MARKS = 200;

export function figuresOf(span) {
  const pairs = span.details.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value)),
  );
  return element("dl", {}, ...pairs);
}

export function headingOf(span) {
  const says = (a, b) => a.toLowerCase().startsWith(b.toLowerCase());
  if (says(span.deed, span.name)) return span.deed;
  return span.kind === "subagent" && !span.line ? span.name : `${span.name}: ${span.deed}`;
}

// The text in pieces, with a mark around each place that has the words of the search.
function withMarks(text, query) {
  const words = query.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pieces = words ? text.split(new RegExp(`(${words})`, "i"), 2 * MOST_MARKS) : [];
  const marked = pieces.map((piece, index) => (index % 2 ? element("mark", {}, piece) : piece));
  return [...marked, text.slice(pieces.join("").length)];
}

function textsOf(texts, remark, query) {
  const parts = texts.flatMap(({ name, text, isCut }) => [
    element("h3", {}, name, isCut && element("span", { className: "warn" }, " (cut)")),
    element("pre", {}, ...withMarks(text, query)),
  ]);
  return [...parts, ...(remark ? [element("p", { className: "remark" }, remark)] : [])];
}

export class Details {
  constructor(panel, session) {
    Object.assign(this, { panel, session });
  }

  // If the span has not changed, the panel is left alone, with its scroll position.
  show(span) {
    const state = JSON.stringify([
      span?.id,
      span?.deed,
      span?.details,
      span?.slowest,
      this.session.query,
    ]);
    if (state === this.state) return;
    const isOther = span?.id !== this.panel.dataset.span;
    this.state = state;
    this.panel.dataset.span = span?.id ?? "";
    if (!span) {
      this.panel.replaceChildren(
        element(
          "p",
          { className: "remark" },
          "Select a turn, a request or a call to read it here.",
        ),
      );
      return;
    }
    if (isOther) this.texts = element("div", { className: "texts" });
    const top = isOther ? 0 : this.panel.scrollTop;
    this.panel.replaceChildren(
      element("h2", {}, headingOf(span)),
      figuresOf(span),
      this.placeOf(span),
      this.texts,
    );
    this.panel.scrollTop = top;
    if (/-(turn|request|call)-/.test(span.id)) this.fill(span, this.texts, state);
  }

  placeOf({ id, line, slowest }) {
    const { key, data } = this.session;
    const log = data.logs[Number.parseInt(id, 10)];
    const lead =
      slowest &&
      element(
        "a",
        { className: "lead", href: `#s=${key}&span=${slowest.id}` },
        `slowest call ${slowest.text}`,
      );
    return element(
      "p",
      { className: "place" },
      lead,
      element("code", {}, line ? `${log}:${line}` : log),
    );
  }

  async fill(span, box, state) {
    const { forTheRest, hasText, takesLine } = this.session.data;
    const line = hasText && takesLine && span.id.startsWith("0-") ? `:${span.line}` : "";
    let [texts, remark] = [span.texts, forTheRest + line];
    if (isServed && hasText) {
      try {
        texts = await this.session.ask(`text/${span.id}/${span.line}`);
        remark = texts.length
          ? ""
          : "The log holds no text for this. A model's thinking is not shown.";
        if (texts.some(({ isCut }) => isCut))
          remark = "A text is cut after a million characters. The log has the rest.";
      } catch (error) {
        remark = error.message;
      }
    }
    if (state !== this.state) return;
    const isNew = !box.firstChild;
    box.replaceChildren(...textsOf(texts, remark, this.session.query));
    const below =
      box.querySelector("mark")?.getBoundingClientRect().bottom -
      this.panel.getBoundingClientRect().bottom;
    if (isNew && below > 0) this.panel.scrollTop += below + this.panel.clientHeight / 2;
  }
}
