import json
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.api import example
from support.app import EMPTY, SEEDS

SEARCHES = {
    "CFGMPSamplerAdvanced": ("cfgmp", "CFG-MP Sampler (Advanced)"),
    "CFGMPApply": ("apply cfg", "Apply CFG-MP"),
    "CFGMPSamplerCustom": ("manifold", "CFG-MP Sampler (Custom)"),
    "CFGMPCompare": ("prediction gap", "CFG-MP Compare"),
    "CFGMPSampler": ("CFG-MP", "CFG-MP Sampler"),
}


def around(app, node, **inputs):
    """A miniature's graph around a sampling node, given by id or type."""
    wires = {"model": ["load", 0], "positive": ["prompt", 0], "negative": ["empty", 0], "latent_image": ["size", 0]}
    return app.build(
        {
            "load": ["CFGMPMiniature", [0, 40], {}],
            "size": ["EmptySD3LatentImage", [0, 260], {"width": 128, "height": 128}],
            "prompt": [
                "CLIPTextEncode",
                [330, 40],
                {"clip": ["load", 1], "text": "two red circles and one blue cross"},
            ],
            "empty": ["CLIPTextEncode", [330, 310], {"clip": ["load", 1], "text": ""}],
            "sampler": [node, [790, 40], wires | {"control_after_generate": "fixed", "cfg": 2} | inputs],
            "decode": ["VAEDecode", [1290, 40], {"samples": ["sampler", 0], "vae": ["load", 2]}],
            "save": ["SaveImage", [1290, 200], {"images": ["decode", 0]}],
        }
    )


@pytest.mark.views("host-canvas", "newest-vue")
def test_nodes_are_found_added_wired_and_queued(app):
    for kind, search in SEARCHES.items():
        app.open(EMPTY)
        node, found = app.add_by_search(*search)
        assert found == kind
    app.page.evaluate("window.previews = 0; app.api.addEventListener('b_preview', () => previews++)")
    ids = around(app, node, seed=next(SEEDS))
    (file,) = app.server.images(app.run(), ids["save"])
    assert "acted as" in app.says(ids["sampler"], "40 model calls")
    assert app.page.evaluate("previews") >= 20 and Image.open(file).size == (64, 64)
    app.shoot("sampler")


@pytest.mark.views("host-canvas", "newest-vue")
def test_the_help_page_appears(app):
    node = app.build({"node": ["CFGMPSampler", [300, 100], {}]})["node"]
    app.page.evaluate("id => app.canvas.selectItems([app.graph.getNodeById(id)])", node)
    app.page.get_by_role("button", name="Node Info").click()
    expect(app.page.get_by_text("Put it where KSampler stood").first).to_be_visible(timeout=30_000)
    app.shoot("help")
    app.page.evaluate("app.extensionManager.setting.set('Comfy.RightSidePanel.IsOpen', false)")


@pytest.mark.views("host-canvas", "newest-vue")
def test_a_saved_workflow_reopens_with_its_values_and_gives_its_image(app, tmp_path):
    ids = around(app, "CFGMPSampler", steps=5, iterations=2, operator="H then G", end_percent=0.8, anderson=False)
    prompt = app.prompt()
    (tmp_path / "saved.json").write_text(json.dumps(app.workflow()))
    (first,) = app.server.images(app.run(), ids["save"])
    for file in (tmp_path / "saved.json", shutil.copy(first, tmp_path / "saved.png")):
        app.server.request("/free", {"free_memory": True})
        app.server.finished(app.server.queue(example(steps=1)))  # the cache is empty after this at the latest
        app.open_file(file)
        assert app.prompt() == prompt
        entry = app.run()
        assert ids["sampler"] not in dict(entry["status"]["messages"])["execution_cached"]["nodes"]
        assert np.array_equal(Image.open(app.server.images(entry, ids["save"])[0]), Image.open(first))
