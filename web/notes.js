// What the nodes have to say of a prompt. Nothing here touches the page.

/**
 * @typedef {{node: string, sampler: string, text: string}} Note What a node says of one sampler's work. Both are
 *   execution ids, such as "12:5". They differ for Apply and Custom, which return before sampling starts.
 * @typedef {Record<string, {class_type: string, inputs: Record<string, unknown>}>} Prompt
 * @typedef {{prompt: Prompt, notes: Note[]}} Outcome
 * @typedef {object} Entry A prompt's entry in ComfyUI's history.
 * @property {[number, string, Prompt, {extra_pnginfo?: {workflow?: {id?: string}}}]} prompt
 * @property {Record<string, {cfg_mp_status?: string[]}>} outputs
 * @property {{messages: [string, {nodes?: string[], node_id?: string, exception_message?: string}][]}} status
 */

const LONGEST_REASON = 600; // some errors list every key of a checkpoint

/**
 * The last note for each node and sampler.
 * @param {Note[]} notes
 */
const newest = (notes) => [...new Map(notes.map((note) => [`${note.node} ${note.sampler}`, note])).values()];

/**
 * Whether a node and all that feeds it are the same in both prompts.
 * @param {Prompt} before
 * @param {Prompt} now
 * @param {string} id
 */
function untouched(before, now, id) {
  const ids = new Set([id]);
  /** @param {Prompt[string] | undefined} node */
  const content = (node) => JSON.stringify([node?.class_type, node?.inputs]);
  for (const each of ids) {
    if (content(before[each]) !== content(now[each])) return false;
    for (const input of Object.values(now[each]?.inputs ?? {})) if (Array.isArray(input)) ids.add(input[0]);
  }
  return true;
}

/** @param {string} message */
function failure(message) {
  const reason = message.trim();
  return `Failed: ${reason.length > LONGEST_REASON ? `${reason.slice(0, LONGEST_REASON)}…` : reason}`;
}

/**
 * The notes of a finished prompt. A cached stock sampler has no status of ours in the history, so it keeps its notes
 * from the tab's previous prompt, if they are sure to be of the same result.
 * @param {Note[]} told What the server sent while it ran.
 * @param {Entry} entry
 * @param {Outcome} [previous]
 * @returns {Outcome}
 */
export function outcome(told, entry, previous = { prompt: {}, notes: [] }) {
  const prompt = entry.prompt[2];
  const messages = Object.fromEntries(entry.status.messages);
  const kept = previous.notes.filter(
    ({ sampler }) => messages.execution_cached?.nodes?.includes(sampler) && untouched(previous.prompt, prompt, sampler),
  );
  const returned = Object.entries(entry.outputs).flatMap(([node, { cfg_mp_status = [] }]) =>
    cfg_mp_status.map((text) => ({ node, sampler: node, text })),
  );
  const { node_id: stopped, exception_message } = messages.execution_error ?? messages.execution_interrupted ?? {};
  const notes = newest([...kept, ...told, ...returned]).filter(({ sampler }) => sampler !== stopped);
  if (!stopped) return { prompt, notes };
  const text = exception_message === undefined ? "Cancelled." : failure(exception_message);
  return { prompt, notes: [...notes, { node: stopped, sampler: stopped, text }] };
}

/**
 * One node's notes as text. Each is headed by its sampler, unless that is the node itself and there is no other.
 * @param {Note[]} notes
 * @param {(id: string) => string} title
 */
export function paragraphs(notes, title) {
  const sorted = newest(notes).sort((a, b) => a.sampler.localeCompare(b.sampler, "en", { numeric: true }));
  const alone = sorted.length === 1 && sorted[0].node === sorted[0].sampler;
  return sorted.map(({ sampler, text }) => (alone ? text : `${title(sampler)} #${sampler}\n${text}`)).join("\n\n");
}
