"""The Compare templates as a new user runs them, with a miniature in place of the downloads."""

import pytest
from PIL import Image

from support.app import SEEDS
from support.templates import open_with_a_miniature

ZOOM = """id => {
    const node = app.graph.getNodeById(id), drawn = document.querySelector(`[data-node-id="${id}"]`);
    const image = drawn ? drawn.querySelector("img") : node.imgs?.[0], {scale} = app.canvas.ds;
    const room = node.widgets.find(widget => widget.name == "$$canvas-image-preview")?.computedHeight;
    const [width, height] = drawn ? [image?.offsetWidth, image?.offsetHeight] : [node.size[0], room];
    return image?.naturalWidth && scale * Math.min(width / image.naturalWidth, height / image.naturalHeight);
}"""
CAPTION = 30  # pixels, under a picture of 256


def open_compare(app, template, **inputs):
    """Returns the ids of the Compare node and of the node that saves its sheet."""
    ids = {kind.removesuffix("Custom"): key for kind, key in open_with_a_miniature(app, template).items()}
    position = app.page.evaluate("id => [...app.graph.getNodeById(id).pos]", ids["CFGMPCompare"])
    app.build({"node": [ids["CFGMPCompare"], position, {"seed": next(SEEDS)} | inputs]})
    return ids["CFGMPCompare"], ids["SaveImage"]


def wait_until_legible(app, node):
    """The captions of the sheet on that node are 9 pixels or more on the screen."""
    app.page.wait_for_function(f"id => ({ZOOM})(id) * {CAPTION} >= 9", arg=node)


@pytest.mark.views("newest-vue", "newest-canvas")
def test_the_compare_template_gives_one_legible_sheet_of_all_cfg_values(laptop):
    node, save = open_compare(laptop, "Compare")
    (sheet,) = laptop.server.images(laptop.run(), save)
    width, height = Image.open(sheet).size
    assert width // 256 == 5 and height > 4 * 256
    laptop.shoot("compare")
    assert "cfg 2" in laptop.says(node, "cfg 4")
    wait_until_legible(laptop, save)


@pytest.mark.views("host-canvas")
def test_the_template_for_two_stages_runs(laptop):
    node, save = open_compare(laptop, "Compare Wan 2.2", cfg_values="1.5, 2")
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
