// A node's descendants as rows of bars, each as wide as its share of the samples.

import { h } from "../dom.js";
import { counted, number, whole } from "../format.js";

const GENERATIONS = 4;
const THINNEST = 0.002;

/** For the pointer only: the list of children is the keyboard's way down. */
export function icicle(top, path, visit) {
  const bars = [];
  let rows = 0;

  function add(parent, left, row) {
    for (const node of parent.children) {
      const width = node.size / top.size;
      if (width >= THINNEST || path.includes(node.id)) {
        bars.push(bar(node, left, width, row));
        rows = Math.max(rows, row + 1);
        if (row + 1 < GENERATIONS) add(node, left, row + 1);
      }
      left += width;
    }
  }

  function bar(node, left, width, row) {
    const title = `Node ${node.id}: ${counted(node.size, "sample")}, level ${node.level}, radius ${number(node.radius)}`;
    const style = { left: `${100 * left}%`, width: `${100 * width}%`, "--row": row };
    const element = h(
      "span",
      { title, style, onclick: () => visit(node) },
      width > 0.045 && whole(node.size),
    );
    element.classList.toggle("taken", path.includes(node.id));
    element.classList.toggle("stale", node.stale);
    return element;
  }

  add(top, 0, 0);
  return rows > 0 && h("div.icicle", { "aria-hidden": true, style: { "--rows": rows } }, bars);
}
