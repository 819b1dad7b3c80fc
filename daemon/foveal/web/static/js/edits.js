// Relabelling and forgetting, for every view that offers them.

import { call } from "./api.js";
import { ask, labelInput } from "./dialogs.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { toast } from "./notices.js";
import { refresh, status } from "./status.js";

const BATCH = 10000;

const events = new EventTarget();

/** Call `listener` with the ids, after this page has changed samples. */
export function onEdit(signal, listener) {
  events.addEventListener("edit", (event) => listener(event.detail), { signal });
}

export async function relabel(ids, label) {
  await edit("relabel", ids, { label });
  const samples = counted(ids.length, "sample");
  toast(label === null ? `Removed the label of ${samples}.` : `Relabelled ${samples} as ${label}.`);
}

export async function forget(ids) {
  await edit("forget", ids, {});
  toast(`Forgot ${counted(ids.length, "sample")}.`);
}

/** These two resolve to whether the user went ahead. */
export async function askToRelabel(ids, label = "") {
  const input = labelInput({ value: label });
  const content = [input, h("p.faint", "Leave it empty to remove the label.")];
  const title = `Relabel ${counted(ids.length, "sample")}`;
  const agreed = await ask(title, content, h("button.primary", "Relabel"));
  if (agreed) await relabel(ids, input.value.trim() || null);
  return agreed;
}

export async function askToForget(ids) {
  const files = status.folder ? " Files in the watched folder stay where they are." : "";
  const title = `Forget ${counted(ids.length, "sample")}?`;
  const agreed = await ask(title, h("p", `This cannot be undone.${files}`), h("button.danger", "Forget"));
  if (agreed) await forget(ids);
  return agreed;
}

async function edit(name, ids, args) {
  let done = 0;
  try {
    for (; done < ids.length; done += BATCH) await call(name, { ids: ids.slice(done, done + BATCH), ...args });
  } finally {
    await refresh();
    events.dispatchEvent(new CustomEvent("edit", { detail: ids.slice(0, done) }));
  }
}
