// Walking the recognition tree.

import { call } from "../api.js";
import { icicle } from "../charts/icicle.js";
import { scatter } from "../charts/scatter.js";
import { fill, h, link } from "../dom.js";
import { counted, number, whole } from "../format.js";
import { empty, slot } from "../notices.js";
import { card, facts, gradually, heading, meter, picture, tile } from "../parts.js";
import { callAbout, onQuery, query } from "../query.js";
import { openSample } from "../sample.js";
import { fileButton } from "../source.js";
import { hasPictures, status } from "../status.js";

const EXAMPLES = 8;

export function tree(signal, params) {
  const body = slot("div.stack", signal);
  const reload = () =>
    body.load("Loading the tree", async (signal) => {
      const [{ nodes }, path] = await Promise.all([
        call("tree", {}, { signal }),
        query && status.samples ? callAbout("trace", {}, signal).catch(() => []) : [],
      ]);
      if (!nodes.length || !status.samples)
        return empty("tree", "The tree is empty", "It grows as images are learned.");
      return walker(signal, linked(nodes), path, params);
    });
  onQuery(signal, reload);
  const tools = h(
    "div.row",
    hasPictures() && fileButton("button", "Trace an image"),
    h("button", { onclick: reload }, "Refresh"),
  );
  return [
    heading("Tree", "Each node tells its samples apart in a projection of its own.", tools),
    body,
  ];
}

/** The nodes by id, each with `up` and `children`, the largest first. */
function linked(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, { ...node, children: [] }]));
  for (const node of byId.values()) {
    node.up = byId.get(node.parent);
    node.up?.children.push(node);
  }
  for (const node of byId.values()) node.children.sort((a, b) => b.size - a.size);
  return byId;
}

function walker(signal, nodes, path, params) {
  const [root] = nodes.values();
  const overview = h("section.card");
  const children = h("section.card");
  const inside = slot("div.stack", signal);
  const title = (node) => (node.up ? `Node ${node.id}` : "Root");
  const step = (node) => h("button.chip", { onclick: () => visit(node) }, title(node));

  function visit(node, moved = true) {
    params.set("node", node.id);
    history.replaceState(null, "", link("tree", params));
    const ancestors = [];
    for (let up = node.up; up; up = up.up) ancestors.unshift(up);
    const name = h("h2", { tabindex: -1 }, title(node));
    fill(
      overview,
      h(
        "div.row.node",
        h("nav.row.steps", { "aria-label": "Ancestors" }, ancestors.map(step), name),
        figures(node),
      ),
      icicle(node, path, visit),
    );
    const rows = gradually(
      "div.entries",
      node.children,
      (child) => childRow(child, node, path, visit),
      12,
    );
    fill(
      children,
      h("h2", "Children"),
      node.children.length ? rows : h("p.faint", "This node is a leaf."),
    );
    inside.load("Projecting", async (signal) => {
      const gone = (error) => (error.code === "not_found" ? { points: [] } : Promise.reject(error));
      return contents(await call("node", { id: node.id }, { signal }).catch(gone), node);
    });
    if (moved) name.focus();
  }

  visit(nodes.get(Number(params.get("node") ?? NaN)) ?? root, false);
  const steps = path.filter((id) => nodes.has(id)).map((id) => step(nodes.get(id)));
  const trace =
    steps.length > 0 &&
    h(
      "section.card.trace",
      h("div.row.tight", picture(query.url), h("h2.name", "The path of ", query.name)),
      h("nav.row.steps", { "aria-label": "Path" }, steps),
    );
  return [overview, h("div.split.aside", inside, h("div.stack", trace, children))];
}

const figures = (node) =>
  facts("dl.figures", [
    ["Samples", whole(node.size)],
    ["Level", node.level],
    ["Radius", number(node.radius)],
    ["Children", whole(node.children.length)],
    ["Projection", node.stale ? h("span.stale", "Stale") : "Fresh"],
  ]);

function childRow(child, parent, path, visit) {
  return h(
    path.includes(child.id) ? "button.child.taken" : "button.child",
    { onclick: () => visit(child) },
    h(
      "span.caption",
      h("span.name", `Node ${child.id}`),
      child.stale && h("span.stale", "stale"),
      h("span.faint", counted(child.size, "sample")),
    ),
    h("span.faint", `level ${child.level}, radius ${number(child.radius)}`),
    meter(child.size / parent.size),
  );
}

function contents({ points, pictures }, node) {
  if (!points.length)
    return empty("tree", "The tree has changed", "Refresh to see it as it is now.");
  const shown = points.length < node.size ? `${whole(points.length)} of ${whole(node.size)}` : "";
  const figure = ([name, url]) =>
    h("figure.tile", picture(url, name), h("figcaption.caption", name));
  const examples = points.filter((_, i) => i % Math.ceil(points.length / EXAMPLES) === 0);
  return [
    card(
      ["Samples in the first two discriminant directions", h("span.faint", shown)],
      scatter(points),
    ),
    Object.keys(pictures).length > 0 &&
      card(
        "Mean, most expressive and most discriminating features",
        h("div.tiles.features", Object.entries(pictures).map(figure)),
      ),
    card(
      "Some of its samples",
      h(
        "div.tiles.eight",
        examples.map((p) => tile(p, null, () => openSample(p.id))),
      ),
    ),
  ];
}
