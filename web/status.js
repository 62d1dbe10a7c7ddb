// Keeps each workflow tab's latest run, and shows its notes on the CFG-MP nodes of the tab in view.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { outcome, paragraphs } from "./notes.js";
import { showText } from "./panel.js";
import { activeGraph, activeTab, tabOf, watchQueue } from "./tabs.js";

/**
 * @import {Graph, GraphNode} from "../../scripts/app.js"
 * @import {Entry, Note, Outcome} from "./notes.js"
 * @typedef {{id: string, tab?: object, notes: Note[], survivors?: Set<string>}} Run
 */

/** @type {WeakMap<object, Run>} By tab. */
const latest = new WeakMap();
/** @type {WeakMap<object, Outcome>} By tab. */
const previous = new WeakMap();
/** @type {Run | undefined} */
let running;

/** @param {GraphNode} node */
const isOurs = (node) => node.comfyClass?.startsWith("CFGMP");

/**
 * Every node under its execution id. A node in a subgraph has one for each use of that subgraph.
 * @param {Graph} graph
 * @returns {Generator<[string, GraphNode]>}
 */
export function* nodesById(graph, prefix = "") {
  for (const node of graph.nodes) {
    yield [`${prefix}${node.id}`, node];
    if (node.isSubgraphNode()) yield* nodesById(node.subgraph, `${prefix}${node.id}:`);
  }
}

function render() {
  const tab = activeTab();
  if (!tab) return;
  const nodes = new Map(nodesById(activeGraph()));
  const run = latest.get(tab);
  if (run) run.survivors = run.survivors?.intersection(nodes) ?? new Set(nodes.keys()); // an undo frees ids for reuse
  const notes = run?.notes.filter((note) => run.survivors?.has(note.node)) ?? [];
  for (const node of new Set(nodes.values().filter(isOurs))) {
    const own = notes.filter((note) => nodes.get(note.node) === node);
    const text = paragraphs(own, (id) => nodes.get(id)?.title ?? "Node");
    showText(node, text);
  }
}

/**
 * Any news of a prompt will do, since a page that was reloaded has missed its start.
 * @param {string} id
 * @param {Note[]} notes
 */
function hear(id, ...notes) {
  if (running?.id !== id) {
    running = { id, tab: tabOf(id), notes: [] };
    if (running.tab) latest.set(running.tab, running);
  }
  running.notes.push(...notes);
  render();
}

async function finish() {
  const run = running;
  running = undefined;
  if (!run) return;
  /** @type {Entry | undefined} */
  const entry = (await (await api.fetchApi(`/history/${run.id}`)).json())[run.id];
  if (!entry) return;
  if (!run.tab && entry.prompt[3].extra_pnginfo?.workflow?.id === activeGraph().id) {
    run.tab = activeTab(); // it was queued before a reload, or by another extension
    if (run.tab) latest.set(run.tab, run);
  }
  if (!run.tab) return;
  const result = outcome(run.notes, entry, previous.get(run.tab));
  previous.set(run.tab, result);
  run.notes = result.notes;
  render();
}

function forgetFinishedRun() {
  const tab = activeTab();
  if (tab && latest.get(tab) !== running) latest.delete(tab);
  render();
}

app.registerExtension({
  name: "CFGMP.Status",
  setup() {
    watchQueue();
    api.addEventListener("promptQueueing", forgetFinishedRun); // a prompt that the server rejects never starts
    api.addEventListener("graphCleared", forgetFinishedRun);
    api.addEventListener("execution_start", ({ detail }) => hear(detail.prompt_id));
    api.addEventListener("execution_success", ({ detail }) => hear(detail.prompt_id));
    api.addEventListener("cfg_mp.status", ({ detail: { prompt_id, node, sampler, text } }) =>
      hear(prompt_id, { node, sampler, text }),
    );
    // No node is executing once the history has the prompt. execution_success comes before that.
    api.addEventListener("executing", ({ detail }) => detail || finish());
  },
  // ComfyUI puts back its own outputs after an undo or a switch of tab, either of which may rebuild the nodes.
  onNodeOutputsUpdated: render,
});
