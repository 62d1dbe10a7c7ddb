// Read-only text at the foot of a node, as tall as it needs to be. It is in neither the workflow nor the prompt.

import { app } from "../../scripts/app.js";

/** @import {DomHost, GraphNode} from "../../scripts/app.js" */

const STATUS = "cfg-mp-status";
const MARGIN = 8;
const STYLE = `
  padding: 6px 8px;
  border-radius: 6px;
  background: var(--comfy-input-bg);
  color: var(--input-text);
  font: 12px/1.4 sans-serif;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
  contain: inline-size;
  user-select: text;
`;

// Whichever graph is in view, because it takes a drawing to hide the panel of a node in another one.
const redraw = () => app.canvas.setDirty(true, true);

/**
 * A widget that holds a box of that class, and is as tall as what is put in the box.
 * @param {GraphNode} node
 * @param {string} kind
 */
export function addPanel(node, kind, name = kind) {
  const frame = document.createElement("div"); // ComfyUI sizes this, and the text sizes the box in it
  frame.style.overflow = "clip";
  const box = frame.appendChild(document.createElement("div"));
  box.className = kind;
  box.style.cssText = STYLE;
  // A new frame has no width, so the text stands a letter to a line. A node that grew to fit that would never shrink.
  const height = () => (frame.offsetWidth ? box.offsetHeight : 0) + 2 * MARGIN;
  const widget = /** @type {GraphNode & DomHost} */ (node).addDOMWidget(`$$${name}`, kind, frame, {
    serialize: false,
    hideInPanel: true,
    margin: MARGIN,
    getMinHeight: height,
    getMaxHeight: height,
    afterResize: redraw,
  });
  widget.serialize = false;
  new ResizeObserver(redraw).observe(box); // the canvas grows a node in one drawing, and outlines it in the next
  return widget;
}

/**
 * Empty text takes the panel away.
 * @param {GraphNode} node
 * @param {string} text
 */
export function showText(node, text) {
  const widget = /** @type {ReturnType<typeof addPanel> | undefined} */ (
    node.widgets?.find(({ type }) => type === STATUS)
  );
  if (text) (widget ?? addPanel(node, STATUS)).element.children[0].textContent = text;
  else if (widget) node.removeWidget(widget);
  redraw();
}
