// Gives each Seed Scout its sheet. A tab keeps the latest until the Scout scouts again, so a pick leaves it in view.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { SheetView } from "./sheet.js";
import { nodesById } from "./status.js";
import { activeGraph, activeTab, tabOf } from "./tabs.js";

/**
 * @import {GraphNode} from "../../scripts/app.js"
 * @import {Sheet} from "./picks.js"
 */

const WIDTH = 480; // of a new node, for four pictures side by side

/** @type {WeakMap<GraphNode, SheetView>} */
const views = new WeakMap();
/** @type {WeakMap<object, Map<string, Sheet[]>>} By tab and execution id. */
const latest = new WeakMap();
/** @type {object | undefined} The tab of the prompt that is running. */
let owner;

function render() {
  const sheets = latest.get(activeTab() ?? {});
  if (!sheets) return;
  const nodes = new Map(nodesById(activeGraph()));
  for (const [id, own] of sheets) {
    const node = nodes.get(id);
    if (node) views.get(node)?.show(own);
    else sheets.delete(id); // an undo frees ids for reuse
  }
}

/**
 * @param {string} id
 * @param {Sheet[] | undefined} sheets
 */
function keep(id, sheets) {
  const tab = owner ?? activeTab();
  if (!tab || !sheets) return;
  latest.set(tab, new Map(latest.get(tab)).set(id, sheets));
  render();
}

/** A saved picture holds its own seed, which becomes the pick. Later saves must not hold it again. */
function pickTheSavedSeeds() {
  const graph = app.rootGraph;
  const saved = /** @type {Record<string, string> | undefined} */ (graph.extra.cfg_mp_picked);
  if (!saved) return;
  delete graph.extra.cfg_mp_picked;
  for (const [id, node] of nodesById(graph)) {
    const view = views.get(node);
    if (view && id in saved) view.picked.value = saved[id];
    view?.mark();
  }
}

app.registerExtension({
  name: "CFGMP.Scout",
  setup() {
    const href = import.meta.resolve("./sheet.css");
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
    api.addEventListener("execution_start", ({ detail }) => {
      owner = tabOf(detail.prompt_id);
    });
    api.addEventListener("executed", ({ detail }) =>
      keep(String(detail.display_node), /** @type {Sheet[] | undefined} */ (detail.output?.cfg_mp_sheets)),
    );
  },
  nodeCreated(node) {
    if (node.comfyClass !== "CFGMPSeedScout") return;
    const view = new SheetView(node);
    views.set(node, view);
    node.setSize([WIDTH, node.computeSize()[1]]);
    setTimeout(() => view.mark()); // a node that is loaded or pasted has its values by then
  },
  afterConfigureGraph: pickTheSavedSeeds,
  onNodeOutputsUpdated: render,
});
