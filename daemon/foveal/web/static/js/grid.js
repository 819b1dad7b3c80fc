// A scrolling grid that keeps only its visible cells in the page, however many there are.

import { clamp, h, style } from "./dom.js";
import { attempt } from "./notices.js";

const PAGE = 200;
const KEPT_PAGES = 50;
// Browsers limit an element's height. Past this, the scroll bar stands for a longer list.
const TALLEST = 8e6;

/**
 * `fetch(offset, limit)` gives items, `render(item, index)` gives the contents of a cell, and
 * `shape(width, height)` gives {columns, pitch}: the cells in a row, and a row's height.
 */
export class Grid {
  #pages = new Map();
  #cells = new Map();
  #fetching = false;
  #generation = 0;
  #canvas = h("div.canvas");
  total = 0;
  cursor = 0;

  constructor(signal, attributes, options) {
    this.options = options;
    this.element = h(
      "div.grid",
      {
        tabindex: 0,
        role: "listbox",
        onscroll: () => this.#draw(),
        onkeydown: (e) => this.#key(e),
        ...attributes,
      },
      this.#canvas,
    );
    const observer = new ResizeObserver(() => this.#draw());
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** Fetch the items again. Cells stay as they are until their item turns out to differ. */
  reset(total) {
    this.total = total;
    this.cursor = clamp(this.cursor, 0, total - 1);
    this.#generation++;
    this.#pages.clear();
    this.#draw();
  }

  item(index) {
    return this.#pages.get(Math.floor(index / PAGE))?.[index % PAGE];
  }

  /** Put the cursor on a cell, and scroll to it. */
  moveTo(index) {
    const { columns, pitch, stretch, top, height } = this.#layout();
    this.cursor = clamp(index, 0, this.total - 1);
    const y = Math.floor(this.cursor / columns) * pitch;
    this.element.scrollTop = clamp(top, y + pitch - height, y) / stretch;
    this.#draw();
  }

  redraw() {
    this.#draw();
  }

  #layout() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.element;
    const { columns, pitch } = this.options.shape(width);
    const full = Math.ceil(this.total / columns) * pitch;
    const stretch = full > TALLEST ? (full - height) / (TALLEST - height) : 1;
    return { columns, pitch, full, stretch, height, scrollTop, top: scrollTop * stretch };
  }

  #draw() {
    if (!this.element.clientWidth) return;
    this.#canvas.style.height = `${Math.min(this.#layout().full, TALLEST)}px`;
    const { columns, pitch, top, height, scrollTop } = this.#layout();
    const first = Math.max(0, Math.floor(top / pitch) - 1) * columns;
    const end = Math.min(this.total, (Math.ceil((top + height) / pitch) + 1) * columns);
    style(this.#canvas, { "--columns": columns, "--pitch": `${pitch}px` });
    for (const [index, cell] of this.#cells) {
      if (index >= first && index < end) continue;
      for (const image of cell.querySelectorAll("img")) image.removeAttribute("src"); // stop loading
      cell.remove();
      this.#cells.delete(index);
    }
    for (let index = first; index < end; index++) {
      const y = Math.floor(index / columns) * pitch - top + scrollTop;
      style(this.#cell(index), { left: `${(100 * (index % columns)) / columns}%`, top: `${y}px` });
    }
    this.element.setAttribute("aria-activedescendant", `cell-${this.cursor}`);
    const wanted = first < end ? [first, end - 1].map((index) => Math.floor(index / PAGE)) : [];
    const missing = wanted.find((page) => !this.#pages.has(page));
    if (missing !== undefined) this.#fetch(missing);
  }

  #cell(index) {
    if (!this.#cells.has(index)) {
      const onclick = (event) => this.#click(index, event);
      const created = h(
        "div.cell",
        { role: "option", id: `cell-${index}`, onclick },
        h("span.frame"),
      );
      this.#cells.set(index, this.#canvas.appendChild(created));
    }
    const cell = this.#cells.get(index);
    const item = this.item(index);
    if (item && item !== cell.item && JSON.stringify(item) !== JSON.stringify(cell.item)) {
      cell.replaceChildren(...this.options.render(item, index));
    }
    cell.item = item ?? cell.item;
    cell.ariaSetSize = this.total;
    cell.ariaPosInSet = index + 1;
    cell.ariaSelected = Boolean(cell.item && this.options.selected(cell.item, index));
    cell.classList.toggle("cursor", index === this.cursor);
    return cell;
  }

  /** One page at a time, so that a fast scroll asks only for where it has got to. */
  async #fetch(page) {
    if (this.#fetching) return;
    this.#fetching = true;
    const generation = this.#generation;
    const fetched = await attempt(null, async () => {
      const items = await this.options.fetch(page * PAGE, PAGE);
      if (this.#pages.size >= KEPT_PAGES) this.#pages.clear();
      if (generation === this.#generation) this.#pages.set(page, items);
    });
    this.#fetching = false;
    if (fetched) this.#draw();
  }

  #click(index, event) {
    const { item } = this.#cells.get(index);
    this.cursor = index;
    if (item) this.options.pressed(item, index, event);
    this.#draw();
  }

  #key(event) {
    const { columns, pitch, height } = this.#layout();
    const screen = columns * Math.max(1, Math.floor(height / pitch));
    const moves = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columns,
      ArrowDown: columns,
      PageUp: -screen,
      PageDown: screen,
      Home: -this.total,
      End: this.total,
    };
    if (event.key in moves) this.moveTo(this.cursor + moves[event.key]);
    else if ([" ", "Enter"].includes(event.key) && this.#cells.has(this.cursor))
      this.#click(this.cursor, event);
    else return;
    event.preventDefault();
  }
}
