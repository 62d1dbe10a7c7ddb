// Lets a subgraph show the live preview of a sampler inside it, as it does KSampler's.
// ComfyUI knows its own samplers by name, and any other node by a widget whose name starts with "$$".

import { app } from "../../scripts/app.js";

const SAMPLERS = ["CFGMPSampler", "CFGMPSamplerAdvanced"];

app.registerExtension({
  name: "CFGMP.Preview",
  nodeCreated(node) {
    if (!SAMPLERS.includes(node.comfyClass ?? "")) return;
    node.addCustomWidget({
      name: "$$cfg-mp-preview",
      type: "cfg-mp-preview",
      y: 0,
      hidden: true,
      serialize: false,
      options: { hidden: true, serialize: false },
    });
  },
});
