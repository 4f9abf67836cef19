// The pointer, the keys and the buttons of the timeline.
import { figuresOf, headingOf } from "./details.js";
import { byId, element, hasModifier } from "./dom.js";

const LEAST_PAN_PX = 4;

function hover(view, event) {
  const [tip, span] = [byId("tip"), view.spanAt(event) ?? view.foldAt(event)];
  tip.hidden = !span;
  view.canvas.style.cursor = span ? "pointer" : "grab";
  if (!span) return;
  const stage = tip.parentNode.getBoundingClientRect();
  tip.replaceChildren(element("strong", {}, headingOf(span)), figuresOf(span));
  tip.style.left = `${Math.max(0, Math.min(event.offsetX + 24, view.canvas.clientWidth - 300))}px`;
  tip.style.top = `${event.clientY - stage.top + 20}px`;
}

function listenToKeys(view, session) {
  view.canvas.addEventListener("keydown", (event) => {
    const { selected, data } = session;
    const spans = selected?.kind === "turn" ? data.turns : data.spans;
    const move = (step) => {
      if (event.shiftKey) session.zoomWith(() => view.pan(step / 4));
      else session.select(spans[spans.indexOf(selected) + step] ?? selected ?? spans[0]);
    };
    const zoom = (factor) => () => session.zoomWith(() => view.zoom(factor));
    const action = {
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      ArrowUp: () => session.select(selected?.above ?? selected),
      ArrowDown: () => session.select(selected?.children[0] ?? selected),
      "+": zoom(0.5),
      "=": zoom(0.5),
      "-": zoom(2),
      0: () => session.zoomWith(() => view.showAll()),
      Escape: () => session.select(undefined),
    }[event.key];
    if (!action || hasModifier(event)) return;
    event.preventDefault();
    byId("tip").hidden = true;
    action();
  });
}

function listenToPointer(view, session) {
  const on = (name, handler) => view.canvas.addEventListener(name, handler, { passive: false });
  let grip;
  on("pointerdown", (event) => {
    grip = { x: event.offsetX, hasMoved: false };
    view.canvas.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) => {
    if (!grip) hover(view, event);
    else if (grip.hasMoved || Math.abs(event.offsetX - grip.x) >= LEAST_PAN_PX) {
      byId("tip").hidden = true;
      session.zoomWith(() => view.pan((grip.x - event.offsetX) / view.room()));
      grip = { x: event.offsetX, hasMoved: true };
    }
  });
  on("pointerup", (event) => {
    if (grip && !grip.hasMoved) session.select(view.spanAt(event));
    byId("tip").hidden = true;
    grip = undefined;
  });
  on("pointercancel", () => {
    grip = undefined;
  });
  on("pointerleave", () => {
    byId("tip").hidden = true;
  });
  on("dblclick", (event) => session.zoomWith(() => view.zoom(0.25, view.placeAt(event.offsetX))));
  on("wheel", (event) => {
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!isSideways && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const around = view.placeAt(event.offsetX);
    session.zoomWith(() =>
      isSideways
        ? view.pan(event.deltaX / view.room())
        : view.zoom(Math.exp(event.deltaY / 300), around),
    );
  });
}

export function listenToGestures(view, session) {
  const buttons = {
    "zoom-in": () => view.zoom(0.5),
    "zoom-out": () => view.zoom(2),
    "zoom-all": () => view.showAll(),
    fold: () => view.setFolded(!view.folded),
  };
  for (const [id, change] of Object.entries(buttons)) {
    byId(id).addEventListener("click", () => session.zoomWith(change));
  }
  listenToKeys(view, session);
  listenToPointer(view, session);
}
