// Browsing the samples by label, and changing many at once.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { askToForget, askToLearn, askToRelabel, onEdit } from "../edits.js";
import { counted, whole } from "../format.js";
import { Grid } from "../grid.js";
import { icon } from "../icons.js";
import { actionButton, attempt, empty } from "../notices.js";
import { labelText, thumbnail } from "../parts.js";
import { openSample } from "../sample.js";
import { fileButton } from "../source.js";
import { hasPictures, labelCount, onChange, status, trouble, unlabelledCount } from "../status.js";
import { labelList } from "./labels.js";
import { collectionHeading } from "./sections.js";

const IDS_AT_ONCE = 10000;
const CAPTION = 28;

export function collection(signal, params) {
  const filter = { label: params.get("label"), unlabelled: params.has("unlabelled") };
  const body = h("div.browser");
  const browser = [labelList(signal, filter), samples(signal, filter)];
  const advice = status.folder
    ? "Put images in the watched folder, in a subfolder for each label. They appear here as they are learned."
    : "Add some here, or run `foveal learn FOLDER`.";
  const nothing = empty(
    "collection",
    "Nothing is learned yet",
    advice,
    addButton("button.primary", null),
  );
  const draw = () => fill(body, status.samples ? browser : nothing);
  onChange(signal, () => status.samples > 0, draw);
  return [collectionHeading(signal, "collection"), body];
}

function addButton(name, label) {
  return h(
    "span",
    hasPictures() && fileButton(name, "Add images", (files) => askToLearn(files, label)),
  );
}

function samples(signal, filter) {
  const selection = new Map(); // each id, with its label
  const total = () =>
    filter.unlabelled
      ? unlabelledCount()
      : filter.label === null
        ? status.samples
        : labelCount(filter.label);
  let anchor = null;

  const grid = new Grid(
    signal,
    { "aria-label": "Samples", "aria-multiselectable": true },
    {
      fetch: (offset, limit) => call("samples", { ...filter, offset, limit }, { signal }),
      render: (sample) => [
        thumbnail(sample.id),
        h("span.tick", icon("check")),
        h("span.open", { title: "Open" }, icon("expand")),
        h(
          "span.caption",
          { title: sample.path },
          labelText(sample.label),
          h("span.faint", sample.id),
        ),
      ],
      shape: (width) => {
        const columns = Math.max(3, Math.floor(width / 132));
        return { columns, pitch: Math.round(width / columns) + CAPTION - 4 };
      },
      selected: (sample) => selection.has(sample.id),
      pressed: (sample, index, event) => {
        if (event.key === "Enter" || event.target.closest(".open")) return openSample(sample.id);
        if (event.shiftKey && anchor !== null)
          attempt(null, () => select(Math.min(anchor, index), Math.max(anchor, index) + 1));
        else if (!selection.delete(sample.id)) selection.set(sample.id, sample.label);
        anchor = index;
        update();
      },
    },
  );

  async function select(start, end) {
    for (let offset = start; offset < end; offset += IDS_AT_ONCE) {
      const limit = Math.min(IDS_AT_ONCE, end - offset);
      for (const pair of await call("labels", { ...filter, offset, limit }, { signal }))
        selection.set(...pair);
    }
    update();
  }

  const title = h("h2.name", { "aria-live": "polite" });
  const all = actionButton("button", "Select all", () => select(0, total()));
  const clear = h(
    "button",
    { onclick: () => (selection.clear(), update(), grid.element.focus()) },
    "Clear",
  );
  const relabel = actionButton("button", "Relabel", () => askToRelabel([...selection]));
  const forget = actionButton("button.warning", "Forget", () => askToForget([...selection.keys()]));
  const add = addButton("button", filter.label);
  const none = empty("collection", "No samples here", "Choose another label.");

  function update() {
    fill(title, selection.size ? `${whole(selection.size)} selected` : counted(total(), "sample"));
    clear.hidden = relabel.hidden = forget.hidden = !selection.size;
    all.hidden = add.hidden = selection.size > 0;
    grid.element.hidden = !total();
    none.hidden = total() > 0;
    grid.redraw();
  }

  grid.element.addEventListener("keydown", (event) => {
    const chord = event.ctrlKey || event.metaKey;
    const button = (chord ? { a: all } : { Escape: clear, Delete: forget, r: relabel })[event.key];
    if (!button) return;
    event.preventDefault();
    if (button === all || selection.size) button.click();
  });
  const reload = () => (grid.reset(total()), update());
  onChange(signal, () => [status.samples, status.labels, !trouble], reload);
  onEdit(signal, (ids) => {
    for (const id of ids) selection.delete(id);
    anchor = null;
    reload();
    grid.element.focus();
  });
  const tools = h("div.row.tight", title, h("span.spacer"), add, all, clear, relabel, forget);
  return h("section.card.samples", tools, grid.element, none);
}
