// Small pieces that several views share.

import { sampleUrl } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { hasPictures } from "./status.js";

/** A picture fitted into its frame. One that is much enlarged keeps its pixels sharp. */
export function picture(src, alt = "") {
  const onload = () => {
    image.classList.toggle("sharp", image.clientWidth > 4 * image.naturalWidth);
    image.classList.add("loaded");
  };
  const onerror = () => image.replaceWith(icon("image"));
  const image = h("img", { alt, loading: "lazy", draggable: "false", onload, onerror, src });
  return h("span.frame", image);
}

export function thumbnail(id, longest, box) {
  return hasPictures() ? picture(sampleUrl(id, longest, box)) : h("span.frame", `vector ${id}`);
}

export const labelText = (label) =>
  label === null ? h("span.name.faint", "No label") : h("span.name", label);

export function tile(sample, note, onclick) {
  const caption = h(
    "span.caption",
    labelText(sample.label),
    note !== null && h("span.faint", note),
  );
  return h("button.tile", { title: sample.path, onclick }, thumbnail(sample.id), caption);
}

export const heading = (title, text, ...tools) =>
  h("header.heading", h("div", h("h1", title), h("p", text)), tools);

export const card = (title, ...content) => h("section.card", h("h2", title), content);

export const meter = (share) => h("span.meter", h("span", { style: { width: `${100 * share}%` } }));

/** Pairs of a name and a value; a pair without a value is left out. */
export function facts(name, pairs) {
  const given = pairs.filter(([, value]) => value !== null);
  return h(
    name,
    given.map(([term, value]) => h("div", h("dt", term), h("dd", value))),
  );
}

/** Where a box lies in an image, as CSS. */
export function placed([x, y, width, height], image) {
  const share = (length, whole) => `${(100 * length) / whole}%`;
  return {
    left: share(x, image.width),
    top: share(y, image.height),
    width: share(width, image.width),
    height: share(height, image.height),
  };
}

/** The first items of a long list, and a button for more. */
export function gradually(name, items, render, step = 30) {
  const list = h(name);
  const more = h("button.more", { onclick: extend }, "Show more");
  let shown = 0;
  function extend() {
    list.append(...items.slice(shown, (shown += step)).map(render));
    more.hidden = shown >= items.length;
  }
  extend();
  return [list, more];
}
