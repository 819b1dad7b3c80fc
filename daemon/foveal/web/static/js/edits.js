// Learning, relabelling and forgetting, for every view that offers them.

import { call } from "./api.js";
import { ask, dialog, labelInput } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { counted, whole } from "./format.js";
import { reasons, toast } from "./notices.js";
import { meter } from "./parts.js";
import { choose, query } from "./query.js";
import { refresh, status } from "./status.js";

const BATCH = 10000;
const REFUSALS = ["bad_image", "too_large"];

const events = new EventTarget();

/** Call `listener` with the ids, after this page has changed samples. */
export function onEdit(signal, listener) {
  events.addEventListener("edit", (event) => listener(event.detail), { signal });
}

/** `samples` are pairs of an id and its present label, which Undo brings back. */
export async function relabel(samples, label) {
  const ids = (pairs) => pairs.map(([id]) => id);
  const undo = async () => {
    const groups = Map.groupBy(samples, ([, label]) => label);
    await edit(
      "relabel",
      [...groups].map(([label, pairs]) => ({ ids: ids(pairs), label })),
    );
    toast("The labels are as they were.");
  };
  await edit("relabel", [{ ids: ids(samples), label }]);
  const some = counted(samples.length, "sample");
  toast(label === null ? `Removed the label of ${some}.` : `Relabelled ${some} as ${label}.`, {
    undo,
  });
}

export async function forget(ids) {
  if (ids.includes(query?.sample)) choose(null);
  await edit("forget", [{ ids }]);
  toast(`Forgot ${counted(ids.length, "sample")}.`);
}

export async function askToRelabel(samples) {
  const shared = new Set(samples.map(([, label]) => label)).size === 1 ? samples[0][1] : null;
  const title = `Relabel ${counted(samples.length, "sample")}`;
  const label = await askForLabel(title, "Relabel", shared, "Leave it empty to remove the label.");
  if (label !== undefined) await relabel(samples, label);
}

export async function askToForget(ids) {
  const files = status.folder ? " Files in the watched folder stay where they are." : "";
  const title = `Forget ${counted(ids.length, "sample")}?`;
  if (await ask(title, h("p", `This cannot be undone.${files}`), h("button.danger", "Forget")))
    await forget(ids);
}

/** Learn files under one label. Closing the dialog stops it; a refused file does not. */
export async function askToLearn(files, suggested = null) {
  const title = `Learn ${counted(files.length, "image")}`;
  const label = await askForLabel(
    title,
    "Learn",
    suggested,
    "Leave it empty to learn them without a label.",
  );
  if (label === undefined) return;
  const body = h("div.stack");
  const shown = dialog("dialog", title, body);
  const [ids, refused] = [[], []];
  try {
    for (const [done, file] of files.entries()) {
      if (!shown.open) break;
      fill(
        body,
        meter(done / files.length),
        h("p.faint", `${whole(done)} of ${whole(files.length)}`),
      );
      await call("learn", { label }, { upload: file }).then(
        (id) => ids.push(id),
        (error) =>
          REFUSALS.includes(error.code)
            ? refused.push([file.name, error.message])
            : Promise.reject(error),
      );
    }
  } finally {
    if (!refused.length) shown.close();
    fill(
      body,
      h(
        "p",
        `Learned ${counted(ids.length, "image")}, and could not read ${whole(refused.length)}:`,
      ),
      reasons(refused),
    );
    if (ids.length) toast(`Learned ${counted(ids.length, "image")}.`, { undo: () => forget(ids) });
    await announce(ids);
  }
}

/** Resolves to the label, null for none, or undefined if the user declined. */
async function askForLabel(title, verb, value, hint) {
  const input = labelInput({ value });
  const agreed = ask(title, [input, h("p.faint", hint)], h("button.primary", verb));
  input.select();
  return (await agreed) ? input.value.trim() || null : undefined;
}

async function edit(name, changes) {
  const done = [];
  try {
    for (const { ids, ...args } of changes) {
      for (let start = 0; start < ids.length; start += BATCH) {
        const batch = ids.slice(start, start + BATCH);
        await call(name, { ids: batch, ...args });
        done.push(batch);
      }
    }
  } finally {
    await announce(done.flat());
  }
}

async function announce(ids) {
  await refresh();
  events.dispatchEvent(new CustomEvent("edit", { detail: ids }));
}
