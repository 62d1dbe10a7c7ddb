// The Seed Scout's candidates on its node, as buttons that write their seeds into `picked`.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { addPanel } from "./panel.js";
import { clicked, pickedOn, seedsIn } from "./picks.js";

/**
 * @import {GraphNode} from "../../scripts/app.js"
 * @import {Sheet, Tile} from "./picks.js"
 */

const SHEET = "cfg-mp-sheet";
let panels = 0;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {number} tiles */
const columns = (tiles) => (tiles <= 4 ? Math.min(tiles, 2) : Math.max(4, Math.ceil(Math.sqrt(tiles))));

export class SheetView {
  /** @type {Sheet[]} */
  sheets = [];
  /** @type {HTMLButtonElement[][]} */
  buttons = [];
  hint = element("span", {});
  clear = element("button", { onclick: () => this.pick("") }, "Clear pick");
  grids = element("div", {});

  /** @param {GraphNode} node */
  constructor(node) {
    this.node = node;
    this.picked = /** @type {NonNullable<GraphNode["widgets"]>[number]} */ (
      node.widgets?.find(({ name }) => name === "picked")
    );
    const typed = this.picked.callback;
    this.picked.callback = (...args) => {
      typed?.(...args);
      this.mark();
    };
    // An undo rebuilds the node. Under the same name, Nodes 2.0 of front end 1.47 would go on showing the old panel.
    const box = /** @type {HTMLElement} */ (addPanel(node, SHEET, `${SHEET}-${panels++}`).element.children[0]);
    box.append(element("header", {}, this.hint, this.clear), this.grids);
    box.onpointerenter = () => this.mark(); // nothing tells of a new link to `picked`, or of a script's change to it
    box.onwheel = (event) => {
      if (!box.closest("[data-node-id]")) app.canvas.processMouseWheel(event); // Nodes 2.0 zooms by itself
    };
  }

  get text() {
    return String(this.picked.value ?? "");
  }

  /** @param {Sheet[]} sheets */
  show(sheets) {
    if (sheets === this.sheets) return;
    this.sheets = sheets;
    this.buttons = sheets.map(({ tiles }, index) => tiles.map((tile, place) => this.button(tile, index, place)));
    this.grids.replaceChildren(
      ...this.buttons.flatMap((buttons, index) => {
        const grid = element("section", {}, ...buttons);
        grid.style.gridTemplateColumns = `repeat(${columns(buttons.length)}, minmax(0, 1fr))`;
        return sheets.length > 1 ? [`Run ${index + 1}`, grid] : [grid];
      }),
    );
    this.mark();
  }

  /**
   * @param {Tile} tile
   * @param {number} index Of its sheet.
   * @param {number} place
   */
  button({ seed, kept, image }, index, place) {
    const button = element(
      "button",
      { className: kept ? "kept" : "", onclick: () => this.pick(clicked(this.text, this.sheets, index, seed)) },
      element("b", {}, `#${place + 1}`),
      "seed ",
      element("span", {}, seed),
    );
    button.ariaLabel = `Seed ${seed}`;
    const src = image && api.apiURL(`/view?${new URLSearchParams(image)}`);
    if (src) button.prepend(element("img", { src, alt: "", draggable: false }));
    return button;
  }

  /** @param {string} text */
  pick(text) {
    app.canvas.emitBeforeChange(); // a step for undo
    this.picked.value = text;
    this.picked.callback?.(text);
    app.canvas.emitAfterChange();
    app.canvas.setDirty(true, true);
  }

  /** Shows what is picked. */
  mark() {
    const linked = this.node.inputs.some(({ name, link }) => name === "picked" && link != null);
    const text = linked ? "" : this.text;
    for (const [index, buttons] of this.buttons.entries()) {
      const picked = pickedOn(text, this.sheets, index);
      for (const [place, button] of buttons.entries()) {
        button.ariaPressed = String(picked.includes(this.sheets[index].tiles[place].seed));
        button.disabled = linked;
      }
    }
    this.clear.hidden = !text.trim();
    this.hint.textContent = linked ? "picked comes from a link, so clicks cannot set it." : this.advice();
  }

  advice() {
    const count = new Set(seedsIn(this.text)).size;
    if (count) return `${count === 1 ? "1 seed is" : `${count} seeds are`} picked, so a run scouts nothing.`;
    return this.sheets.length ? "Click a picture to pick it, then run again." : "Run to see the seeds here.";
  }
}
