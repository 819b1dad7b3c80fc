// Empty, loading and error states, and passing messages.

import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { gradually } from "./parts.js";
import { onReturn } from "./status.js";

const TOAST_MS = 10000;
const ABSENT = ["unavailable", "starting"];

/** Text in which `quoted` parts are commands. */
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

export function empty(symbol, title, text, ...actions) {
  return h("div.notice", icon(symbol), h("h2", title), h("p", prose(text)), actions);
}

export const loading = (text) =>
  h("div.notice.loading", { role: "status" }, h("span.spinner"), text);

export function failure(error, retry) {
  const again = retry && h("button", { onclick: retry }, "Try again");
  const notice = empty("warning", "That did not work", sentence(error.message), again);
  notice.classList.add("failed");
  notice.role = "alert";
  return notice;
}

/** A place for the result of slow work. Each `load` cancels the one before it. */
export function slot(name, lifetime) {
  const element = h(name);
  let current = new AbortController();

  element.show = (...content) => {
    current.abort();
    element.ariaBusy = false;
    return fill(element, content);
  };

  element.load = async (text, work) => {
    current.abort();
    current = new AbortController();
    const signal = AbortSignal.any([lifetime, current.signal]);
    element.ariaBusy = true;
    const soon = setTimeout(() => signal.aborted || fill(element, loading(text)), 250);
    const again = () => element.load(text, work);
    const content = await work(signal).catch((error) => {
      if (ABSENT.includes(error.code)) onReturn(signal, again);
      return failure(error, again);
    });
    clearTimeout(soon);
    if (signal.aborted) return;
    element.ariaBusy = false;
    fill(element, content);
  };

  return element;
}

/** Pairs of a file's name and why it was not learned. */
export const reasons = (pairs) =>
  gradually(
    "dl.skipped",
    pairs,
    ([name, reason]) => h("div", h("dt", name), h("dd", prose(sentence(reason)))),
    100,
  );

export function toast(text, { undo, failed = false } = {}) {
  const onclick = () => (note.remove(), attempt(null, undo));
  const button = undo && h("button", { onclick, "aria-keyshortcuts": "Control+Z" }, "Undo");
  const note = h(
    failed ? "div.toast.failed" : "div.toast",
    h("span", failed ? prose(text) : text),
    button,
  );
  const fade = () =>
    note.matches(":hover, :focus-within") ? setTimeout(fade, TOAST_MS) : note.remove();
  fill(document.getElementById("toasts"), note);
  setTimeout(fade, TOAST_MS);
}

addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "z" && (ctrlKey || metaKey) && !target.matches("input"))
    document.querySelector(".toast button")?.click();
});

/** Run what a button does, with the button held meanwhile. Gives whether it succeeded. */
export async function attempt(button, action) {
  if (button?.ariaBusy === "true") return false;
  if (button) button.ariaBusy = true;
  try {
    await action();
    return true;
  } catch (error) {
    if (error.name !== "AbortError") toast(sentence(error.message), { failed: true });
    return false;
  } finally {
    if (button) button.ariaBusy = false;
  }
}

export function actionButton(name, text, action) {
  const button = h(name, { type: "button", onclick: () => attempt(button, action) }, text);
  return button;
}
