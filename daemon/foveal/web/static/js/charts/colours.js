/** The colour of a chart's nth series. The golden angle keeps neighbours far apart. */
export const colour = (n) => `oklch(${[0.62, 0.72, 0.55][n % 3]} 0.15 ${(180 + 137.5 * n) % 360})`;
