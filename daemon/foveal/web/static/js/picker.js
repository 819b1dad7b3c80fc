// The query's image, on which a box is drawn by pointer, by arrow keys or by its numbers.

import { clamp, h, style } from "./dom.js";
import { placed } from "./parts.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = "Arrow keys move the box, and resize it with Shift. Escape removes it.";
const LEAST_DRAG = 4;
const KEY_PAUSE_MS = 300;

/** Keeps `image.box` current, and calls `changed` when it has settled. */
export function boxPicker(image, changed) {
  const outline = h("span.outline");
  const surface = h(
    "div.surface",
    {
      tabindex: 0,
      role: "application",
      "aria-label": `${image.name}. ${KEYS}`,
      style: { "--ratio": image.width / image.height },
      onpointerdown: drag,
      onkeydown: nudge,
    },
    h(image.width < 128 ? "img.sharp" : "img", { src: image.url, alt: "", draggable: "false" }),
    outline,
  );
  const fields = ["x", "y", "width", "height"].map((name) =>
    h("input", { type: "number", min: 0, name, "aria-label": `Box ${name}`, onchange: typed }),
  );
  const clear = h("button", { onclick: () => (settle(null), surface.focus()) }, "Clear box");
  let pause;

  function draw(box) {
    outline.hidden = clear.hidden = !box;
    if (box) style(outline, placed(box, image));
    (box ?? [0, 0, image.width, image.height]).forEach((value, i) => (fields[i].value = value));
  }

  function settle(box, delay = 0) {
    draw((image.box = box));
    clearTimeout(pause);
    if (delay) pause = setTimeout(changed, delay);
    else changed();
  }

  function inside([x, y, width, height]) {
    width = clamp(Math.round(width), 1, image.width);
    height = clamp(Math.round(height), 1, image.height);
    x = clamp(Math.round(x), 0, image.width - width);
    y = clamp(Math.round(y), 0, image.height - height);
    return [x, y, width, height];
  }

  function typed() {
    const [x, y, width, height] = fields.map((field) => Number(field.value));
    settle(inside([x, y, Math.min(width, image.width - x), Math.min(height, image.height - y)]));
  }

  function pixelAt(event) {
    const area = surface.getBoundingClientRect();
    return [
      Math.round(image.width * clamp((event.clientX - area.left) / area.width, 0, 1)),
      Math.round(image.height * clamp((event.clientY - area.top) / area.height, 0, 1)),
    ];
  }

  /** A drag that starts on the box moves it; any other draws a new one. */
  function drag(down) {
    if (down.button !== 0) return;
    const [x0, y0] = pixelAt(down);
    const held = down.target === outline && image.box;
    let box = null;
    surface.setPointerCapture(down.pointerId);
    surface.onpointermove = (move) => {
      if (!box && Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < LEAST_DRAG)
        return;
      const [x, y] = pixelAt(move);
      box = inside(
        held
          ? [held[0] + x - x0, held[1] + y - y0, held[2], held[3]]
          : [Math.min(x, x0), Math.min(y, y0), Math.abs(x - x0), Math.abs(y - y0)],
      );
      draw(box);
    };
    surface.onlostpointercapture = () => {
      surface.onpointermove = null;
      if (box) settle(box);
    };
  }

  function nudge(event) {
    if (event.key === "Escape") return settle(null);
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const { width, height } = image;
    const step = Math.ceil(Math.max(width, height) / 100);
    const [dx, dy] = ARROWS[event.key].map((unit) => unit * step);
    const [x, y, w, t] = image.box ?? [0.375 * width, 0.375 * height, width / 4, height / 4];
    settle(inside(event.shiftKey ? [x, y, w + dx, t + dy] : [x + dx, y + dy, w, t]), KEY_PAUSE_MS);
  }

  draw(image.box);
  const numbers = fields.map((field) =>
    h("label.number", h("span", field.name[0].toUpperCase()), field),
  );
  return { stage: [h("div.stage", surface), h("div.row.numbers", numbers)], clear };
}
