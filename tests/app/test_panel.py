"""A node with a status keeps a sensible size, and draws nothing outside itself."""

import pytest
from playwright.sync_api import expect

from support.toy_graph import ENDLESS

PANEL, PREVIEW = 120, 240  # the most that a few lines of text add to a node's height, and a live preview


def test_runs_add_only_the_text_and_the_preview_to_a_nodes_height(app, graph):
    graph.add("apply", "CFGMPApply", [350, 0], model=["toy", 0])
    graph.sampler("stock", "KSampler", 750, model=["apply", 0])
    graph.sampler("ours", "CFGMPSampler", 1150, **graph.miniature())
    app.page.evaluate("app.canvas.draw(true, true)")
    before = {name: app.height(graph.ids[name]) for name in ("apply", "ours")}
    for steps in (3, 4):
        for name in ("stock", "ours"):
            graph.set(name, steps=steps)
        app.run()
        for name in before:
            graph.says(name, f"{2 * steps} model calls")
    app.shoot("heights")
    saved = {str(node["id"]): node["size"][1] for node in app.workflow()["nodes"]}
    for name, room in (("apply", PANEL), ("ours", PANEL + PREVIEW)):
        assert max(app.height(graph.ids[name]), saved[graph.ids[name]]) <= before[name] + room


def test_a_node_that_was_saved_stretched_stays_as_it_is_shrunk(app, graph):
    graph.sampler("ours", "CFGMPSampler", 400)
    node, workflow = graph.ids["ours"], app.workflow()
    next(each for each in workflow["nodes"] if str(each["id"]) == node)["size"] = [400, 6000]
    app.open(workflow)
    app.page.wait_for_function("id => app.graph.getNodeById(id).size[1] > 5000", arg=node)
    app.page.evaluate("id => app.graph.getNodeById(id).setSize([400, 800])", node)
    for steps in (3, 4):
        graph.set("ours", steps=steps)
        app.run()
        graph.says("ours", f"{2 * steps} model calls")
    assert app.height(node) <= 830  # with its title, under Nodes 2.0


def into_a_subgraph(app, graph, name):
    """Returns the subgraph's node."""
    graph.select(name)
    app.command("Comfy.Graph.ConvertToSubgraph")
    return app.page.evaluate("String(app.graph.nodes.find(node => node.subgraph).id)")


def test_a_sampler_in_a_subgraph_has_its_text_inside_and_none_outside(app, graph):
    graph.sampler("ours", "CFGMPSampler", 400)
    outer = into_a_subgraph(app, graph, "ours")
    inner = "app.rootGraph.getNodeById(id).subgraph.nodes[0]"
    for _ in range(2):  # the second is cached, so that nothing else redraws the canvas
        app.run()
        app.page.wait_for_function(f"id => {inner}.widgets.some(widget => widget.element)", arg=outer)
    app.expect_statuses(0)
    app.shoot("subgraph-outside")
    app.page.evaluate(f"id => app.canvas.setGraph({inner}.graph)", outer)
    app.says(app.page.evaluate(f"id => {inner}.id", outer), "8 model calls")


@pytest.mark.views("host-vue", "newest-vue")
def test_a_subgraph_shows_its_samplers_live_preview(app, graph):
    graph.sampler("ours", "CFGMPSampler", 400, **graph.miniature(), **ENDLESS)
    outer = into_a_subgraph(app, graph, "ours")
    prompt = app.start()
    expect(app.page.locator(f'[data-node-id="{outer}"] img[src^="blob:"]').first).to_be_visible(timeout=20_000)
    app.shoot("subgraph-preview")
    app.cancel(prompt)
