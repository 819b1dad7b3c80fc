// One sample, large, with what can be done to it.

import { call } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { askToForget, askToRelabel } from "./edits.js";
import { number, whole } from "./format.js";
import { actionButton, attempt } from "./notices.js";
import { facts, labelText, thumbnail } from "./parts.js";
import { chooseSample } from "./query.js";
import { hasPictures, status } from "./status.js";

export const openSample = (id) => attempt(null, async () => show(await call("sample", { id })));

function show(sample) {
  const { id, width, height } = sample;
  const closing = (action) => () => (element.close(), action());
  const lead = (view, text) =>
    h("a.button", { href: view, onclick: closing(() => chooseSample(sample)) }, text);
  const element = dialog(
    "dialog.sample",
    `Sample ${id}`,
    h(
      "div.stack",
      hasPictures() && thumbnail(id, 1200),
      facts("dl.facts", [
        ["Label", labelText(sample.label)],
        ["Size", height ? `${whole(width)} × ${whole(height)}` : `${whole(width)} numbers`],
        ...Object.entries(sample.values).map(([name, value]) => [name, number(value)]),
        ["File", sample.path],
      ]),
      h(
        "div.row",
        hasPictures() && lead("#recognise", "Recognise"),
        status.patterns && lead("#find", "Find a part"),
        h("span.spacer"),
        actionButton(
          "button",
          "Relabel",
          closing(() => askToRelabel([[id, sample.label]])),
        ),
        actionButton(
          "button.warning",
          "Forget",
          closing(() => askToForget([id])),
        ),
      ),
    ),
  );
}
