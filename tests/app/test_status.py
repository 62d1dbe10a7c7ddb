"""What a node says in the browser is true of the latest run of its own tab."""

import pytest

from support.app import SEEDS
from support.toy_graph import ENDLESS

# Which text a node gets does not depend on the renderer.
pytestmark = pytest.mark.views("host-vue", "newest-canvas")


def test_a_report_does_not_outlive_an_error_a_cancel_or_a_bypass(app, graph):
    graph.sampler("ours", "CFGMPSampler", 400)
    saved = "app.graph.serialize().nodes.map(node => node.widgets_values).slice(0, 3)"
    before = app.prompt()[graph.ids["ours"]], app.page.evaluate(saved)
    app.run()
    report = graph.says("ours", "8 model calls")
    assert "acted as" in report
    assert (app.prompt()[graph.ids["ours"]], app.page.evaluate(saved)) == before

    graph.set("ours", start_percent=0.9)
    app.run()
    assert graph.says("ours", "Put start_percent below end_percent").startswith("Failed: ")
    app.expect_statuses(1)
    app.shoot("error")

    graph.set("ours", start_percent=0, **ENDLESS)
    prompt = app.start()
    app.expect_statuses(0)
    app.cancel(prompt)
    assert graph.says("ours", "Cancelled") == "Cancelled."

    graph.set("ours", steps=4, mode="fast", iterations=before[0]["inputs"]["iterations"])
    app.run()
    assert graph.says("ours", "8 model calls") == report

    graph.select("ours")
    app.command("Comfy.Canvas.ToggleSelectedNodes.Bypass")
    app.run()
    app.expect_statuses(0)
    app.command("Comfy.Canvas.ToggleSelectedNodes.Bypass")
    app.run()
    graph.says("ours", "8 model calls")

    app.page.evaluate("id => app.graph.getNodeById(id).disconnectInput(0)", graph.ids["ours"])
    with app.page.expect_response("**/api/prompt") as response:
        app.page.get_by_test_id("queue-button").click()
    assert response.value.status == 400
    app.expect_statuses(0)


def test_a_report_stays_with_the_tab_that_queued_it(app, graph):
    """The second tab is a copy of the first, down to the ids of the workflow and its nodes."""
    graph.sampler("ours", "CFGMPSampler", 400, **ENDLESS)
    first, workflow = app.tab(), app.workflow()
    endless = app.start()
    app.open(workflow)
    second = app.tab()
    app.cancel(endless)
    app.expect_statuses(0)
    app.switch_to(first)
    graph.says("ours", "Cancelled.")

    endless = app.server.queue(app.prompt())  # from another client, so that both tabs' prompts have to wait
    for tab, steps in ((first, 3), (second, 5)):
        app.switch_to(tab)
        graph.set("ours", steps=steps, mode="fast")
        with app.page.expect_response("**/api/jobs?status=pending,in_progress"):
            last = app.queue()
    app.server.request("/interrupt", {"prompt_id": endless})
    app.server.finished(last)
    for tab, steps in ((second, 5), (first, 3), (second, 5)):
        app.switch_to(tab)
        graph.says("ours", f"{2 * steps} model calls")
        app.expect_statuses(1)

    app.switch_to(first)
    graph.set("ours", steps=5)
    assert graph.was_cached("ours", app.run())
    graph.says("ours", "10 model calls")


def test_a_cached_result_gets_the_report_of_the_run_that_made_it(app, graph):
    seed = next(SEEDS)
    graph.sampler("left", "CFGMPSampler", 400, seed=seed, steps=3)
    graph.sampler("right", "CFGMPSampler", 900, seed=seed, steps=5)
    app.run()
    reports = graph.says("left", "6 model calls"), graph.says("right", "10 model calls")
    graph.set("left", steps=5)
    graph.set("right", steps=3)
    entry = app.run()
    assert graph.was_cached("left", entry) and graph.was_cached("right", entry)
    assert (graph.says("right", "6 model calls"), graph.says("left", "10 model calls")) == reports


def test_apply_reports_each_pass_and_sums_tiles_also_in_a_subgraph(app, graph):
    graph.add("apply", "CFGMPApply", [350, 0], model=["toy", 0])
    graph.set("size", batch_size=3)
    graph.sampler("main", "KSampler", 750, model=["apply", 0])
    graph.add("tiles", "RebatchLatents", [750, 620], latents=["main", 0], batch_size=1)
    graph.sampler("detail", "KSampler", 1150, model=["apply", 0], latent_image=["tiles", 0], denoise=0.3)
    app.page.evaluate("id => app.graph.getNodeById(id).title = '<b>Detail</b>'", graph.ids["detail"])
    app.run()
    main, detail = graph.says("apply", "24 model calls").split("\n\n")
    assert main.startswith(f"KSampler #{graph.ids['main']}\n") and "acted as" in main and "8 model calls" in main
    assert detail.startswith(f"<b>Detail</b> #{graph.ids['detail']}\n") and "acted as" not in detail
    app.shoot("passes")

    graph.set("detail", steps=10000)
    app.cancel(app.start())
    assert graph.says("apply", "8 model calls") == main

    graph.set("detail", steps=4)
    graph.select("apply")
    app.command("Comfy.Graph.ConvertToSubgraph")
    app.run()
    app.page.evaluate("app.canvas.setGraph(app.graph.nodes.find(node => node.subgraph).subgraph)")
    inner = app.page.evaluate("app.canvas.graph.nodes[0].id")
    assert app.says(inner, "24 model calls") == f"{main}\n\n{detail}"
    widgets = "app.canvas.graph.nodes[0].widgets"
    app.page.evaluate(f"{widgets}.find(widget => widget.name == 'end_percent').value = 1")  # the remedy
    app.run()
    assert app.says(inner, "24 model calls").count("acted as") == 2
    app.shoot("subgraph")


def test_only_the_node_that_acted_claims_the_run(app, graph):
    graph.add("apply", "CFGMPApply", [350, 0], model=["toy", 0])
    graph.add("twin", "CFGMPApply", [350, 450], model=["toy", 0])
    graph.add("euler", "KSamplerSelect", [0, 400], sampler_name="euler")
    graph.add("custom", "CFGMPSamplerCustom", [750, 0], sampler=["euler", 0])
    graph.add("sigmas", "BasicScheduler", [0, 560], model=["toy", 0], steps=4)
    wires = {"positive": ["toy", 1], "negative": ["toy", 2], "latent_image": ["size", 0], "sigmas": ["sigmas", 0]}
    values = {"noise_seed": next(SEEDS), "control_after_generate": "fixed", "cfg": 1.1}
    graph.add("sample", "SamplerCustom", [1150, 0], model=["apply", 0], sampler=["euler", 0], **wires, **values)
    graph.show("sample", 1150)
    app.run()
    graph.says("apply", "8 model calls")
    app.expect_statuses(1)

    graph.set("sample", model=["twin", 0], noise_seed=next(SEEDS))  # the same inputs as a node in the cache
    app.run()
    graph.says("twin", "8 model calls")
    app.expect_statuses(1)

    graph.set("sample", sampler=["custom", 0])
    app.run()
    graph.says("custom", "8 model calls")
    assert "calls" not in graph.says("twin", "Not used")
    app.shoot("replaced")

    graph.set("custom", unconditional="zero guidance")
    assert app.run()["status"]["status_str"] == "error"
    app.expect_statuses(0)


def test_the_report_of_an_unsaved_run_goes_with_its_tab(app, graph):
    graph.sampler("ours", "CFGMPSampler", 400)
    name = app.save(f"saved {next(SEEDS)}")
    graph.set("ours", cfg=8)
    app.run()
    graph.says("ours", "model calls")
    app.close_without_saving()
    app.reopen(name)
    assert app.prompt()[graph.ids["ours"]]["inputs"]["cfg"] == 1.1
    app.expect_statuses(0)


def test_a_new_node_does_not_inherit_the_report_of_one_that_was_undone(app, graph):
    graph.sampler("sampler", "KSampler", 800)
    app.checkpoint()
    graph.add("apply", "CFGMPApply", [350, 0], model=["toy", 0])
    graph.set("sampler", model=["apply", 0])
    app.checkpoint()
    app.run()
    graph.says("apply", "model calls")
    app.page.evaluate(  # back to before the node, also where its growth in the run has become a step of its own
        """id => {
            const history = app.extensionManager.workflow.activeWorkflow.changeTracker;
            history.undoQueue = history.undoQueue.filter(state => !state.nodes.some(node => node.id == id));
            return history.undo();
        }""",
        graph.ids["apply"],
    )
    app.page.wait_for_function("id => !app.graph.getNodeById(id)", arg=graph.ids["apply"])
    new = app.build({"new": ["CFGMPApply", [350, 0], {}]})["new"]
    if app.view.startswith("host"):
        assert new == graph.ids["apply"]
    app.checkpoint()
    first = app.tab()
    app.command("Comfy.NewBlankWorkflow")
    app.switch_to(first)
    assert app.prompt()[new]["class_type"] == "CFGMPApply"
    app.expect_statuses(0)


def test_a_page_that_is_reloaded_during_a_run_gets_the_reports(app, graph):
    graph.add("apply", "CFGMPApply", [350, 0], model=["toy", 0])
    graph.sampler("stock", "KSampler", 750, model=["apply", 0])
    graph.add("gate", "CFGMPGate", [750, 620], latent=["size", 0], file=(gate := f"gate-{next(SEEDS)}"))
    graph.sampler("early", "CFGMPSampler", 1150, steps=3)
    graph.set("gate", latent=["early", 0])
    graph.set("stock", latent_image=["gate", 0])
    app.save(gate)
    prompt = app.queue()
    graph.says("early", "model calls")
    app.load()
    app.page.wait_for_function("id => app.graph.getNodeById(id)", arg=graph.ids["apply"])
    (app.server.folder / gate).touch()
    app.server.finished(prompt)
    graph.says("apply", "8 model calls")
    graph.says("early", "6 model calls")
