"""The Compare templates as a new user runs them, with a miniature in place of the downloads."""

import pytest
from PIL import Image

from support.app import SEEDS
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
ZOOM = """id => {
    const node = app.graph.getNodeById(id), drawn = document.querySelector(`[data-node-id="${id}"]`);
    const image = drawn ? drawn.querySelector("img") : node.imgs?.[0], {scale} = app.canvas.ds;
    const room = node.widgets.find(widget => widget.name == "$$canvas-image-preview")?.computedHeight;
    const [width, height] = drawn ? [image?.offsetWidth, image?.offsetHeight] : [node.size[0], room];
    return image?.naturalWidth && scale * Math.min(width / image.naturalWidth, height / image.naturalHeight);
}"""
CAPTION = 28  # pixels, under a picture of 256


def open_with_a_miniature(app, template, **inputs):
    """Returns the ids of the Compare node and of the node that saves its sheet."""
    app.open_template(ROOT / "workflows" / f"CFG-MP {template}.json")
    app.page.evaluate(SWAP, ["two red circles and one blue cross", 4])
    ids = {node["class_type"].removesuffix("Custom"): key for key, node in app.prompt().items()}
    position = app.page.evaluate("id => [...app.graph.getNodeById(id).pos]", ids["CFGMPCompare"])
    app.build({"node": [ids["CFGMPCompare"], position, {"seed": next(SEEDS)} | inputs]})
    return ids["CFGMPCompare"], ids["SaveImage"]


def wait_until_legible(app, node):
    """The captions of the sheet on that node are 9 pixels or more on the screen."""
    app.page.wait_for_function(f"id => ({ZOOM})(id) * {CAPTION} >= 9", arg=node, timeout=10_000)


@pytest.mark.views("newest-vue", "newest-canvas")
def test_the_compare_template_gives_one_legible_sheet_of_all_cfg_values(laptop):
    node, save = open_with_a_miniature(laptop, "Compare")
    (sheet,) = laptop.server.images(laptop.run(), save)
    width, height = Image.open(sheet).size
    assert width // 256 == 5 and height > 4 * 256
    laptop.shoot("compare")
    assert "cfg 2" in laptop.says(node, "cfg 4")
    wait_until_legible(laptop, save)


@pytest.mark.views("host-canvas")
def test_the_template_for_two_stages_runs(laptop):
    node, save = open_with_a_miniature(laptop, "Compare Wan 2.2", cfg_values="1.5, 2")
    assert len(laptop.server.images(laptop.run(), save)) == 1
    laptop.shoot("compare-wan")
    laptop.says(node, "acted as")
    wait_until_legible(laptop, save)


@pytest.mark.views("host-canvas", "newest-vue")
def test_a_new_node_shows_its_sheet_legibly_by_itself(app, graph):
    wires = graph.miniature() | {"vae": ["load", 2], "latent_image": ["size", 0]}
    graph.add("compare", "CFGMPCompare", [500, -700], **wires, seed=next(SEEDS), steps=2, cfg_values="2, 4")
    app.page.evaluate("app.canvas.ds.scale = 1")
    assert len(app.server.images(app.run(), graph.ids["compare"])) == 1
    app.shoot("compare-alone")
    wait_until_legible(app, graph.ids["compare"])
