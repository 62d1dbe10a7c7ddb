// Keeps each workflow tab's latest run, and shows its notes on the CFG-MP nodes of the tab in view.
// A note is {node, sampler, text}: what a node says of one sampler's work. Both are execution ids, such as "12:5".

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { finalNotes } from "./outcome.js";
import { showText } from "./panel.js";
import { activeTab, tabOf, watchQueue } from "./tabs.js";

const ourTypes = new Set();
const latest = new WeakMap(); // by tab
let running;

/** Every node under its execution id. A node in a subgraph has one for each use of that subgraph. */
function* nodesById(graph, prefix = "") {
  for (const node of graph.nodes) {
    yield [`${prefix}${node.id}`, node];
    if (node.subgraph) yield* nodesById(node.subgraph, `${prefix}${node.id}:`);
  }
}

function render() {
  const nodes = new Map(nodesById(app.rootGraph));
  const notes = [...(latest.get(activeTab())?.notes ?? [])];
  notes.sort((a, b) => a.sampler.localeCompare(b.sampler, "en", { numeric: true }));
  const headed = ({ sampler, text }) => `${nodes.get(sampler)?.title ?? "Node"} #${sampler}\n${text}`;
  for (const node of new Set(nodes.values())) {
    if (!ourTypes.has(node.comfyClass)) continue;
    const own = notes.filter((note) => nodes.get(note.node) === node);
    const alone = own.length === 1 && own[0].sampler === own[0].node;
    showText(node, alone ? own[0].text : own.map(headed).join("\n\n"));
  }
}

function start({ prompt_id }) {
  running = { id: prompt_id, notes: [] };
  const tab = tabOf(prompt_id);
  if (tab) latest.set(tab, running);
  render();
}

function hear({ prompt_id, ...note }) {
  if (running?.id !== prompt_id) return;
  running.notes = [...running.notes.filter((old) => old.node !== note.node || old.sampler !== note.sampler), note];
  render();
}

async function finish() {
  const run = running;
  running = undefined;
  if (!run) return;
  const history = await (await api.fetchApi(`/history/${run.id}`)).json();
  if (history[run.id]) run.notes = finalNotes(run.notes, history[run.id], ourTypes);
  render();
}

function forgetFinishedRun() {
  if (latest.get(activeTab()) !== running) latest.delete(activeTab());
  render();
}

app.registerExtension({
  name: "CFGMP.Status",
  beforeRegisterNodeDef(_, { name, category }) {
    if (category?.endsWith("/CFG-MP")) ourTypes.add(name);
  },
  setup() {
    watchQueue();
    api.addEventListener("promptQueueing", forgetFinishedRun); // a prompt that the server rejects never starts
    api.addEventListener("graphCleared", forgetFinishedRun);
    api.addEventListener("execution_start", ({ detail }) => start(detail));
    api.addEventListener("cfg_mp.status", ({ detail }) => hear(detail));
    // No node is executing once the history has the prompt. execution_success comes before that.
    api.addEventListener("executing", ({ detail }) => detail || finish());
    // A switch of tab and an undo both rebuild the nodes. afterConfigureGraph fires while the old tab is still active.
    app.extensionManager.workflow.$onAction(({ name, after }) => name === "openWorkflow" && after(render));
  },
});
