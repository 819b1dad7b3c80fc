// The taught routes: their frames, and the values along them.

import { call, frameUrl } from "../api.js";
import { colour } from "../charts/colours.js";
import { series } from "../charts/series.js";
import { ask } from "../dialogs.js";
import { clamp, fill, h, link } from "../dom.js";
import { counted, number, whole } from "../format.js";
import { icon } from "../icons.js";
import { actionButton, empty, slot, toast } from "../notices.js";
import { gradually, heading, picture } from "../parts.js";
import { hasPictures } from "../status.js";

const IN_STRIP = 9;
const VALUES_IN_STRIP = 2;
const PLAY_MS = 50;

export function routes(signal, params) {
  const body = slot("div.stack", signal);
  const reload = () =>
    body.load("Loading the routes", async (signal) => {
      const routes = await call("routes", {}, { signal });
      const route = routes.find(({ name }) => name === params.get("name")) ?? routes[0];
      if (!route) {
        const text =
          "Teach one with `foveal import RECORDING --route NAME`, or with `client.teach(name)`.";
        return empty("routes", "No route is taught yet", text);
      }
      const taught = await call("route", { name: route.name }, { signal });
      const remove = actionButton(
        "button.warning",
        "Delete",
        async () => (await deleted(route)) && reload(),
      );
      const chooser = h(
        "div.row.tight",
        h(
          "nav.row.said",
          { "aria-label": "Routes" },
          routes.map((r) => chip(r, route)),
        ),
        remove,
      );
      return [
        chooser,
        taught.frames
          ? player(signal, route.name, taught)
          : empty("routes", "This route has no frames", ""),
      ];
    });
  reload();
  const refresh = h("button", { onclick: reload }, "Refresh");
  return [heading("Routes", "What a robot was taught, frame by frame.", refresh), body];
}

function chip({ name, frames }, current) {
  const attributes = { href: link("routes", { name }), "aria-current": name === current.name };
  return h("a.button.chip", attributes, h("span.name", name), h("span.faint", whole(frames)));
}

async function deleted({ name, frames }) {
  const warning = h(
    "p",
    h("b", name),
    ` and its ${counted(frames, "frame")} will be gone. This cannot be undone.`,
  );
  if (!(await ask("Delete this route?", warning, h("button.danger", "Delete")))) return false;
  await call("forgetroute", { name });
  toast("Deleted the route.");
  return true;
}

function player(signal, name, { frames, values }) {
  const columns = Object.entries(values);
  const charts = columns.map(([value, column], i) => series(value, column, colour(i), go));
  const screen = hasPictures()
    ? following((index) => frameUrl(name, index, 1024))
    : h("span.frame", "Vectors");
  const slider = h("input", {
    type: "range",
    min: 0,
    max: frames - 1,
    "aria-label": "Frame",
    oninput: () => go(slider.valueAsNumber),
  });
  const place = h("span.place");
  const toggle = h("button.primary.play", { onclick: () => play(!timer) });
  const strip = h("div.strip", { role: "group", "aria-label": "Frames" });
  let tiles = new Map();
  let index = 0;
  let timer = null;

  function go(wanted) {
    slider.value = index = clamp(wanted, 0, frames - 1);
    screen.show?.(index);
    fill(place, h("b", whole(index)), h("span.faint", ` / ${whole(frames - 1)}`));
    for (const chart of charts) chart.show(index);
    drawStrip();
  }

  function drawStrip() {
    const count = Math.min(IN_STRIP, frames);
    const first = clamp(index - Math.floor(count / 2), 0, frames - count);
    const focused = strip.contains(document.activeElement);
    tiles = new Map(
      Array.from({ length: count }, (_, i) => [first + i, tiles.get(first + i) ?? tile(first + i)]),
    );
    for (const [at, element] of tiles) element.ariaCurrent = at === index;
    fill(strip, [...tiles.values()]);
    const current = tiles.get(index);
    strip.scrollLeft = current.offsetLeft - (strip.clientWidth - current.clientWidth) / 2;
    if (focused) current.focus({ preventScroll: true });
  }

  function tile(at) {
    const reading = ([value, column]) =>
      column[at] !== null &&
      h("span.caption.faint", h("span.name", value), h("span", number(column[at])));
    const caption = h("span.caption", `Frame ${whole(at)}`);
    return h(
      "button.tile",
      { onclick: () => go(at) },
      hasPictures() && picture(frameUrl(name, at, 256)),
      caption,
      columns.slice(0, VALUES_IN_STRIP).map(reading),
    );
  }

  function play(on) {
    clearInterval(timer);
    if (on && index === frames - 1) go(0);
    timer = on
      ? setInterval(
          () => (index < frames - 1 ? screen.ready?.() !== false && go(index + 1) : play(false)),
          PLAY_MS,
        )
      : null;
    fill(toggle, icon(on ? "pause" : "play")).ariaLabel = on ? "Pause" : "Play";
  }

  signal.addEventListener("abort", () => play(false));
  play(false);
  go(0);
  const plotted = charts.length
    ? gradually("div.stack", charts, (chart) => chart, 6)
    : h("p.faint", "Its frames have no values.");
  const controls = h("div.row.tight.controls", toggle, slider, place);
  return h("section.card.player", screen, h("div.stack.plots", plotted), controls, strip);
}

/** A picture that loads one frame at a time, and then the latest that was asked for. */
function following(address) {
  const image = h("img.loaded", { alt: "The frame", onload: next, onerror: next });
  const frame = h("span.frame", image);
  let wanted = null;
  let loading = null;
  function next() {
    loading = wanted;
    wanted = null;
    if (loading !== null) image.src = address(loading);
  }
  frame.ready = () => loading === null;
  frame.show = (index) => {
    wanted = index;
    if (frame.ready()) next();
  };
  return frame;
}
