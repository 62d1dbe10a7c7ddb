// Which workflow tab queued a prompt. ComfyUI's events do not say, and two tabs opened from one file share an id.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

/** @typedef {{tab: object | undefined, workflowId: string}} View */

/** @type {Map<string, object | undefined>} Of the prompts in the server's queue. */
let owners = new Map();
/** @type {View | undefined} The view whose prompts are on their way there. */
let sender;

/** A workflow's own object outlasts its tab. Its undo history goes with the tab, and so stands for it. */
export const activeTab = () => app.extensionManager.workflow.activeWorkflow?.changeTracker;

/** Where each tab has a graph of its own, the canvas moves on to the next one before the active tab does. */
export const activeGraph = () => app.extensionManager.workflow.activeWorkflow?.graph ?? app.rootGraph;

const view = () => ({ tab: activeTab(), workflowId: activeGraph().id });

/**
 * Gives each prompt that is new in the queue to the first of the views that has its workflow, or to none.
 * @param {(View | undefined)[]} views
 */
async function claim(views) {
  /** @type {{jobs: {id: string, workflow_id?: string}[]}} */
  const { jobs } = await (await api.fetchApi("/jobs?status=pending,in_progress")).json();
  owners = new Map(
    jobs.map(({ id, workflow_id }) => [
      id,
      owners.has(id) ? owners.get(id) : views.find((each) => each?.workflowId === workflow_id)?.tab,
    ]),
  );
}

export function watchQueue() {
  claim([]); // what was queued before the page loaded
  api.addEventListener("promptQueueing", () => {
    sender = view();
  });
  api.addEventListener("promptQueued", async () => {
    const sent = sender;
    await claim([sent, view()]);
    if (sender === sent) sender = undefined;
  });
}

/**
 * For a prompt that starts now. On an idle server, that is before it can be claimed.
 * @param {string} promptId
 */
export const tabOf = (promptId) => (owners.has(promptId) ? owners.get(promptId) : sender?.tab);
