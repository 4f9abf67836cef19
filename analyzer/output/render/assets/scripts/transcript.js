// The conversation as a tree of turns, requests and calls. A branch is built when it is first opened.
import { element, every, hasModifier } from "./dom.js";

export const MOST_MATCHES = 200;

export class Transcript {
  constructor(list, session) {
    Object.assign(this, { list, session, opened: new Set(), replies: {} });
    list.addEventListener("click", (event) => this.click(event));
    list.addEventListener("keydown", (event) => this.key(event));
  }

  // With a search, the matches stand in a flat list.
  draw() {
    const { matches, roots, selected } = this.session;
    const top = this.list.scrollTop;
    if (!this.items && roots.length === 1) this.opened.add(roots[0].id);
    this.items = new Map();
    const nodes = matches ? [...matches].slice(0, MOST_MATCHES) : roots;
    this.list.replaceChildren(...nodes.map((node) => this.item(node)));
    this.mark(selected);
    this.list.scrollTop = top;
  }

  addReplies(starts) {
    this.replies = starts;
    for (const [node, item] of this.items)
      item.querySelector(".about").textContent = this.about(node);
  }

  about(node) {
    // A match stands outside the tree, so its row says which turn it is from.
    let turn = this.session.matches && node.above;
    while (turn?.above) turn = turn.above;
    return [turn?.name, node.about, this.replies[node.id]].filter(Boolean).join(" · ");
  }

  item(node) {
    const calls =
      node.kind === "turn" ? [] : node.children.filter((child) => child.id.includes("-call-"));
    const slowest = calls.toSorted((a, b) => b.ms - a.ms)[0];
    const hasFailedCall = calls.some((call) => call.kind === "toolError");
    const row = element(
      "div",
      { className: `node ${node.kind}` },
      element("i", { className: "toggle" }),
      element("b", {}, hasFailedCall && element("span", { className: "bad" }, "✕ "), node.deed),
      element("span", { className: "about" }, this.about(node)),
      node.slowest && element("span", { className: "slowest" }, `slowest: ${node.slowest.text}`),
      element("time", {}, node.time),
      slowest?.ms >= 1000 &&
        element("time", { className: "of-calls", title: "Its slowest call" }, `+ ${slowest.time}`),
    );
    const item = element("li", { id: `row-${node.id}`, role: "treeitem" }, row);
    this.items.set(node, item);
    if (node.children.length && !this.session.matches) {
      item.ariaExpanded = "false";
      if (this.opened.has(node.id)) this.open(node, true);
    }
    return item;
  }

  open(node, isOpen) {
    const item = this.items.get(node);
    if (!item?.ariaExpanded) return;
    if (item.children.length === 1) {
      item.append(
        element("ul", { role: "group" }, ...node.children.map((child) => this.item(child))),
      );
    }
    item.lastChild.hidden = !isOpen;
    item.ariaExpanded = String(isOpen);
    this.opened[isOpen ? "add" : "delete"](node.id);
  }

  mark(node) {
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    const item = this.items.get(node);
    item?.setAttribute("aria-selected", "true");
    this.list.setAttribute("aria-activedescendant", item?.id ?? "");
  }

  reveal(node) {
    const path = [];
    for (let above = node?.above; above; above = above.above) path.unshift(above);
    for (const above of path) this.open(above, true);
    this.mark(node);
    const row = this.items.get(node)?.firstChild.getBoundingClientRect();
    const box = this.list.getBoundingClientRect();
    if (row && (row.top < box.top || row.bottom > box.bottom)) {
      this.list.scrollTop += row.top - box.top - box.height / 2;
    }
  }

  nodeOf(item) {
    return item && this.session.nodes.get(item.id.slice("row-".length));
  }

  click({ target }) {
    const item = target.closest("li");
    const node = this.nodeOf(item);
    if (!node) return;
    if (target.matches(".toggle")) this.open(node, item.ariaExpanded === "false");
    else if (target.matches(".slowest"))
      this.session.select(this.session.nodes.get(node.slowest.id), true);
    else {
      this.open(node, true);
      this.session.select(node, true);
    }
  }

  key(event) {
    const { session } = this;
    const [node, item] = [session.selected, this.items.get(session.selected)];
    const rows = every(this.list, "li").filter((row) => !row.closest("[hidden]"));
    const step = (by) =>
      this.nodeOf(rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(item) + by))]);
    const action = {
      ArrowDown: () => session.select(step(1)),
      ArrowUp: () => session.select(step(-1)),
      PageDown: () => session.select(step(10)),
      PageUp: () => session.select(step(-10)),
      Home: () => session.select(step(-Infinity)),
      End: () => session.select(step(Infinity)),
      ArrowRight: () =>
        item?.ariaExpanded === "false" ? this.open(node, true) : session.select(step(1)),
      ArrowLeft: () =>
        item?.ariaExpanded === "true"
          ? this.open(node, false)
          : session.select(node?.above ?? node),
      Enter: () => session.select(node, true),
      Escape: () => session.select(undefined),
    }[event.key];
    if (!action || hasModifier(event)) return;
    event.preventDefault();
    action();
  }
}
