// Samples as points, coloured by label. Pointing at one shows its picture.

import { fill, h, style, svg } from "../dom.js";
import { counted, whole } from "../format.js";
import { labelText, thumbnail } from "../parts.js";
import { openSample } from "../sample.js";
import { colour } from "./colours.js";

const MOST_IN_LEGEND = 20;
const LONGEST_NAME = 24;

export function scatter(points) {
  const groups = [...Map.groupBy(points, (point) => point.label)].sort(
    (a, b) => b[1].length - a[1].length,
  );
  const [across, down] = ["x", "y"].map((axis) => spread(points.map((point) => point[axis])));
  const radius = points.length > 500 ? 3 : 5;
  const tip = h("div.tip", { hidden: true });

  function dot(point) {
    const [x, y] = [across(point.x), 100 - down(point.y)];
    const onpointerenter = () => {
      fill(tip, thumbnail(point.id), h("span.caption", labelText(point.label))).hidden = false;
      style(tip, {
        left: `${x}%`,
        top: `${y}%`,
        translate: `${x > 50 ? "-110%" : "10%"} ${y > 50 ? "-100%" : 0}`,
      });
    };
    const events = {
      onpointerenter,
      onpointerleave: () => (tip.hidden = true),
      onclick: () => openSample(point.id),
    };
    return svg("circle", { cx: `${x}%`, cy: `${y}%`, r: radius, ...events });
  }

  const layers = groups.map(([, members], i) => svg("g", { fill: colour(i) }, members.map(dot)));
  const middle = ([label, members]) => [
    label,
    across(median(members, "x")),
    100 - down(median(members, "y")),
  ];
  const single = (chosen) =>
    layers.forEach((layer, i) => layer.classList.toggle("dim", chosen !== null && i !== chosen));
  const key = ([label, members], i) => {
    const [on, off] = [() => single(i), () => single(null)];
    const attributes = {
      tabindex: 0,
      style: { "--colour": colour(i) },
      onpointerenter: on,
      onfocus: on,
      onpointerleave: off,
      onblur: off,
    };
    return h("li", attributes, labelText(label), h("span.faint", whole(members.length)));
  };
  const described = {
    role: "img",
    "aria-label": `A scatter plot of ${counted(points.length, "sample")}`,
  };
  return [
    h(
      "div.scatter",
      svg("svg", described, layers, names(groups.slice(0, MOST_IN_LEGEND).map(middle))),
      tip,
    ),
    h(
      "ul.legend",
      groups.slice(0, MOST_IN_LEGEND).map(key),
      groups.length > MOST_IN_LEGEND &&
        h("li.faint.rest", `and ${whole(groups.length - MOST_IN_LEGEND)} more`),
    ),
  ];
}

/** Each label beside the middle of its points. Labels in one place share a line. */
function names(middles) {
  const placed = [];
  for (const [label, x, y] of middles.filter(([label]) => label !== null)) {
    const near = (across, down) =>
      placed.find(([, a, b]) => Math.abs(a - x) < across && Math.abs(b - y) < down);
    if (near(3, 5)) near(3, 5)[0] += `, ${label}`;
    else if (!near(14, 5)) placed.push([label, x, y]);
  }
  const side = (x) => (x > 70 ? { dx: -10, "text-anchor": "end" } : { dx: 10 });
  const short = (label) =>
    label.length > LONGEST_NAME ? `${label.slice(0, LONGEST_NAME)}…` : label;
  return placed.map(([label, x, y]) =>
    svg("text", { x: `${x}%`, y: `${y}%`, dy: 4, ...side(x) }, short(label)),
  );
}

const median = (points, axis) =>
  points.map((point) => point[axis]).sort((a, b) => a - b)[points.length >> 1];

/** Maps the values to percentages, with a margin at both ends. */
function spread(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) => (high > low ? 4 + (92 * (value - low)) / (high - low) : 50);
}
