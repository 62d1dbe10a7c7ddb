import assert from "node:assert/strict";
import { test } from "node:test";
import { outcome, paragraphs } from "../../web/notes.js";

const note = (node, sampler, text) => ({ node, sampler, text });
const entry = (prompt, messages = {}, outputs = {}) => ({
  prompt: [0, "id", prompt, {}],
  outputs,
  status: { messages: Object.entries(messages) },
});
const graph = ({ file = "a", cfg = 2, scale = 1 } = {}) => ({
  1: { class_type: "Load", inputs: { file } },
  2: { class_type: "CFGMPApply", inputs: { model: ["1", 0] } },
  3: { class_type: "KSampler", inputs: { model: ["2", 0], cfg } },
  4: { class_type: "Upscale", inputs: { samples: ["3", 0], scale } },
});
const APPLIED = note("2", "3", "cfg 2 acted as 3");
const BEFORE = { prompt: graph(), notes: [APPLIED] };
const CACHED = { execution_cached: { nodes: ["1", "2", "3"] } };

test("a cached sampler keeps its note when only what follows it has changed", () => {
  assert.deepEqual(outcome([], entry(graph({ scale: 2 }), CACHED), BEFORE).notes, [APPLIED]);
});

test("a cached result of other inputs gets no note", () => {
  for (const change of [{ cfg: 8 }, { file: "b" }]) {
    assert.deepEqual(outcome([], entry(graph(change), CACHED), BEFORE).notes, []);
  }
});

test("a sampler that was not cached keeps nothing", () => {
  assert.deepEqual(outcome([], entry(graph()), BEFORE).notes, []);
});

test("the history's last entry for a node replaces what was told", () => {
  const outputs = { 3: { cfg_mp_status: ["1 run", "2 runs"] }, 4: { images: [] } };
  const { notes } = outcome([note("3", "3", "1 run")], entry(graph(), {}, outputs));
  assert.deepEqual(notes, [note("3", "3", "2 runs")]);
});

test("Cancel voids the notes of the stopped sampler, and no others", () => {
  const cancelled = entry(graph(), { execution_interrupted: { node_id: "4" } });
  const { notes } = outcome([APPLIED, note("2", "4", "the first tile")], cancelled);
  assert.deepEqual(notes, [APPLIED, note("4", "4", "Cancelled.")]);
});

test("an error is told in its own words, cut short if it is long", () => {
  const told = (exception_message) =>
    outcome([], entry(graph(), { execution_error: { node_id: "3", exception_message } })).notes[0].text;
  assert.equal(told("No such file.\n"), "Failed: No such file.");
  assert.equal(told("k".repeat(5000)), `Failed: ${"k".repeat(600)}…`);
});

test("a node's own note has no heading, and no notes are no text", () => {
  assert.equal(paragraphs([note("3", "3", "old"), note("3", "3", "new")], String), "new");
  assert.equal(paragraphs([], String), "");
});

test("notes of other samplers are headed, in the order of their ids", () => {
  const titles = { 9: "Base", 10: "Detail" };
  const text = paragraphs([note("2", "10", "b"), note("2", "9", "a")], (id) => titles[id]);
  assert.equal(text, "Base #9\na\n\nDetail #10\nb");
});
