// The collection's status, polled for every view that cares.

import { request } from "./api.js";

const BUSY_MS = 600;
const IDLE_MS = 1500;

const events = new EventTarget();
let timer;
let latest = 0;

/** The last status that arrived, and the error of the last attempt, if it failed. */
export let status = null;
export let trouble = null;

export async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  const outcome = await request("status").catch((error) => error);
  const troubled = trouble;
  trouble = outcome instanceof Error ? outcome : null;
  if (!trouble) status = outcome;
  events.dispatchEvent(new Event("status"));
  if (troubled && !trouble) events.dispatchEvent(new Event("return"));
  if (turn === latest && !document.hidden)
    timer = setTimeout(refresh, status?.pending ? BUSY_MS : IDLE_MS);
}

/** Call `listener` now and with each status, until the signal ends it. */
export function onStatus(signal, listener) {
  events.addEventListener("status", listener, { signal });
  if (status) listener();
}

/** As `onStatus`, but only when what `pick` takes from the status has changed. */
export function onChange(signal, pick, listener) {
  let seen;
  onStatus(signal, () => {
    const picked = status && JSON.stringify(pick(status));
    if (!status || picked === seen) return;
    seen = picked;
    listener();
  });
}

/** Call `listener` when the daemon answers again after an absence. */
export const onReturn = (signal, listener) =>
  events.addEventListener("return", listener, { signal });

export const labelCount = (label) =>
  Object.hasOwn(status.labels, label) ? status.labels[label] : 0;

export const unlabelledCount = () =>
  Object.values(status.labels).reduce((a, b) => a - b, status.samples);

export const hasPictures = () => status.features !== "vectors";

document.addEventListener("visibilitychange", () => document.hidden || refresh());
