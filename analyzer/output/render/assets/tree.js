// Turns, requests and calls as a tree. A branch is built when it is first opened.
const MOST_MATCHES = 200;

class Tree {
  constructor(list, session) {
    Object.assign(this, { list, session });
    this.show();
  }

  // With a search, the matches stand in a flat list.
  show() {
    const { matches, roots } = this.session;
    this.items = new Map();
    const nodes = matches ? [...matches].slice(0, MOST_MATCHES) : roots;
    this.list.replaceChildren(...nodes.map((node) => this.item(node, !matches)));
    if (!matches && roots.length === 1) this.open(roots[0], true);
    this.mark(this.session.selected);
  }

  item(node, withChildren) {
    const name = element("button", { type: "button", className: `node ${node.kind}` },
      element("b", {}, node.title), element("span", {}, node.about ?? ""), element("time", {}, node.time));
    const toggle = element("button", { type: "button", className: "toggle", ariaLabel: `Open or close ${node.title}` });
    const item = element("li", {}, element("div", {}, toggle, name));
    toggle.disabled = !withChildren || !node.children.length;
    toggle.setAttribute("aria-expanded", "false");
    toggle.addEventListener("click", () => this.open(node, toggle.getAttribute("aria-expanded") === "false"));
    name.addEventListener("click", () => this.session.select(node.details ? node : node.children[0], true));
    this.items.set(node, { item, name, toggle });
    return item;
  }

  open(node, isOpen) {
    const entry = this.items.get(node);
    if (!entry || entry.toggle.disabled) return;
    entry.branch ??= entry.item.appendChild(element("ul", {}, ...node.children.map((child) => this.item(child, true))));
    entry.branch.hidden = !isOpen;
    entry.toggle.setAttribute("aria-expanded", String(isOpen));
  }

  mark(node) {
    this.list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const path = [];
    for (let above = node?.above; above; above = above.above) path.unshift(above);
    for (const above of path) this.open(above, true);
    const name = this.items.get(node)?.name;
    if (!name) return;
    name.setAttribute("aria-current", "true");
    const top = name.getBoundingClientRect().top - this.list.getBoundingClientRect().top;
    if (top < 0 || top > this.list.clientHeight - 30) this.list.scrollTop += top - this.list.clientHeight / 2;
  }
}

