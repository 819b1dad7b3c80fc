// Likely mistakes in the labels, found by cross-validation.

import { call } from "../api.js";
import { h, link } from "../dom.js";
import { askToForget, onEdit, relabel } from "../edits.js";
import { counted, percent, sampleName, sentence, whole } from "../format.js";
import { actionButton, empty, prose, slot } from "../notices.js";
import { card, facts, gradually, meter, thumbnail } from "../parts.js";
import { openSample } from "../sample.js";
import { onChange, status } from "../status.js";
import { collectionHeading } from "./sections.js";

// Evaluation is slow, so its promise serves each visit until the collection changes.
let evaluation = null;
const discard = () => (evaluation = null);
onEdit(undefined, discard);
onChange(undefined, () => [status.samples, status.labels], discard);

export function review(signal) {
  const body = slot("div.stack", signal);
  const evaluate = () =>
    body.load("Testing each label against the others", async () => {
      evaluation ??= call("evaluate");
      evaluation.catch(discard);
      return report(await evaluation, () => (discard(), evaluate()));
    });
  onEdit(signal, (ids) => {
    const changed = new Set(ids);
    const settled = [...body.querySelectorAll(".case")].filter((item) =>
      item.ids.some((id) => changed.has(id)),
    );
    if (settled.length) settled.forEach(dismiss);
    else evaluate(); // as after Undo
  });
  evaluate();
  return [collectionHeading(signal, "review"), body];
}

function report({ samples, accuracy, matrix, suspects, duplicates, advice }, again) {
  const advised = advice.map(sentence);
  if (!samples && !duplicates.length) {
    return empty(
      "check",
      "Nothing to review yet",
      advised.join(" ") || "It takes two labels with a few samples each.",
    );
  }
  const confusions = matrix.filter((cell) => cell.label !== cell.predicted);
  const figures = facts("dl.figures", [
    ["Accuracy", samples ? percent(accuracy, 1) : null],
    ["Tested", whole(samples)],
    ["Doubtful", whole(suspects.length)],
    ["Duplicates", whole(duplicates.length)],
  ]);
  const listed = (name, items, render, none, step) =>
    items.length ? gradually(name, items, render, step) : h("p.faint", none);
  return [
    h("section.card", h("div.row", figures, h("button", { onclick: again }, "Test again"))),
    h(
      "div.split.aside",
      h(
        "div.stack",
        card(
          "Possibly mislabelled",
          listed("div.cases", suspects, suspect, "No sample looks mislabelled."),
        ),
        card(
          "Duplicates",
          listed("div.cases", duplicates, duplicate, "No two samples are the same."),
        ),
      ),
      h(
        "div.stack",
        advised.length > 0 &&
          card(
            "What would help",
            h(
              "ul.advice",
              advised.map((text) => h("li", prose(text))),
            ),
          ),
        card(
          "Confusions",
          listed(
            "div.stack",
            confusions,
            (cell) => confusion(cell, confusions[0].count),
            "None.",
            12,
          ),
        ),
      ),
    ),
  ];
}

const opener = (id) =>
  h(
    "button.tile",
    { "aria-label": `Open sample ${id}`, onclick: () => openSample(id) },
    thumbnail(id),
  );

function suspect(sample) {
  const { id, label, predicted, confidence } = sample;
  const item = entry(
    [id],
    ["Labelled ", h("b", label), ", but looks like ", h("b", predicted)],
    `${sampleName(sample)} · confidence ${percent(confidence)}`,
    actionButton("button.primary", h("span.name", "It is ", predicted), () =>
      relabel([[id, label]], predicted),
    ),
    h("button", { onclick: () => dismiss(item) }, "Keep"),
  );
  return item;
}

function duplicate(sample) {
  const { id, original } = sample;
  const forget = actionButton("button.warning", "Forget the copy", () => askToForget([id]));
  return entry(
    [original, id],
    `Sample ${id} repeats sample ${original}`,
    sampleName(sample),
    forget,
  );
}

function entry(ids, text, note, ...actions) {
  const item = h(
    "article.case",
    ids.map(opener),
    h("div", h("p", text), h("p.faint.name", note), h("div.row.tight", actions)),
  );
  return Object.assign(item, { ids });
}

function dismiss(item) {
  const list = item.parentElement;
  const next = item.nextElementSibling ?? item.previousElementSibling;
  item.remove();
  if (next) next.querySelector(".row button").focus({ preventScroll: true });
  else list.append(h("p.faint", "These are all dealt with."));
}

function confusion({ label, predicted, count }, most) {
  const named = (label) => h("a.name", { href: link("collection", { label }) }, label);
  const total = h("span.faint", { title: counted(count, "sample") }, whole(count));
  return h(
    "div.confusion",
    h("div.caption", named(label), h("span.faint", "taken for"), named(predicted), total),
    meter(count / most),
  );
}
