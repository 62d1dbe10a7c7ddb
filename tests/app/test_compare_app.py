"""The Compare templates as a new user runs them, with a miniature in place of the downloads."""

import json

import pytest
from PIL import Image

from support.app import SEEDS
from testbed import ROOT

SWAP = """([prompt, steps]) => {
    const graph = app.graph, loader = graph.add(LiteGraph.createNode("CFGMPMiniature"));
    const latent = graph.add(LiteGraph.createNode("EmptySD3LatentImage"));
    const sources = {MODEL: [loader, 0], CLIP: [loader, 1], VAE: [loader, 2], LATENT: [latent, 0]};
    const replaced = node => /Loader|Empty/.test(node.type) && node !== latent;
    for (const old of graph.nodes.filter(replaced)) {
        for (const output of old.outputs)
            for (const link of (output.links ?? []).map(id => graph.getLink(id))) {
                const [source, slot] = sources[output.type];
                source.pos = [...old.pos];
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
SHOWN = """id => {
    const node = app.graph.getNodeById(id), drawn = document.querySelector(`[data-node-id="${id}"]`);
    const images = drawn ? [...drawn.querySelectorAll("img")] : node.imgs;
    return images?.some(image => image.naturalWidth > 0);
}"""


def open_with_a_miniature(app, template, steps=4):
    """Returns a function that gives the ids of the nodes of a type."""
    app.open(json.loads((ROOT / "workflows" / f"CFG-MP {template}.json").read_text()))
    app.page.evaluate(SWAP, ["two red circles and one blue cross", steps])
    prompt = app.prompt()
    return lambda kind: [key for key, node in prompt.items() if node["class_type"] == kind]


def set_inputs(app, node, **inputs):
    position = app.page.evaluate("id => [...app.graph.getNodeById(id).pos]", node)
    app.build({"node": [node, position, inputs]})


@pytest.mark.views("host-vue", "newest-canvas")
def test_the_compare_template_gives_a_sheet_and_a_plot_for_each_cfg(app):
    ids = open_with_a_miniature(app, "Compare")
    (node,) = ids("CFGMPCompare")
    set_inputs(app, node, seed=next(SEEDS), seeds=1)
    entry = app.run()
    sheets, plots = (app.server.images(entry, save) for save in ids("SaveImage"))
    assert len(sheets) == len(plots) == 2 and len(app.server.images(entry, node)) == 4
    assert Image.open(sheets[0]).width // 256 == 5
    assert "cfg 2" in app.says(node, "cfg 4")
    app.page.wait_for_function(SHOWN, arg=node)
    app.shoot("compare")


@pytest.mark.views("host-canvas")
@pytest.mark.parametrize("template", ["Compare Wan 2.2", "Compare Flux.2 Klein"])
def test_the_templates_for_custom_sampling_run(app, template):
    ids = open_with_a_miniature(app, template)
    (node,) = ids("CFGMPCompareCustom")
    set_inputs(app, node, seed=next(SEEDS), seeds=1, cfg_values="1.5")
    assert len(app.server.images(app.run(), node)) == 2
    app.says(node, "acted as")
