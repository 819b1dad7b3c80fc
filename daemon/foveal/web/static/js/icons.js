// Line icons on a 24 x 24 grid.

import { svg } from "./dom.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  recognise: `M2.5 12Q6.5 5.5 12 5.5T21.5 12Q17.5 18.5 12 18.5T2.5 12Z${circle(12, 12, 3)}`,
  find: `M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4${circle(11.5, 11.5, 3.2)}M14 14l2 2`,
  collection: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  tree: `${circle(12, 5, 2.3)}${circle(5.5, 19, 2.3)}${circle(18.5, 19, 2.3)}M12 7.5V12M5.5 16.5V12h13v4.5`,
  routes: `${circle(5.5, 18.5, 2.3)}${circle(18.5, 5.5, 2.3)}M8 18.5h7.5a3.25 3.25 0 0 0 0-6.5h-7a3.25 3.25 0 0 1 0-6.5H16`,
  image: `M4 5h16v14H4zM4 16l5-5 4 4 2.5-2.5L20 17${circle(15.5, 9, 1)}`,
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  expand: "M14 5h5v5M10 19H5v-5M19 5l-5.5 5.5M5 19l5.5-5.5",
  play: "M8 5.5v13L18.5 12z",
  pause: "M8.5 5.5v13M15.5 5.5v13",
  warning: "M12 4l9 16H3zM12 10v4.5M12 17.2v.1",
};

export function icon(name) {
  return svg(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    svg("path", { d: PATHS[name] }),
  );
}
