// The heading that the three views of the collection share.

import { fill, h } from "../dom.js";
import { counted, whole } from "../format.js";
import { heading } from "../parts.js";
import { onStatus, status } from "../status.js";

export function collectionHeading(signal, current) {
  const summary = h("span");
  const skipped = h("span.count", { title: "Skipped files" });
  onStatus(signal, () => {
    const labels = counted(Object.keys(status.labels).length, "label");
    fill(summary, `${counted(status.samples, "sample")} in ${labels}`);
    fill(skipped, whole(status.skipped)).hidden = !status.skipped;
  });
  const section = (name, ...text) =>
    h("a", { href: `#${name}`, "aria-current": name === current && "page" }, text);
  const sections = h(
    "nav.segments",
    { "aria-label": "Sections" },
    section("collection", "Samples"),
    section("review", "Review"),
    section("activity", "Activity", skipped),
  );
  return heading("Collection", summary, sections);
}
