import assert from "node:assert/strict";
import { test } from "node:test";
import { clicked, pickedOn } from "../../web/picks.js";

const LARGEST = "18446744073709551615";
const sheet = (...seeds) => ({ tiles: seeds.map((seed) => ({ seed })) });

test("a click adds a seed or takes it out, with every digit", () => {
  const sheets = [sheet("7", LARGEST)];
  assert.equal(clicked("", sheets, 0, LARGEST), LARGEST);
  assert.equal(clicked(LARGEST, sheets, 0, "7"), `${LARGEST}, 7`);
  assert.equal(clicked(` ００７；${LARGEST}\n`, sheets, 0, "7"), LARGEST);
});

test("in a list, a click replaces its item's seed, and the others keep theirs or take their best", () => {
  const sheets = [sheet("1", "2", "3"), sheet("3", "2", "1")];
  assert.equal(clicked("", sheets, 0, "2"), "2, 3");
  assert.equal(clicked("2, 3", sheets, 1, "1"), "2, 1");
  assert.equal(clicked("2", sheets, 0, "3"), "3, 2");
  assert.deepEqual(pickedOn("2, 3", sheets, 1), ["3"]);
});
