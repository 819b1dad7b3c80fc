// Modal dialogs. The browser keeps the focus inside, and closes them on Escape.

import { form, h } from "./dom.js";
import { icon } from "./icons.js";

export function dialog(name, title, ...content) {
  const close = () => element.close();
  const element = h(
    name,
    { "aria-label": title, onclose: () => element.remove() },
    h(
      "header",
      h("h2", title),
      h("button.bare", { "aria-label": "Close", onclick: close }, icon("close")),
    ),
    content,
  );
  element.addEventListener("mousedown", (event) => event.target === element && close());
  document.body.append(element);
  element.showModal();
  return element;
}

/** Resolves to whether the user agreed. */
export function ask(title, content, agree) {
  const cancel = h("button", { type: "button", onclick: () => element.close() }, "Cancel");
  const body = form(
    "form.stack",
    () => element.close("yes"),
    content,
    h("div.row.end", cancel, agree),
  );
  const element = dialog("dialog", title, body);
  (body.querySelector("input") ?? cancel).focus();
  return new Promise((resolve) => {
    element.addEventListener("close", () => resolve(element.returnValue === "yes"));
  });
}

export function labelInput(attributes = {}) {
  return h("input", { list: "labels", autocomplete: "off", "aria-label": "Label", ...attributes });
}
