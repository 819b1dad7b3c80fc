// Numbers and names as people read them.

const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const natural = new Intl.Collator("en", { numeric: true });

export const whole = (value) => Math.round(value).toLocaleString("en");

export const number = (value) =>
  Math.abs(value) >= 100 ? whole(value) : significant.format(value);

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const sorted = (names) => [...names].sort(natural.compare);

export const sampleName = (sample) => sample.path?.split("/").at(-1) ?? `Sample ${sample.id}`;

export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, count)) / 3));
  return `${number(count / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${number(1000 * seconds)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${whole(seconds / 60)} min`;
  return seconds < 172800 ? `${whole(seconds / 3600)} h` : `${whole(seconds / 86400)} days`;
}

/** The daemon's messages start in lower case, to follow "Error:". */
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
