// Puts fresh content into the page, and keeps the reader's scroll position, focus and choices.
import { every } from "./dom.js";
import { prepareGroups } from "./groups.js";
import { copyTableChoices, prepareTables } from "./tables.js";

const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";

export function prepare(root) {
  prepareTables(root);
  prepareGroups(root);
}

// Blocks that have the same name are told apart by their order.
function blocksByName(container) {
  const blocks = new Map();
  for (const block of container.children) {
    let name = block.dataset.name;
    while (blocks.has(name)) name += "+";
    blocks.set(name, block);
  }
  return blocks;
}

// The block that must not move on the screen: the one with the focus, or else the one in the middle.
function anchorIn(blocks, focused) {
  const placed = [...blocks].map(([name, block]) => {
    const { top, bottom } = block.getBoundingClientRect();
    return { name, top, bottom, hasFocus: block.contains(focused) };
  });
  const visible = placed.filter(({ top, bottom }) => scrollY && bottom > 0 && top < innerHeight);
  const middle = innerHeight / 2;
  return (
    visible.find((own) => own.hasFocus) ??
    visible.find((own) => own.top <= middle && own.bottom > middle - 40)
  );
}

export function patch(container, fresh) {
  const [old, blocks] = [blocksByName(container), blocksByName(fresh)];
  const focused = document.activeElement;
  const anchor = anchorIn(old, focused);
  const replaced = [];
  for (const [name, was] of old) {
    const block = blocks.get(name);
    if (block && block.dataset.digest === was.dataset.digest) blocks.set(name, was);
    else {
      if (block) replaced.push([was, block, every(was, ".scroll, pre").map(scrollOf)]);
      was.remove();
    }
  }
  [...blocks.values()].forEach((block, index) => {
    const present = container.children[index] ?? null;
    if (present !== block) container.insertBefore(block, present);
  });
  for (const [was, block] of replaced) copyChoices(was, block);
  prepare(container);
  for (const [was, block, scrolls] of replaced) {
    for (const [index, box] of every(block, ".scroll, pre").entries()) box.scrollTo(scrolls[index]);
    if (was.contains(focused)) moveFocus(focused, was, block);
  }
  const moved = blocks.get(anchor?.name)?.getBoundingClientRect().top - anchor?.top;
  if (moved) scrollBy(0, moved);
}

const scrollOf = (box) => ({ left: box.scrollLeft, top: box.scrollTop });

function copyChoices(was, block) {
  const [before, after] = [was, block].map((own) => own.querySelector("details"));
  if (before && after) after.open = before.open;
  if (before?.matches(".table") && after) copyTableChoices(before, after);
}

// A link is found again by where it leads, and anything else by its place.
function moveFocus(focused, was, block) {
  const items = every(block, FOCUSABLE);
  const twin = focused.href && items.find((item) => item.href === focused.href);
  const next = twin || items[every(was, FOCUSABLE).indexOf(focused)];
  if (next && focused.type === "search") {
    next.value = focused.value;
    next.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
  next?.focus({ preventScroll: true });
}
