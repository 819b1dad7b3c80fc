// Where does this pattern occur?

import { form, h } from "../dom.js";
import { onEdit } from "../edits.js";
import { counted, duration, number, sampleName } from "../format.js";
import { empty, slot } from "../notices.js";
import { heading, labelText, placed, thumbnail } from "../parts.js";
import { callAbout, query } from "../query.js";
import { openSample } from "../sample.js";
import { sourceCard } from "../source.js";
import { status } from "../status.js";

const METRICS = {
  l2: ["Exact", "The Euclidean distance between grey levels (l2)"],
  correlation: ["Correlation", "Ignores brightness and contrast"],
};

const MOST_RUNNING = 2;

const running = new Set();
// They outlast a visit to another view.
const settings = { metric: "l2", scales: "1", k: 12, per_image: 1, exclude_source: false };

export function find(signal) {
  const top = heading("Find", "Draw a box around anything, and see where else it occurs.");
  if (!status.patterns) {
    const text =
      "Start the daemon with `foveal serve FOLDER --patterns`. It indexes what is already learned.";
    return [top, empty("find", "Pattern search is off", text)];
  }
  const result = slot("div.result", signal);
  const search = () => (query ? result.load("Searching", hits) : null);

  function changed() {
    if (query?.box) return search();
    const whole = query && h("button", { onclick: search }, "Search for the whole image");
    const title = query ? "Drag a box on the image" : "Start with an image";
    result.show(
      empty("find", title, "The best matches will appear here, outlined and enlarged.", whole),
    );
  }

  onEdit(signal, changed);
  const source = sourceCard(
    signal,
    "Drag a box, or use the arrow keys; with Shift they resize it.",
    changed,
  );
  return [top, h("div.split", source, h("div.stack", controls(search), result))];
}

function controls(search) {
  const bound = (name, attributes, read) => {
    const onchange = ({ target }) => {
      if (!target.reportValidity()) return;
      settings[name] = read(target);
      search();
    };
    return h("input", { name, onchange, ...attributes });
  };
  const metric = ([value, [text, title]]) =>
    h(
      "label",
      { title },
      bound("metric", { type: "radio", value, checked: settings.metric === value }, () => value),
      text,
    );
  const count = (name) =>
    bound(
      name,
      { type: "number", min: 1, max: 100, required: true, value: settings[name] },
      (i) => i.valueAsNumber,
    );
  const scales = {
    value: settings.scales,
    required: true,
    pattern: String.raw`\s*\d*\.?\d+([,\s]+\d*\.?\d+)*\s*`,
    title: "Factors for the pattern's size, such as 0.5, 1, 2",
  };
  const exclude = bound(
    "exclude_source",
    { type: "checkbox", checked: settings.exclude_source },
    (i) => i.checked,
  );
  return form(
    "form.card.row.settings",
    search,
    h(
      "div.segments",
      { role: "radiogroup", "aria-label": "Metric" },
      Object.entries(METRICS).map(metric),
    ),
    h(
      "label.number.wide",
      h("span", "Scales"),
      bound("scales", scales, (i) => i.value),
    ),
    h("label.number", h("span", "Hits"), count("k")),
    h("label.number", h("span", "Per image"), count("per_image")),
    h("label.check", exclude, "Skip source"),
  );
}

/** The daemon finishes a search that nobody awaits, so a restless box must not pile them up. */
async function inTurn(signal, search) {
  while (running.size >= MOST_RUNNING) await Promise.race(running).catch(() => {});
  signal.throwIfAborted();
  const started = search().finally(() => running.delete(started));
  running.add(started);
  return started;
}

async function hits(signal) {
  const scales = settings.scales
    .trim()
    .split(/[,\s]+/)
    .map(Number);
  const { hits, cost, seconds } = await inTurn(signal, () =>
    callAbout("find", { ...settings, scales }),
  );
  if (!hits.length)
    return empty("find", "No hits", "No image to search was large enough, or none is learned yet.");
  const saving = cost.comparisons / cost.levels.reduce((sum, level) => sum + level.comparisons, 0);
  const saved =
    Number.isFinite(saving) &&
    saving >= 2 &&
    `, with ${number(saving)} times fewer comparisons than a scan`;
  return [
    h(
      "p.faint.summary",
      { role: "status" },
      `${counted(hits.length, "hit")} in ${duration(seconds)}`,
      saved,
    ),
    h("div.hits", hits.map(hitCard)),
  ];
}

function hitCard(hit, index) {
  const { id, x, y, width, height, image } = hit;
  const box = [x, y, width, height];
  const outlined = h(
    "span.fitted",
    { style: { "--ratio": image.width / image.height } },
    thumbnail(id, 384),
    h("span.outline", { style: placed(box, image) }),
  );
  const place = `${sampleName(hit)} at ${x}, ${y}${hit.scale === 1 ? "" : ` · ×${number(hit.scale)}`}`;
  return h(
    "button.hit",
    { title: hit.path, onclick: () => openSample(id) },
    h("span.pair", h("span.frame", outlined), thumbnail(id, 384, box)),
    h(
      "span.caption",
      h("span.rank", index + 1),
      labelText(hit.label),
      h("span.distance", number(hit.distance)),
    ),
    h("span.caption.faint", h("span.name", place)),
  );
}
