// Getting the documents that the page shows: from this file, or from `turnclock view`.
import { valuesIn } from "./address.js";
import { byId, element, every } from "./dom.js";
import { ask, isServed } from "./server.js";

export async function fetchArticle(path, values) {
  const template = element("template", { innerHTML: await ask(path, values) });
  return document.adoptNode(template.content.querySelector("article"));
}

export async function articleOf(key) {
  if (isServed) return fetchArticle(`session/${encodeURIComponent(key)}`);
  const embedded = byId(`session-${key}`)?.content.querySelector("article");
  if (embedded) return document.importNode(embedded, true);
  const entry = every(document, "#left-out li").find((item) => item.dataset.key === key);
  if (!entry) throw new Error("This file does not hold what the link names.");
  const path = entry.lastChild.textContent;
  throw new Error(
    `This timeline did not fit in the file. To open it, run turnclock view on ${path}`,
  );
}

// A saved page has room for only some of its sessions.
export function markDeadLinks(root) {
  for (const link of isServed ? [] : every(root, 'a[href^="#s="]')) {
    const key = valuesIn(link.hash).s;
    link.classList.toggle("dead", key !== root.dataset.key && !byId(`session-${key}`));
  }
}

export function apology(error) {
  const heading = element("h1", { tabIndex: -1 }, "Not shown");
  return element("article", {}, element("header", {}, heading, element("p", {}, error.message)));
}
