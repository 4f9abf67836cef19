// Sorting and filtering tables, and stacking their cells where the window is too narrow.
function sortBy(head) {
  const body = head.closest("table").tBodies[0];
  const numeric = head.classList.contains("n");
  const was = head.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : numeric;
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[head.cellIndex];
    return [numeric ? parseFloat(cell.dataset.order) : cell.textContent, row];
  });
  keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) // Unknown goes last either way.
    || (descending ? -1 : 1) * (numeric ? a - b || 0 : a.localeCompare(b)));
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", descending ? "descending" : "ascending");
  for (const [, row] of keyed) body.append(row);
}

function filterRows(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  for (const row of input.closest(".table").querySelector("tbody").rows) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

function fitTables() {
  for (const box of document.querySelectorAll(".table[open] .scroll")) {
    box.classList.remove("stacked");
    if (box.scrollWidth <= box.clientWidth + 1) continue;
    const names = [...box.querySelectorAll("th")].map((head) => head.textContent.trim());
    for (const cell of box.querySelectorAll("td:not([data-name])")) cell.dataset.name = names[cell.cellIndex];
    box.classList.add("stacked");
  }
}

// Carries what the reader chose in each table over to a fresh copy of the page.
function copyTableChoices(from, to) {
  const fresh = new Map([...to.querySelectorAll(".table")].map((table) => [table.dataset.title, table]));
  for (const old of from.querySelectorAll(".table")) {
    const table = fresh.get(old.dataset.title);
    const [sorted, input] = [old.querySelector("[aria-sort]"), table?.querySelector("input")];
    if (table) table.open = old.open;
    if (input) filterRows(Object.assign(input, { value: old.querySelector("input")?.value ?? "" }));
    const head = sorted && table?.querySelectorAll("th")[sorted.cellIndex];
    while (head && head.getAttribute("aria-sort") !== sorted.getAttribute("aria-sort")) sortBy(head);
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("th button")) sortBy(target.parentNode);
  else if (target.matches("td") && !String(getSelection())) target.parentNode.querySelector("a")?.click();
});
document.addEventListener("input", ({ target }) => target.matches(".table input") && filterRows(target));
document.addEventListener("toggle", fitTables, true);
addEventListener("resize", fitTables);

