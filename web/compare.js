// Gives a Compare node the room to show its sheet legibly. ComfyUI's own room for a picture is that of a thumbnail.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const WIDTH = 560;
const SHEET_HEIGHT = 680;

/** @param {import("../../scripts/app.js").GraphNode} node */
const isCompare = (node) => node.comfyClass?.startsWith("CFGMPCompare");

app.registerExtension({
  name: "CFGMP.Compare",
  nodeCreated(node) {
    if (isCompare(node)) node.setSize([WIDTH, node.size[1]]); // a saved size replaces this
  },
  setup() {
    api.addEventListener("executed", ({ detail }) => {
      const node = app.rootGraph.getNodeById(detail.display_node);
      if (!node || !isCompare(node) || node.isOutputConnected(0)) return; // then another node shows the sheet
      const [width, height] = node.size;
      node.setSize([width, Math.max(height, node.computeSize()[1] + SHEET_HEIGHT)]);
    });
  },
});
