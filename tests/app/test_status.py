"""What a node says in the browser is true of the latest run of its own tab, and can be read whole."""

import itertools
import json

import pytest

from support.app import EMPTY

SEEDS = itertools.count(1000)  # so that no test finds another's result in the cache
ENDLESS = {"steps": 10000, "mode": "exact", "iterations": 32}


class Graph:
    """A new tab with the toy model. Nodes go by name."""

    def __init__(self, app):
        self.app, self.ids, self.places = app, {}, {}
        app.open(EMPTY)
        self.add("toy", "CFGMPToy", [0, 0])
        self.add("size", "EmptySD3LatentImage", [0, 160], width=64, height=64)

    def add(self, name, kind, place, **inputs):
        known = {each: [self.ids[each], self.places[each], {}] for each in self.ids}
        self.ids, self.places[name] = self.app.build(known | {name: [kind, place, inputs]}), place

    def set(self, name, **inputs):
        self.add(name, self.ids[name], self.places[name], **inputs)

    def sampler(self, name, kind, x, **inputs):
        wires = {"model": ["toy", 0], "positive": ["toy", 1], "negative": ["toy", 2], "latent_image": ["size", 0]}
        values = {"seed": next(SEEDS), "control_after_generate": "fixed", "steps": 4, "cfg": 1.1, "scheduler": "simple"}
        self.add(name, kind, [x, 0], **wires | values | inputs)
        self.show(name, x)

    def show(self, name, x):
        self.add(f"{name} output", "PreviewAny", [x, 800], source=[name, 0])

    def says(self, name, words):
        return self.app.says(self.ids[name], words)

    def select(self, *names):
        ids = [self.ids[name] for name in names]
        self.app.page.evaluate("ids => app.canvas.selectItems(ids.map(id => app.graph.getNodeById(id)))", ids)

    def was_cached(self, name, entry):
        return self.ids[name] in dict(entry["status"]["messages"])["execution_cached"]["nodes"]


@pytest.fixture
def graph(app):
    """No script may fail meanwhile, and no run or tab is left over."""
    errors = []

    def note(error):
        errors.append(error.stack)

    app.page.on("pageerror", note)
    yield Graph(app)
    app.page.remove_listener("pageerror", note)
    app.server.request("/queue", {"clear": True})
    app.server.request("/interrupt", {})
    app.page.evaluate(
        """async () => {
            const tabs = app.extensionManager.workflow;
            for (const tab of tabs.openWorkflows.filter(tab => !tabs.isActive(tab))) await tabs.closeWorkflow(tab);
        }"""
    )
    assert errors == []


def start(app):
    """Queue the graph, and wait for its first step."""
    app.page.evaluate("window.moved = false; app.api.addEventListener('progress', () => moved = true, {once: true})")
    prompt = app.queue()
    app.page.wait_for_function("moved")
    return prompt


def cancel(app, prompt):
    app.page.get_by_role("button", name="Cancel current run").click()
    assert app.server.finished(prompt)["status"]["messages"][-1][0] == "execution_interrupted"


def test_a_report_does_not_outlive_an_error_a_cancel_or_a_bypass(app, graph):
    graph.sampler("ours", "CFGMPSampler", 400)
    saved = "app.graph.serialize().nodes.map(node => node.widgets_values).slice(0, 3)"
    before = app.prompt()[graph.ids["ours"]], app.page.evaluate(saved)
    app.run()
    report = graph.says("ours", "of 4 steps in 8 model calls.")
    assert report.startswith("cfg 1.1 acted as") and len(report.splitlines()) == 2
    assert (app.prompt()[graph.ids["ours"]], app.page.evaluate(saved)) == before

    graph.set("ours", start_percent=0.9)
    app.run()
    assert graph.says("ours", "Put start_percent below end_percent").startswith("Failed: the range")
    app.expect_statuses(1)
    app.shoot("error")

    graph.set("ours", start_percent=0, **ENDLESS)
    prompt = start(app)
    app.expect_statuses(0)
    cancel(app, prompt)
    assert graph.says("ours", "Cancelled") == "Cancelled."

    graph.set("ours", steps=4, mode="fast", iterations=before[0]["inputs"]["iterations"])
    app.run()
    assert graph.says("ours", "of 4 steps") == report

    graph.select("ours")
    app.command("Comfy.Canvas.ToggleSelectedNodes.Bypass")
    app.run()
    app.expect_statuses(0)
    app.command("Comfy.Canvas.ToggleSelectedNodes.Bypass")
    app.run()
    graph.says("ours", "of 4 steps")

    app.page.evaluate("id => app.graph.getNodeById(id).disconnectInput(0)", graph.ids["ours"])
    with app.page.expect_response("**/api/prompt") as response:
        app.page.get_by_test_id("queue-button").click()
    assert response.value.status == 400
    app.expect_statuses(0)


def test_a_report_stays_with_the_tab_that_queued_it(app, graph):
    """The second tab is a copy of the first, down to the ids of the workflow and its nodes."""
    graph.sampler("ours", "CFGMPSampler", 400, **ENDLESS)
    first, workflow = app.tab(), json.loads(app.page.evaluate("JSON.stringify(app.graph.serialize())"))
    endless = start(app)
    app.open(workflow)
    second = app.tab()
    cancel(app, endless)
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
        graph.says("ours", f"of {steps} steps")
        app.expect_statuses(1)

    app.switch_to(first)
    graph.set("ours", steps=5)
    assert graph.was_cached("ours", app.run())
    graph.says("ours", "of 5 steps")


def test_a_cached_result_gets_the_report_of_the_run_that_made_it(app, graph):
    seed = next(SEEDS)
    graph.sampler("left", "CFGMPSampler", 400, seed=seed, steps=3)
    graph.sampler("right", "CFGMPSampler", 900, seed=seed, steps=5)
    app.run()
    reports = graph.says("left", "of 3 steps"), graph.says("right", "of 5 steps")
    graph.set("left", steps=5)
    graph.set("right", steps=3)
    entry = app.run()
    assert graph.was_cached("left", entry) and graph.was_cached("right", entry)
    assert (graph.says("right", "of 3 steps"), graph.says("left", "of 5 steps")) == reports


def test_apply_reports_each_pass_and_sums_tiles_also_in_a_subgraph(app, graph):
    graph.add("apply", "CFGMPApply", [350, 0], model=["toy", 0])
    graph.set("size", batch_size=3)
    graph.sampler("main", "KSampler", 750, model=["apply", 0])
    graph.add("tiles", "RebatchLatents", [750, 620], latents=["main", 0], batch_size=1)
    graph.sampler("detail", "KSampler", 1150, model=["apply", 0], latent_image=["tiles", 0], denoise=0.3)
    app.page.evaluate("id => app.graph.getNodeById(id).title = '<b>Detail</b>'", graph.ids["detail"])
    app.run()
    main, detail = graph.says("apply", "24 model calls over 3 runs.").split("\n\n")
    assert main.startswith(f"KSampler #{graph.ids['main']}\ncfg 1.1 acted as") and main.endswith("8 model calls.")
    assert detail.startswith(f"<b>Detail</b> #{graph.ids['detail']}\nNot projected") and "set them to 0 and 1" in detail
    app.shoot("passes")

    graph.set("detail", steps=10000)
    cancel(app, start(app))
    assert graph.says("apply", "Cancelled.") == f"{main}\n\n<b>Detail</b> #{graph.ids['detail']}\nCancelled."

    graph.set("detail", steps=4)
    graph.select("apply")
    app.command("Comfy.Graph.ConvertToSubgraph")
    app.run()
    app.page.evaluate("app.canvas.setGraph(app.graph.nodes.find(node => node.subgraph).subgraph)")
    inner = app.page.evaluate("app.canvas.graph.nodes[0].id")
    assert app.says(inner, "over 3 runs") == f"{main}\n\n{detail}"
    widgets = "app.canvas.graph.nodes[0].widgets"
    app.page.evaluate(f"{widgets}.find(widget => widget.name == 'end_percent').value = 1")  # the remedy
    app.run()
    assert "Not projected" not in app.says(inner, "of 12 steps in 24 model calls over 3 runs.")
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
    graph.says("apply", "of 4 steps")
    app.expect_statuses(1)

    graph.set("sample", model=["twin", 0], noise_seed=next(SEEDS))  # the same inputs as a node in the cache
    app.run()
    graph.says("twin", "of 4 steps")
    app.expect_statuses(1)

    graph.set("sample", sampler=["custom", 0])
    app.run()
    graph.says("custom", "of 4 steps in 8 model calls.")
    assert "calls" not in graph.says("twin", "Not used")
    app.shoot("replaced")

    graph.set("custom", unconditional="zero guidance")
    app.run()
    assert graph.says("custom", "Choose 'auto'").startswith(f"SamplerCustom #{graph.ids['sample']}\nFailed: ")
