"""The templates, and the workflows of earlier releases."""

import json
from itertools import combinations
from unittest.mock import ANY

import pytest

from testbed import ROOT

TEMPLATES = sorted((ROOT / "workflows").glob("*.json"))
RELEASES = sorted((ROOT / "tests" / "fixtures" / "workflows").iterdir())
BOXES = """() => app.graph.nodes.map(node => {
    const {scale, offset} = app.canvas.ds, canvas = app.canvas.canvas.getBoundingClientRect();
    const [x, y, width, height] = [...node.boundingRect].map((value, at) => (value + (offset[at] ?? 0)) * scale);
    const box = document.querySelector(`[data-node-id="${node.id}"]`)?.getBoundingClientRect()
        ?? new DOMRect(canvas.x + x, canvas.y + y, width, height);
    return {title: node.title, ...box.toJSON()};
})"""


def assert_whole_and_valid(app, file):
    prompt = app.prompt()
    for node in (node for node in json.loads(file.read_text())["nodes"] if node["type"] != "MarkdownNote"):
        assert prompt[str(node["id"])]["class_type"] == node["type"], file
        if node["type"].startswith("CFGMP"):
            saved = [value for value in node["widgets_values"] if value not in ("fixed", "randomize")]
            linked = {each["name"]: ANY for each in node["inputs"] if "widget" in each and each["link"]}
            inputs = prompt[str(node["id"])]["inputs"] | linked
            loaded = [value for value in inputs.values() if not isinstance(value, list)]
            assert loaded[: len(saved)] == saved, file
    answer = app.server.request("/prompt", {"prompt": prompt})
    assert answer["node_errors"] == {}, file
    app.server.finished(answer["prompt_id"])


@pytest.mark.views("host-canvas", "newest-vue")
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_released_workflows_open_whole_and_validate(app, release):
    later = [*TEMPLATES, *(file for folder in RELEASES if folder > release for file in folder.glob("*.json"))]
    opened_elsewhere, files = {file.read_bytes() for file in later}, sorted(release.glob("*.json"))
    assert files
    for file in files:
        if file.read_bytes() not in opened_elsewhere:
            app.open(json.loads(file.read_text()))
            assert_whole_and_valid(app, file)


@pytest.mark.views("host-canvas", "newest-vue")
def test_templates_open_whole_and_readable_on_a_laptop(laptop):
    for file in TEMPLATES:
        laptop.open_template(file)
        assert_whole_and_valid(laptop, file)
        assert laptop.page.evaluate("app.canvas.ds.scale") >= 0.65, file  # below 8/14, no text is drawn
        laptop.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        boxes = laptop.page.evaluate(BOXES)
        for box in boxes:
            assert box["left"] >= 60 and box["right"] <= 1536 and box["top"] >= 90 and box["bottom"] <= 864, (file, box)
        for a, b in combinations(boxes, 2):
            apart = max(a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"], b["top"] - a["bottom"])
            assert apart >= 0, (file, a["title"], b["title"])
        laptop.shoot(file.stem)
