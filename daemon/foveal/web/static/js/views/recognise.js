// What is this image? And teaching the right answer.

import { call } from "../api.js";
import { labelInput } from "../dialogs.js";
import { form, h } from "../dom.js";
import { forget, onEdit, relabel } from "../edits.js";
import { number, percent } from "../format.js";
import { icon } from "../icons.js";
import { actionButton, attempt, empty, slot, toast } from "../notices.js";
import { card, facts, heading, meter, tile } from "../parts.js";
import { callAbout, query } from "../query.js";
import { openSample } from "../sample.js";
import { sourceCard } from "../source.js";
import { hasPictures, refresh } from "../status.js";

const NEAREST = 10;
const MOST_CANDIDATES = 4;

export function recognise(signal) {
  const top = heading("Recognise", "See what an image shows, and correct the answer.");
  if (!hasPictures()) {
    return [
      top,
      empty("image", "This collection holds vectors", "Ask it with `client.recognize(vector)`."),
    ];
  }
  const result = slot("div.stack.result", signal);

  function ask() {
    if (!query) {
      const text = "Its label, the confidence and the nearest samples will appear here.";
      return result.show(empty("recognise", "Start with an image", text));
    }
    return result.load("Recognising", async (signal) => {
      const answer = await callAbout("recognize", { k: NEAREST }, signal);
      return [verdict(answer, teach), answer.matches.length > 0 && nearest(answer.matches)];
    });
  }

  async function teach(label) {
    // A whole sample is in the collection already: correct it, and do not add its twin.
    const correcting = query.sample !== undefined && !query.box;
    if (correcting) {
      const sample = await call("sample", { id: query.sample });
      await relabel([[sample.id, sample.label]], label);
    } else {
      const id = await callAbout("learn", { label });
      toast(`Learned as ${label}.`, { undo: () => forget([id]) });
    }
    await Promise.all([ask(), refresh()]);
    if (document.activeElement === document.body) result.querySelector(".teach button")?.focus();
  }

  onEdit(signal, ask);
  const source = sourceCard(signal, "Drag a box to ask about a part of the image.", ask);
  return [top, h("div.split", source, result)];
}

function verdict(answer, teach) {
  const values = Object.entries(answer.values).map(([name, value]) => [
    name,
    [number(value), h("small", ` ± ${number(answer.spread[name] ?? 0)}`)],
  ]);
  return h(
    answer.known ? "section.card.verdict" : "section.card.verdict.unknown",
    { "aria-label": "Answer", "aria-live": "polite" },
    h(
      "div.row.tight",
      h("span.badge", answer.known ? icon("check") : "?"),
      h(
        "div.said",
        h("h2", answer.label ?? (answer.known ? "Seen before" : "Unknown")),
        h("p.faint", reason(answer)),
      ),
      h("div.confidence", h("strong", percent(answer.confidence)), h("span.faint", "confidence")),
    ),
    meter(answer.confidence),
    values.length > 0 && facts("dl.figures", values),
    teaching(answer, teach),
  );
}

function reason({ label, best, known, distance, threshold, matches }) {
  if (!matches.length) return "Nothing has been learned yet. Give it a label below.";
  const measured = distance !== null && threshold !== null;
  return [
    label === null &&
      (best === null ? "No sample has a label. " : ["Most like ", h("bdi", best), ". "]),
    measured &&
      `Strangeness ${number(distance)}, ${known ? "within" : "past"} the limit of ${number(threshold)}.`,
  ];
}

function teaching(answer, teach) {
  const labels = new Set([answer.best, ...answer.matches.map((match) => match.label)]);
  labels.delete(null);
  const candidates = [...labels].slice(0, MOST_CANDIDATES);
  const input = labelInput({
    placeholder: candidates.length ? "Another label" : "Label",
    required: true,
  });
  const submit = h("button.primary", "Teach");
  return h(
    "div.teach",
    h("h3", "Teach it as"),
    h(
      "div.row",
      candidates.map((label) =>
        actionButton("button.chip", h("span.name", label), () => teach(label)),
      ),
      form("form.row.tight", () => attempt(submit, () => teach(input.value.trim())), input, submit),
    ),
  );
}

function nearest(matches) {
  const tiles = matches.map((match) =>
    tile(match, number(match.distance), () => openSample(match.id)),
  );
  return card(
    ["Nearest samples", h("a", { href: "#tree" }, "Path through the tree")],
    h("div.tiles.five", tiles),
  );
}
