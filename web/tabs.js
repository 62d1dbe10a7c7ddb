// Which workflow tab queued a prompt. ComfyUI's events do not say, and two tabs opened from one file share an id.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

let owners = new Map(); // of the prompts in the server's queue
let sender; // the view whose prompts are on their way there

export const activeTab = () => app.extensionManager.workflow.activeWorkflow;

const view = () => ({ tab: activeTab(), workflowId: app.rootGraph.id });

/** Gives each prompt that is new in the queue to the first of the views that has its workflow, or to none. */
async function claim(views) {
  const { jobs } = await (await api.fetchApi("/jobs?status=pending,in_progress")).json();
  const owner = (job) => views.find((each) => each?.workflowId === job.workflow_id)?.tab;
  owners = new Map(jobs.map((job) => [job.id, owners.has(job.id) ? owners.get(job.id) : owner(job)]));
}

export function watchQueue() {
  claim([]); // what was queued before the page loaded
  api.addEventListener("promptQueueing", () => (sender = view()));
  api.addEventListener("promptQueued", async () => {
    const sent = sender;
    await claim([sent, view()]);
    if (sender === sent) sender = undefined;
  });
}

/** For a prompt that starts now. On an idle server, that is before it can be claimed. */
export function tabOf(promptId) {
  return owners.has(promptId) ? owners.get(promptId) : (sender ?? view()).tab;
}
