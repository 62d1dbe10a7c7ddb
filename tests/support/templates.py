"""The templates as a new user runs them, with a miniature in place of the downloads."""

from testbed import ROOT

SWAP = """([prompt, steps]) => {
    const graph = app.graph, loader = graph.add(LiteGraph.createNode("CFGMPMiniature"));
    const latent = graph.add(LiteGraph.createNode("EmptySD3LatentImage"));
    loader.collapse();
    const sources = {MODEL: [loader, 0], CLIP: [loader, 1], VAE: [loader, 2], LATENT: [latent, 0]};
    const replaced = node => /Loader|Empty|ImageToVideo/.test(node.type) && node !== latent;
    for (const old of graph.nodes.filter(replaced)) {
        for (const output of old.outputs)
            for (const link of (output.links ?? []).map(id => graph.getLink(id))) {
                const [source, slot] = sources[output.type] ?? [old.getInputNode(link.origin_slot), 0];
                if (output.type in sources) source.pos = [...old.pos];
                source.connect(slot, graph.getNodeById(link.target_id), link.target_slot);
            }
        graph.remove(old);
    }
    const values = {width: 128, height: 128, steps, switch_step: steps / 2};
    for (const node of graph.nodes)
        for (const widget of node.widgets ?? []) {
            if (widget.name in values) widget.value = values[widget.name];
            if (node.type == "CLIPTextEncode") widget.value = node.title == "Prompt" ? prompt : "";
        }
}"""


def open_with_a_miniature(app, template, steps=4):
    """Returns the nodes' ids by their type."""
    app.open_template(ROOT / "workflows" / f"CFG-MP {template}.json")
    app.page.evaluate(SWAP, ["two red circles and one blue cross", steps])
    return {node["class_type"]: key for key, node in app.prompt().items()}
