// One of a route's values along its frames, with a line at the frame that is shown.

import { clamp, fill, h, svg } from "../dom.js";
import { number } from "../format.js";

const COLUMNS = 1000;

/** `values` has a number or null for each frame. The chart's `show(index)` moves the line. */
export function series(name, values, stroke, chosen) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b)));
  const across = (index) => (COLUMNS * index) / Math.max(1, values.length - 1);
  const down = (value) => (high > low ? 92 - (84 * (value - low)) / (high - low) : 50);
  const scrub = (event) => {
    if (!(event.buttons & 1)) return;
    const { left, width } = plot.getBoundingClientRect();
    chosen(Math.round(clamp((event.clientX - left) / width, 0, 1) * (values.length - 1)));
  };
  const now = svg("path.now");
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${COLUMNS} 100`,
      preserveAspectRatio: "none",
      "aria-hidden": true,
      onpointerdown: scrub,
      onpointermove: scrub,
    },
    low < 0 && high > 0 && svg("path.zero", { d: `M0 ${down(0)}H${COLUMNS}` }),
    svg("path", {
      stroke,
      d: `M${envelope(values, across)
        .map(([x, value]) => `${x} ${down(value)}`)
        .join("L")}h0`,
    }),
    now,
  );
  const reading = h("b");
  const range = h("span.faint", high > low && `${number(low)} to ${number(high)}`);
  const chart = h("div.series", h("div.caption", h("span.name", name), range, reading), plot);
  chart.show = (index) => {
    now.setAttribute("d", `M${across(index)} 0V100`);
    fill(reading, values[index] === null ? "none" : number(values[index]));
  };
  return chart;
}

/** The least and greatest value in each column, so that a long route keeps its peaks. */
function envelope(values, across) {
  const columns = new Map();
  values.forEach((value, index) => {
    if (value === null) return;
    const x = Math.round(across(index));
    const [low, high] = columns.get(x) ?? [value, value];
    columns.set(x, [Math.min(low, value), Math.max(high, value)]);
  });
  return [...columns].flatMap(([x, ends]) => ends.map((value) => [x, value]));
}
