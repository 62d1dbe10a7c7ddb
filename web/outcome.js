// What a finished prompt adds to the notes that the server sent: those of cached samplers, and an error or Cancel.

const LONGEST_REASON = 600; // some errors list every key of a checkpoint
const REMEMBERED = 200;
const memory = new Map(); // by a sampler's recipe, the least recently used first

const isLink = (value) => Array.isArray(value) && value.length === 2 && typeof value[0] === "string";

/** The id, and then the ids of all that feeds it, without going through a node at which `stop` holds. */
function ancestry(prompt, id, stop = () => false) {
  const ids = new Set([id]);
  for (const each of ids) {
    for (const [source] of Object.values(prompt[each].inputs).filter(isLink)) {
      if (source in prompt && !stop(source)) ids.add(source);
    }
  }
  return [...ids];
}

/** What ComfyUI's cache knows a result by: the kinds and inputs of its ancestry, whatever their ids. */
function recipe(prompt, ids) {
  const withoutId = (_, value) => (isLink(value) ? [ids.indexOf(value[0]), value[1]] : value);
  return JSON.stringify(
    ids.map((id) => [prompt[id].class_type, prompt[id].inputs]),
    withoutId,
  );
}

function remember(prompt, sampler, notes) {
  const ids = ancestry(prompt, sampler);
  const key = recipe(prompt, ids);
  const own = notes.filter((note) => note.sampler === sampler);
  const texts = own.map(({ node, text }) => [ids.indexOf(node), text]);
  memory.delete(key);
  memory.set(key, texts);
  if (memory.size > REMEMBERED) memory.delete(memory.keys().next().value);
}

function recall(prompt, sampler) {
  const ids = ancestry(prompt, sampler);
  const texts = memory.get(recipe(prompt, ids)) ?? [];
  return texts.map(([index, text]) => ({ node: ids[index], sampler, text }));
}

function failure(message) {
  const reason = message.trim().replace(/^CFG-MP: /, "");
  return `Failed: ${reason.length > LONGEST_REASON ? `${reason.slice(0, LONGEST_REASON)}…` : reason}`;
}

/** `told` are the server's notes, and `entry` is the prompt's entry in the history. */
export function finalNotes(told, entry, ourTypes) {
  const prompt = entry.prompt[2];
  const isOurs = (id) => ourTypes.has(prompt[id].class_type);
  if (!Object.keys(prompt).some(isOurs)) return told;

  const messages = Object.fromEntries(entry.status.messages);
  const stopped = messages.execution_error ?? messages.execution_interrupted;
  const ran = new Set(told.map((note) => note.sampler));
  const cached = (messages.execution_cached?.nodes ?? []).filter((id) => !ran.has(id));
  const notes = [...told, ...cached.flatMap((id) => recall(prompt, id))].filter(
    (note) => note.sampler in prompt && note.sampler !== stopped?.node_id,
  );
  const samplers = new Set(notes.map((note) => note.sampler));
  for (const sampler of samplers) remember(prompt, sampler, notes);
  if (!stopped) return notes;

  // Whatever lies behind a sampler that finished has had its say.
  const text = messages.execution_error ? failure(stopped.exception_message) : "Cancelled.";
  const involved = ancestry(prompt, stopped.node_id, (id) => samplers.has(id)).filter(isOurs);
  return [...notes, ...involved.map((node) => ({ node, sampler: stopped.node_id, text }))];
}
