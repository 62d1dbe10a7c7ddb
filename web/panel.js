// Read-only text at the foot of a node, as tall as it needs to be. It is in neither the workflow nor the prompt.

const NAME = "$$cfg-mp-status";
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

function addPanel(node) {
  const frame = document.createElement("div"); // ComfyUI sizes this, and the text sizes the box in it
  const box = frame.appendChild(document.createElement("div"));
  box.className = "cfg-mp-status";
  box.style.cssText = STYLE;
  const height = () => box.offsetHeight + 2 * MARGIN;
  const redraw = () => node.setDirtyCanvas(true, true);
  const widget = node.addDOMWidget(NAME, "cfg-mp-status", frame, {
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

/** Empty text takes the panel away. */
export function showText(node, text) {
  const widget = node.widgets?.find((each) => each.name === NAME);
  if (text) (widget ?? addPanel(node)).element.firstChild.textContent = text;
  else if (widget) node.removeWidget(widget);
  node.setDirtyCanvas(true, true);
}
