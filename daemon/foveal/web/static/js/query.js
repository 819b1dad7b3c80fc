// The image that is being asked about. Recognise, Find and Tree share it.

import { call, sampleUrl } from "./api.js";
import { sampleName } from "./format.js";

const PREVIEW_SIDE = 1600;

const events = new EventTarget();
let latest = 0;

/** {name, url, width, height, box} with `file` or `sample`; null before the first is chosen. */
export let query = null;

export function onQuery(signal, listener) {
  events.addEventListener("image", listener, { signal });
  listener();
}

export async function chooseFile(file) {
  const turn = ++latest;
  const preview = await call("preview", {}, { upload: file });
  if (turn === latest) choose({ ...preview, file, name: file.name, box: null });
}

export function chooseSample(sample, box = null) {
  const { id, width, height } = sample;
  latest++;
  choose({
    sample: id,
    name: sampleName(sample),
    url: sampleUrl(id, PREVIEW_SIDE),
    width,
    height,
    box,
  });
}

export function choose(chosen) {
  query = chosen;
  events.dispatchEvent(new Event("image"));
}

/** Make a call about the image, or about its box. */
export function callAbout(name, args, signal) {
  return call(
    name,
    { sample: query.sample, box: query.box, ...args },
    { upload: query.file, signal },
  );
}
