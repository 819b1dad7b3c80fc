// Elements are built, never parsed, so a label or a file name is always text.

/** h("a.button.quiet", {href, onclick, style: {"--x": 1}}, ...children); attributes are optional. */
export function h(name, ...content) {
  return build((tag) => document.createElement(tag), name, content);
}

export function svg(name, ...content) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, content);
}

function build(create, name, content) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") style(element, value);
    else if (key.startsWith("aria-")) element.setAttribute(key, value);
    else if (present(value)) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, content);
}

/** Replace an element's children. Lists are flattened; null, undefined and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

export function style(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

/** A form whose submission stays in the page. */
export function form(name, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(name, { onsubmit }, ...children);
}

export const link = (view, params = {}) => `#${view}?${new URLSearchParams(params)}`;

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

const present = (value) => value !== null && value !== undefined && value !== false;
