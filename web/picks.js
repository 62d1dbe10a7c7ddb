// What a click on the Seed Scout's sheet does to the text of `picked`. Nothing here touches the page.
// Seeds stay text throughout, since numbers above 2^53 would be rounded.

/**
 * @typedef {{seed: string, kept: boolean, image: Record<string, string> | null}} Tile
 * @typedef {{tiles: Tile[]}} Sheet The candidates, best first. A list input gives a sheet for each item.
 */

/**
 * It is the server that refuses text with anything else in it.
 * @param {string} text
 */
export const seedsIn = (text) => (text.normalize("NFKC").match(/\d+/g) ?? []).map((seed) => String(BigInt(seed)));

/**
 * The seeds that are picked on one of the sheets. The items of a list get one each, or all the same.
 * @param {string} text
 * @param {Sheet[]} sheets
 * @param {number} index
 */
export function pickedOn(text, sheets, index) {
  const seeds = seedsIn(text);
  return sheets.length === 1 || seeds.length === 1 ? seeds : seeds.slice(index, index + 1);
}

/**
 * The text after a click. It adds the seed or takes it out. In a list, it replaces that item's seed.
 * @param {string} text
 * @param {Sheet[]} sheets
 * @param {number} index
 * @param {string} seed
 */
export function clicked(text, sheets, index, seed) {
  if (sheets.length === 1) return [...new Set(seedsIn(text)).symmetricDifference(new Set([seed]))].join(", ");
  const seeds = sheets.map(({ tiles }, each) => pickedOn(text, sheets, each)[0] ?? tiles[0].seed);
  return seeds.with(index, seed).join(", ");
}
