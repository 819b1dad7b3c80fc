// Choosing the image to ask about: drop it, paste it, pick a file, or take a sample.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { askToLearn } from "./edits.js";
import { icon } from "./icons.js";
import { attempt, slot } from "./notices.js";
import { tile } from "./parts.js";
import { boxPicker } from "./picker.js";
import { choose, chooseFile, chooseSample, onQuery, query } from "./query.js";
import { onChange, status } from "./status.js";

const SUGGESTIONS = 8;

/** The card that holds the image. `changed` is called for each new image or box. */
export function sourceCard(signal, hint, changed) {
  const element = h("section.card.source", { "aria-label": "Image" });
  onQuery(signal, () => {
    const focused = element.contains(document.activeElement);
    fill(element, query ? chosen(hint, changed) : invitation(signal));
    if (focused) (element.querySelector(".surface") ?? element.querySelector("button")).focus();
    changed();
  });
  return element;
}

/** Picks the image to ask about or, given `takeMany`, any number of files. */
export function fileButton(name, text, takeMany) {
  function onchange() {
    const files = [...input.files];
    input.value = "";
    if (files.length) attempt(button, () => (takeMany ? takeMany(files) : chooseFile(files[0])));
  }
  const input = h("input", { type: "file", hidden: true, multiple: Boolean(takeMany), onchange });
  const button = h(name, { onclick: () => input.click() }, text);
  return [button, input];
}

function chosen(hint, changed) {
  const { stage, clear } = boxPicker(query, changed);
  const close = h(
    "button.bare",
    { "aria-label": "Put the image away", onclick: () => choose(null) },
    icon("close"),
  );
  return [
    h(
      "div.row.tight",
      h("h2.name", query.name),
      h("span.spacer"),
      clear,
      fileButton("button", "Change"),
      close,
    ),
    stage,
    h("p.faint", hint),
  ];
}

function invitation(signal) {
  const suggestions = slot("div", signal);
  const suggest = () => suggestions.load("", someSamples);
  onChange(signal, () => Math.min(status.samples, SUGGESTIONS), suggest);
  const zone = h(
    "div.dropzone",
    icon("image"),
    h("h2", "Drop an image here"),
    h("p.faint", "or paste one from the clipboard"),
    fileButton("button.primary", "Choose a file"),
  );
  return [zone, suggestions];
}

/** Samples from all through the collection. */
async function someSamples(signal) {
  const count = Math.min(SUGGESTIONS, status.samples);
  const offsets = Array.from({ length: count }, (_, i) => Math.floor((i * status.samples) / count));
  const pages = await Promise.all(
    offsets.map((offset) => call("samples", { offset, limit: 1 }, { signal })),
  );
  const tiles = pages.flat().map((sample) => tile(sample, null, () => chooseSample(sample)));
  return count > 0 && [h("h3", "Or take a sample"), h("div.tiles.four", tiles)];
}

/** Take what is dropped or pasted anywhere on the page: one image to ask about, or several to learn. */
export function acceptImages(taken) {
  const take = (event, files) => {
    if (!files.length) return;
    event.preventDefault();
    attempt(null, () =>
      files.length > 1 ? askToLearn([...files]) : chooseFile(files[0]).then(taken),
    );
  };
  const mark = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("paste", (event) => take(event, event.clipboardData.files));
  addEventListener("dragleave", (event) => event.relatedTarget || mark(false));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    mark(true);
  });
  addEventListener("drop", (event) => {
    mark(false);
    take(event, event.dataTransfer.files);
  });
}
