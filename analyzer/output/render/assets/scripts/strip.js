// The whole session in one thin strip, with a frame around what is in view. Dragging moves it.
import { element } from "./dom.js";
import { GUTTER, LOOKS } from "./paint.js";

export class Strip {
  constructor(canvas, view) {
    Object.assign(this, { canvas, view });
    const move = (event) => {
      const width = view.to - view.from;
      const middle = ((event.offsetX - GUTTER) / view.room()) * view.axis.length;
      view.session.zoomWith(() => view.show(middle - width / 2, width));
    };
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      move(event);
    });
    canvas.addEventListener("pointermove", (event) => event.buttons && move(event));
  }

  paint() {
    const { canvas, view } = this;
    const [width, height, { colours }] = [canvas.clientWidth, canvas.clientHeight, view.painter];
    const x = (place) => GUTTER + (place / view.axis.length) * view.room();
    if (this.axis !== view.axis || this.colours !== colours || canvas.width !== width) {
      Object.assign(this, {
        axis: view.axis,
        colours,
        picture: element("canvas", { width, height }),
      });
      Object.assign(canvas, { width, height });
      const pen = this.picture.getContext("2d");
      for (const span of view.data.spans.filter(
        ({ lane, kind }) => lane !== null && kind !== "wait",
      )) {
        const [colour] = LOOKS[span.kind];
        pen.fillStyle = colours[colour];
        const row = { model: 0, bad: 2 }[colour] ?? 1;
        pen.fillRect(x(span.from), 4 + row * 6, Math.max(1, x(span.to) - x(span.from)), 5);
      }
    }
    const pen = canvas.getContext("2d");
    pen.clearRect(0, 0, width, height);
    if (width && height) pen.drawImage(this.picture, 0, 0);
    Object.assign(pen, {
      strokeStyle: colours.ink,
      fillStyle: colours.soft,
      font: "12px system-ui, sans-serif",
    });
    pen.fillText("All", 0, 16);
    pen.strokeRect(x(view.from) + 0.5, 0.5, Math.max(3, x(view.to) - x(view.from) - 1), height - 1);
  }
}
