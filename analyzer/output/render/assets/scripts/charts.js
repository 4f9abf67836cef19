// The trends: reading a point, picking out a model, and dragging over dates.
import { byId, element, every, listen } from "./dom.js";

const LEAST_DRAG_PX = 5;

function pickOut(model) {
  for (const series of every(byId("trends"), "[data-series]")) {
    const isOfAModel = !series.matches(".modelMs, .toolsMs, .otherMs");
    series.classList.toggle(
      "faded",
      isOfAModel && model !== undefined && series.dataset.series !== model,
    );
  }
}

// A period counts if its middle lies in the range, or else if it holds the whole range.
function datesBetween(low, high) {
  const periods = JSON.parse(byId("trends").dataset.periods);
  const inside = periods.filter(
    ([, , left, width]) => low <= left + width / 2 && left + width / 2 <= high,
  );
  const touched = periods.filter(([, , left, width]) => left <= high && low <= left + width);
  const chosen = inside.length ? inside : touched;
  return chosen.length ? { since: chosen[0][0], until: chosen.at(-1)[1] } : undefined;
}

function drag(plot, down, choose) {
  const { left, width } = plot.getBoundingClientRect();
  const band = plot.appendChild(element("i", { className: "band" }));
  const over = new AbortController();
  const on = (type, handle) => addEventListener(type, handle, { signal: over.signal });
  const shares = (event) =>
    [down.clientX, event.clientX]
      .map((x) => Math.max(0, Math.min(1, (x - left) / width)))
      .sort((a, b) => a - b);
  const end = () => {
    over.abort();
    band.remove();
  };
  on("pointermove", (event) => {
    // Once the plot has captured the pointer, letting go no longer follows a link below it.
    if (Math.abs(event.clientX - down.clientX) >= LEAST_DRAG_PX)
      plot.setPointerCapture(event.pointerId);
    const [low, high] = shares(event);
    const dates = datesBetween(low, high);
    Object.assign(band.style, { left: `${100 * low}%`, width: `${100 * (high - low)}%` });
    plot.parentNode.querySelector("output").value = dates ? `${dates.since} to ${dates.until}` : "";
  });
  on("pointercancel", end);
  on("pointerup", (event) => {
    const isDrag = Math.abs(event.clientX - down.clientX) >= LEAST_DRAG_PX;
    const dates =
      (isDrag || down.target.matches(".column:not([href])")) && datesBetween(...shares(event));
    end();
    if (dates) choose(dates);
  });
}

// `choose` narrows the page. A saved page cannot be narrowed, and passes none.
export function listenToCharts(choose) {
  for (const type of ["pointerover", "focusin"]) {
    listen(type, ".plot [title]", (mark) => {
      mark.closest("figure").querySelector("output").value = mark.title;
    });
    listen(type, "#trends .key button", (button) => pickOut(button.value));
  }
  for (const type of ["pointerout", "focusout"])
    listen(type, "#trends .key button", () => pickOut());
  if (!choose) return;
  listen("click", "#trends .key button", (button) => choose({ model: button.value }));
  listen("dragstart", ".plot", (_, event) => event.preventDefault());
  listen("pointerdown", ".plot", (plot, event) => event.button === 0 && drag(plot, event, choose));
}
