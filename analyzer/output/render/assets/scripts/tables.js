// Sorting and filtering tables, and stacking their cells where the window is too narrow.
import { every, listen } from "./dom.js";
import { prepareGroups } from "./groups.js";

const FIRST_ROWS = 25; // tables.css hides the later ones.

function sortBy(head, direction) {
  const body = head.closest("table").tBodies[0];
  const isNumeric = head.classList.contains("n");
  const sign = direction === "descending" ? -1 : 1;
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[head.cellIndex];
    return [isNumeric ? Number.parseFloat(cell.dataset.order) : cell.textContent, row];
  });
  const order = (a, b) => (isNumeric ? a - b || 0 : a.localeCompare(b));
  // Unknown goes last either way.
  keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || sign * order(a, b));
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", direction);
  for (const [, row] of keyed) body.append(row);
}

function filterRows(table) {
  const words = table.querySelector("input").value.toLowerCase().split(/\s+/);
  for (const row of table.querySelector("tbody").rows) {
    const text = [...row.cells]
      .map((cell) => cell.textContent)
      .join(" ")
      .toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

export function prepareTables(root) {
  for (const table of every(root, ".table[open]")) {
    const count = table.querySelectorAll("tbody tr:not([hidden])").length;
    const more = table.querySelector(".more");
    more.textContent = `Show all ${count.toLocaleString("en")} rows`;
    more.hidden = count <= FIRST_ROWS || table.classList.contains("whole");
    table.classList.remove("stacked");
  }
  const isTooWide = (box) => box.scrollWidth > box.clientWidth + 1;
  for (const box of every(root, ".table[open] .scroll").filter(isTooWide)) {
    const names = every(box, "th").map((head) => head.textContent.trim());
    for (const cell of every(box, "td:not([data-heading])"))
      cell.dataset.heading = names[cell.cellIndex];
    box.closest(".table").classList.add("stacked");
  }
}

// Carries what the reader chose in a table over to a fresh copy of it.
export function copyTableChoices(old, table) {
  const [sorted, typed] = [old.querySelector("[aria-sort]"), old.querySelector("input")?.value];
  const head = every(table, "th").find((own) => own.textContent === sorted?.textContent);
  if (head) sortBy(head, sorted.getAttribute("aria-sort"));
  table.classList.toggle("whole", old.classList.contains("whole"));
  if (typed) {
    if (!table.querySelector("input"))
      table.querySelector("summary").after(old.querySelector("input").cloneNode());
    table.querySelector("input").value = typed;
    filterRows(table);
  }
}

export function listenToTables() {
  const on = (type, selector, change) =>
    listen(type, selector, (target) => {
      const table = target.closest(".table");
      change(table, target);
      prepareTables(table.parentNode);
      prepareGroups(table);
    });
  on("click", ".table th button", (_, { parentNode: head }) => {
    const was = head.getAttribute("aria-sort");
    const isDescending = was ? was === "ascending" : head.classList.contains("n");
    sortBy(head, isDescending ? "descending" : "ascending");
  });
  on("input", ".table input", filterRows);
  on("click", ".table .more", (table) => {
    table.classList.add("whole");
    every(table, "tbody tr:not([hidden])")[FIRST_ROWS].querySelector("a")?.focus();
  });
  document.addEventListener(
    "toggle",
    ({ target }) => prepareTables(target.parentNode ?? target),
    true,
  );
  addEventListener("resize", () => prepareTables(document));
}
