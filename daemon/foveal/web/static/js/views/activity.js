// Ingestion as it happens, and the files that were skipped.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes, duration, whole } from "../format.js";
import { actionButton, reasons, slot, toast } from "../notices.js";
import { card, facts, meter, tile } from "../parts.js";
import { openSample } from "../sample.js";
import { onChange, onStatus, refresh, status } from "../status.js";
import { collectionHeading } from "./sections.js";

const LATEST = 15;
const RATE_SECONDS = 10;

export function activity(signal) {
  const latest = slot("div", signal);
  const skipped = slot("div", signal);
  onChange(
    signal,
    () => [status.samples, status.labels],
    () => latest.load("Loading", latestSamples),
  );
  onChange(
    signal,
    () => [status.skipped, status.last_scan],
    () => skipped.load("Loading", skippedFiles),
  );
  return [
    collectionHeading(signal, "activity"),
    h(
      "div.stack",
      ingestion(signal),
      h("div.split", card("Skipped files", skipped), card("Latest samples", latest)),
    ),
  ];
}

function ingestion(signal) {
  const state = h("div.said");
  const bar = h("div");
  const figures = h("div");
  let history = [];
  let start = status.samples;

  onStatus(signal, () => {
    const { samples, pending, folder, offline, last_scan: scanned } = status;
    const now = Date.now() / 1000;
    history = [...history.filter(([time]) => now - time < RATE_SECONDS), [now, samples]];
    const rate = (samples - history[0][1]) / (now - history[0][0]);
    const speed = rate >= 1 ? `, at ${whole(rate)} a second` : "";
    if (!pending) start = samples;
    const done = Math.max(0, samples - start);
    fill(
      state,
      h(
        "h2",
        pending ? `Learning: ${whole(pending)} to go${speed}` : offline ? "Offline" : "Up to date",
      ),
      h(
        "p.faint",
        folder ? `Watching ${folder}` : "Clients feed this collection; it has no folder.",
      ),
    );
    fill(bar, meter(pending ? done / (done + pending) : 1));
    fill(
      figures,
      facts("dl.figures", [
        ["Samples", whole(samples)],
        ["Pending", whole(pending)],
        ["Skipped", whole(status.skipped)],
        ["Stale nodes", whole(status.stale)],
        ["On disk", bytes(status.disk_bytes)],
        ["Last scan", scanned && `${duration(Math.max(1, now - scanned))} ago`],
      ]),
    );
  });

  const rescan = actionButton("button", "Rescan now", async () => {
    await call("sync", {}, { signal });
    await refresh();
    toast("The collection has caught up with the folder.");
  });
  return h("section.card", h("div.row.tight", state, status.folder && rescan), bar, figures);
}

async function latestSamples(signal) {
  const samples = await call(
    "samples",
    { offset: Math.max(0, status.samples - LATEST), limit: LATEST },
    { signal },
  );
  const tiles = samples
    .reverse()
    .map((sample) => tile(sample, sample.id, () => openSample(sample.id)));
  return tiles.length ? h("div.tiles.five", tiles) : h("p.faint", "Nothing is learned yet.");
}

async function skippedFiles(signal) {
  const files = await call("skipped", {}, { signal });
  return files.length
    ? reasons(files.map(({ path, reason }) => [path, reason]))
    : h("p.faint", "No file was skipped.");
}
