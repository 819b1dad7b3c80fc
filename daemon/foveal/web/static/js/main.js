// The frame around the views, and the choice of view by the address's fragment.

import { fill, h } from "./dom.js";
import { counted, sentence, sorted, whole } from "./format.js";
import { icon } from "./icons.js";
import { failure, loading, prose } from "./notices.js";
import { acceptImages } from "./source.js";
import { onChange, onStatus, refresh, status, trouble } from "./status.js";
import { activity } from "./views/activity.js";
import { collection } from "./views/collection.js";
import { find } from "./views/find.js";
import { recognise } from "./views/recognise.js";
import { review } from "./views/review.js";
import { routes } from "./views/routes.js";
import { tree } from "./views/tree.js";

// A view takes a signal that fires when it is left, and the fragment's parameters.
const VIEWS = { recognise, find, collection, review, activity, tree, routes };
const TABS = {
  recognise: "Recognise",
  find: "Find",
  collection: "Collection",
  tree: "Tree",
  routes: "Routes",
};
const MOST_SUGGESTED_LABELS = 2000;

const main = document.querySelector("main");
const part = (id) => document.getElementById(id);
let visit = null;
let shown = null;

function show() {
  if (!status) return;
  const [name, params] = location.hash.slice(1).split("?");
  const focused = main.contains(document.activeElement) && document.activeElement;
  shown = Object.hasOwn(VIEWS, name) ? name : "recognise";
  visit?.abort();
  visit = new AbortController();
  const tab = shown in TABS ? shown : "collection";
  for (const link of part("views").children)
    link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  document.title = `${TABS[tab]} · foveal`;
  main.className = `view-${shown}`;
  fill(main, VIEWS[shown](visit.signal, new URLSearchParams(params)));
  if (focused)
    ([...main.querySelectorAll("a")].find((link) => link.href === focused.href) ?? main).focus();
  scrollTo(0, 0);
}

function showHealth() {
  const offline = status.offline && `the folder is offline: ${status.offline}`;
  const warning = trouble?.message ?? status.problem ?? offline;
  const text = warning ? sentence(warning) : "";
  const banner = part("banner");
  banner.hidden = !warning;
  if (banner.textContent !== text.replaceAll("`", "")) fill(banner, prose(text));
  const pending = status.pending > 0 && ` · ${whole(status.pending)} to learn`;
  part("pulse").className = warning ? "down" : pending ? "busy" : "";
  fill(part("pulse"), trouble ? "Not connected" : [counted(status.samples, "sample"), pending]);
}

function showAbsence() {
  const notice = failure(trouble);
  if (trouble.code === "not_found" && location.search)
    notice.append(h("a.button", { href: "./" }, "Open another collection"));
  if (main.textContent !== notice.textContent) fill(main, notice);
}

function showCollections() {
  const option = (name) => h("option", { value: name, selected: name === status.collection }, name);
  fill(part("collections"), status.collections.map(option)).hidden = status.collections.length < 2;
}

function suggestLabels() {
  const names = sorted(Object.keys(status.labels).slice(0, MOST_SUGGESTED_LABELS));
  fill(
    part("labels"),
    names.map((value) => h("option", { value })),
  );
}

fill(
  part("views"),
  Object.entries(TABS).map(([name, title]) => h("a", { href: `#${name}` }, icon(name), title)),
);
fill(main, loading("Connecting"));
part("collections").onchange = ({ target }) => {
  location.href = `?${new URLSearchParams({ collection: target.value })}#${shown}`;
};
addEventListener("hashchange", show);
acceptImages(() => ["recognise", "find", "tree"].includes(shown) || location.assign("#recognise"));

onChange(undefined, () => [status.collection, status.collections], showCollections);
onChange(undefined, () => Object.keys(status.labels), suggestLabels);
onStatus(undefined, () => {
  if (!status) return showAbsence();
  showHealth();
  if (!shown) show();
});
refresh();
