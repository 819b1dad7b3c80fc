// The list of labels beside the samples. It is one stop for Tab, and arrows move within it.

import { fill, h, link } from "../dom.js";
import { sorted, whole } from "../format.js";
import { labelText } from "../parts.js";
import { labelCount, onChange, status, unlabelledCount } from "../status.js";

const MOST_LABELS = 300;
const STEPS = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 };

// The view is built anew for each label; this keeps the user's place in the list.
const place = { search: "", scroll: [0, 0] };

export function labelList(signal, filter) {
  const onscroll = () => (place.scroll = [list.scrollLeft, list.scrollTop]);
  const list = h("div.entries", { onscroll, onkeydown: step });
  const oninput = () => ((place.search = search.value), draw());
  const named = { placeholder: "Filter", "aria-label": "Filter labels" };
  const search = h("input", { type: "search", value: place.search, oninput, ...named });

  function step(event) {
    if (!(event.key in STEPS) || event.altKey) return;
    event.preventDefault();
    list.children[[...list.children].indexOf(event.target) + STEPS[event.key]]?.focus();
  }

  function draw() {
    const focused = list.contains(document.activeElement) && document.activeElement.hash;
    fill(list, entries(filter, place.search.toLowerCase()));
    (list.querySelector("[aria-current=true]") ?? list.firstChild).tabIndex = 0;
    if (focused) [...list.children].find((child) => child.hash === focused)?.focus();
  }

  onChange(signal, () => [status.samples, status.labels], draw);
  requestAnimationFrame(() => list.scrollTo(...place.scroll));
  return h("nav.card.labels", { "aria-label": "Labels" }, search, list);
}

function entries({ label, unlabelled }, wanted) {
  const names = sorted(Object.keys(status.labels).filter((n) => n.toLowerCase().includes(wanted)));
  const labelled = (n) => entry({ label: n }, labelText(n), labelCount(n), n === label);
  const bare = unlabelledCount();
  const more = names.length - MOST_LABELS;
  return [
    entry({}, h("span.name", "All samples"), status.samples, label === null && !unlabelled),
    bare > 0 && entry({ unlabelled: 1 }, labelText(null), bare, unlabelled),
    names.slice(0, MOST_LABELS).map(labelled),
    more > 0 && h("p.faint", `Filter to see ${whole(more)} more`),
  ];
}

function entry(params, text, count, current) {
  const attributes = { href: link("collection", params), tabindex: -1, "aria-current": current };
  return h("a", attributes, text, h("span.faint", whole(count)));
}
