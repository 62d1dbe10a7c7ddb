"""Picking a seed in the browser, and getting it back from a saved picture."""

import json
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from support.api import example
from support.app import EMPTY, SEEDS
from support.templates import open_with_a_miniature

LARGEST = 2**64 - 1
COUNT_CALLS = """window.counting ??= app.api.addEventListener("cfg_mp.status", ({detail}) => {
    for (const run of detail.runs) calls[detail.node] = (calls[detail.node] ?? 0) + run.calls;
}) ?? true; calls = {}"""


def tiles(app):
    return app.page.locator(".cfg-mp-sheet section button:visible")


def seeds_shown(app, count):
    expect(tiles(app)).to_have_count(count)
    return [int(text) for text in tiles(app).locator("span").all_inner_texts()]


def pressed(app):
    return app.page.locator(".cfg-mp-sheet [aria-pressed=true]:visible span")


def picked(app, node):
    return app.prompt()[node]["inputs"]["picked"]


def pixels(file):
    return Image.open(file).tobytes()


def saved_pick(file, node):
    return json.loads(Image.open(file).info["prompt"])[node]["inputs"].get("picked")


@pytest.mark.views("newest-vue")
def test_a_new_user_scouts_eight_seeds_clicks_the_fifth_and_gets_it_back_from_its_png(laptop, tmp_path):
    app, ids = laptop, open_with_a_miniature(laptop, "Seed Scout", steps=6)
    scout, sampler, save = (ids[kind] for kind in ("CFGMPSeedScout", "SamplerCustom", "SaveImage"))
    # Off, so that it only counts the sampler's calls.
    model = {"model": ["load", 0], "iterations": 0}
    counter = app.build({"load": [ids["CFGMPMiniature"], [0, 670], {}], "count": ["CFGMPApply", [0, 3000], model]})
    app.page.evaluate(
        "([from, to]) => app.graph.getNodeById(from).connect(0, app.graph.getNodeById(to), 'model')",
        [counter["count"], sampler],
    )

    def run():
        """The picture, and the model calls by node."""
        app.page.evaluate(COUNT_CALLS)
        (file,) = app.server.images(app.run(), save)
        app.page.wait_for_function("id => id in calls", arg=counter["count"])
        return file, app.page.evaluate("calls")

    ranked, calls = run()
    seeds = seeds_shown(app, 8)
    assert sorted(seeds) == [*range(8)] and f"in {calls[scout]} model calls" in app.says(scout, "Tried 8 seeds")
    app.shoot("scout")

    tiles(app).nth(4).click()
    assert app.prompt()[scout]["inputs"]["seed"] > 8  # randomised since
    fifth, calls = run()
    app.says(scout, f"without scouting: {seeds[4]}.")
    assert calls == {counter["count"]: 12} and seeds_shown(app, 8) == seeds and f"seed_{seeds[4]}_" in fifth.name
    expect(pressed(app)).to_have_text([str(seeds[4])])
    app.shoot("scout-picked")
    typed = app.prompt()
    typed[sampler]["inputs"]["noise_seed"] = seeds[4]
    assert pixels(fifth) == pixels(app.server.images(app.server.finished(app.server.queue(typed)), save)[0])

    for file, seed in ((fifth, seeds[4]), (ranked, seeds[0])):
        app.open_file(shutil.copy(file, tmp_path))
        assert picked(app, scout) == str(seed) and "cfg_mp_picked" not in app.workflow()["extra"]
        again, calls = run()
        assert pixels(again) == pixels(file) and calls == {counter["count"]: 12}
    assert pixels(ranked) != pixels(fifth)


@pytest.mark.views("host-canvas", "host-vue", "newest-canvas")
def test_clicks_pick_several_seeds_and_the_sheet_stays_with_its_tab(app, graph):
    graph.add("first", "StringFormat", [0, 330], f_string=str(LARGEST - 2))  # no number widget can hold it
    graph.add("number", "ComfyNumberConvert", [0, 520], value=["first", 0])
    graph.sampler("scout", "CFGMPSeedScout", 420, seed=["number", 1], candidates=3)
    graph.add("scout output", graph.ids["scout output"], [950, 0])  # from under the sheet
    scout, tab = graph.ids["scout"], app.tab()
    app.run()
    seeds = [str(seed) for seed in seeds_shown(app, 3)]
    assert sorted(seeds) == [str(LARGEST - less) for less in (2, 1, 0)]
    for place in (2, 0, 1, 0):
        tiles(app).nth(place).click()
    assert app.run()["outputs"][graph.ids["scout output"]]["text"] == [seeds[2], seeds[1]]
    app.shoot("scout-several")

    app.open(EMPTY)
    expect(tiles(app)).to_have_count(0)
    app.switch_to(tab)
    expect(pressed(app)).to_have_text(seeds[1:])
    app.page.get_by_role("button", name="Clear pick").click()
    expect(pressed(app)).to_have_count(0)
    assert picked(app, scout) == ""
    app.command("Comfy.Undo")
    expect(pressed(app)).to_have_text(seeds[1:])


@pytest.mark.parametrize("front_end", [pytest.param("host", marks=pytest.mark.xdist_group("host"))], indirect=True)
def test_each_kept_picture_holds_its_own_seed_unless_the_pictures_are_regrouped(server):
    graph, first = example(steps=2), next(SEEDS)
    graph["scout"] = {"class_type": "CFGMPSeedScout", "inputs": graph["5"]["inputs"] | {"candidates": 2, "keep": 2}}
    graph["scout"]["inputs"]["seed"], graph["5"]["inputs"]["seed"] = first, ["scout", 0]
    graph["batch"] = {"class_type": "RebatchImages", "inputs": {"images": ["6", 0], "batch_size": 2}}
    graph["together"] = {"class_type": "SaveImage", "inputs": {"images": ["batch", 0], "filename_prefix": "both"}}
    entry = server.finished(server.queue(graph))
    seeds = [tile["seed"] for tile in entry["outputs"]["scout"]["cfg_mp_sheets"][0]["tiles"]]
    files = server.images(entry, "7")
    assert [saved_pick(file, "scout") for file in files] == seeds and "picked" not in entry["prompt"][2]["scout"][
        "inputs"
    ]
    assert {saved_pick(file, "scout") for file in server.images(entry, "together")} == {", ".join(seeds)}
    again = server.finished(server.queue(json.loads(Image.open(files[1]).info["prompt"])))
    assert [*map(pixels, server.images(again, "7"))] == [pixels(files[1])] != [pixels(files[0])]
    assert "cfg_mp_sheets" not in again["outputs"]["scout"]
