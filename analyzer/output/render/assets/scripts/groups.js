// A table, a chart or a long list is one tab stop, and the arrow keys move inside it.
import { every, hasModifier, listen } from "./dom.js";

const ITEM = "a[href], button";
const ROW = "tr, [data-row]";
const PAGE_ROWS = 10;

const itemsIn = (root) => every(root, ITEM).filter((item) => item.checkVisibility());

function makeTabStop(group, item) {
  for (const other of every(group, ':is(a[href], button):not([tabindex="-1"])'))
    other.tabIndex = -1;
  if (item) item.tabIndex = 0;
}

// A group needs a new tab stop if it has none, or if a filter or a sort has hidden it.
export function prepareGroups(root) {
  for (const group of every(root, "[data-group]")) {
    const stop = group.querySelector('[tabindex="0"]');
    if (!stop?.checkVisibility())
      makeTabStop(group, group.querySelector(":is(a[href], button):not([hidden])"));
  }
}

function middleOf(item) {
  const { left, right } = (item.closest("td, th") ?? item).getBoundingClientRect();
  return (left + right) / 2;
}

function inOtherRow(group, item, steps) {
  const rows = every(group, ROW).filter((row) => itemsIn(row).length);
  const index = Math.max(0, Math.min(rows.length - 1, rows.indexOf(item.closest(ROW)) + steps));
  const distance = (other) => Math.abs(middleOf(other) - middleOf(item));
  return itemsIn(rows[index]).sort((a, b) => distance(a) - distance(b))[0];
}

function neighbour(group, item, key) {
  const rows = { ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE_ROWS, PageDown: PAGE_ROWS }[key];
  if (rows && item.closest(ROW)) return inOtherRow(group, item, rows);
  const items = itemsIn(group);
  const steps = { ArrowLeft: -1, ArrowRight: 1 }[key] ?? rows;
  if (steps) return items[items.indexOf(item) + steps] ?? item;
  return { Home: items[0], End: items.at(-1) }[key];
}

export function listenToGroups() {
  listen("focusin", `[data-group] :is(${ITEM})`, (item) =>
    makeTabStop(item.closest("[data-group]"), item),
  );
  listen("keydown", `[data-group] :is(${ITEM})`, (item, event) => {
    const next = !hasModifier(event) && neighbour(item.closest("[data-group]"), item, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}
