// Sorting, the theme, and starting the timeline.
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

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}

const spanData = document.getElementById("spans");
const timeline = spanData && new Timeline(document.getElementById("timeline"), JSON.parse(spanData.textContent));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => timeline?.recolour());
document.getElementById("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  dataset.theme = (dataset.theme ? dataset.theme === "dark" : prefersDark.matches) ? "light" : "dark";
  timeline?.recolour();
});
