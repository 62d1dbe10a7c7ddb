"""Install the pack as users do, and drive ComfyUI's front end."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from testbed import ROOT

SEEDS = itertools.count(1000, 100)  # so that no test finds another's result in the cache
SETTINGS = {
    "Comfy.TutorialCompleted": True,
    "Comfy.Minimap.Visible": False,
    "Comfy.NodeSearchBoxImpl.FollowCursor": False,
    "Comfy.Graph.CanvasInfo": False,
    "LiteGraph.Canvas.MaximumFps": 10,  # drawing without a GPU is most of what these tests cost
}
EXTENSION_FAILED = "Error calling extension 'CFGMP"
EMPTY = {"nodes": [], "links": [], "version": 0.4, "extra": {"ds": {"scale": 0.8, "offset": [120, 150]}}}
INSIDE_ITS_NODE = """id => {
    const node = app.canvas.graph.getNodeById(id), {scale, offset} = app.canvas.ds;
    const box = node.widgets.find(widget => widget.name.endsWith("cfg-mp-status"))?.element.firstChild;
    if (!box?.checkVisibility() || box.scrollWidth > box.clientWidth) return false;
    const canvas = app.canvas.canvas.getBoundingClientRect(), text = box.getBoundingClientRect();
    const [x, y, width, height] = [...node.boundingRect].map((value, at) => (value + (offset[at] ?? 0)) * scale);
    const frame = box.closest("[data-node-id]")?.getBoundingClientRect()
        ?? new DOMRect(canvas.x + x, canvas.y + y, width, height);
    const sides = [text.left - frame.left, frame.right - text.right, text.top - frame.top, frame.bottom - text.bottom];
    const onScreen = text.left >= 0 && text.top >= 0 && text.right <= innerWidth && text.bottom <= innerHeight;
    return Math.min(...sides) >= 0 && onScreen && box;
}"""


def repository(folder):
    """The working tree, committed to a repository of its own."""
    listing = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listing.decode().split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    for command in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.com commit -qm pack"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return folder


def install_from_archive(target):
    with tempfile.TemporaryDirectory() as home:
        source = repository(Path(home, "source"))
        command = [Path(sys.executable).with_name("comfy"), "--skip-prompt", "node", "pack"]
        subprocess.run(command, cwd=source, env=os.environ | {"HOME": home, "DO_NOT_TRACK": "1"}, check=True)
        with zipfile.ZipFile(source / "node.zip") as archive:
            archive.extractall(target)


def install_from_git(target):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", repository(Path(folder)).as_uri(), target], check=True)


class App:
    def __init__(self, page, server, screenshots):
        self.page, self.server, self.screenshots, self.errors = page, server, screenshots, []
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda line: EXTENSION_FAILED in line.text and self.errors.append(line.text))
        server.request("/settings", SETTINGS)
        self.load()

    def load(self):
        self.page.goto(self.server.url)
        self.page.wait_for_function(
            "!!window.app?.extensionManager?.workflow.activeWorkflow && !app.extensionManager.spinner"
        )

    def begin(self, front_end, renderer):
        """Leaves one empty tab, under that renderer."""
        self.view, self.errors = f"{front_end}-{renderer}", []
        self.open(EMPTY)
        self.page.evaluate(
            """async vue => {
                const {workflow: tabs, setting} = app.extensionManager;
                for (const tab of tabs.openWorkflows.filter(tab => !tabs.isActive(tab))) await tabs.closeWorkflow(tab);
                await setting.set("Comfy.VueNodes.Enabled", vue);
            }""",
            renderer == "vue",
        )

    def open(self, workflow):
        self.page.evaluate("workflow => app.loadGraphData(workflow)", workflow)

    def open_template(self, path):
        """As the template browser does, which fits the view to the nodes."""
        self.page.evaluate(
            """async ([workflow, name]) => {
                await app.loadGraphData(workflow, true, true, name, {openSource: "template"});
                app.canvas.draw(true, true);
            }""",
            [json.loads(path.read_text()), path.stem],
        )

    def open_file(self, path):
        self.page.evaluate("app.graph.clear()")
        self.page.set_input_files("#comfy-file-input", path)
        self.page.wait_for_function("app.graph.nodes.length > 0")

    def prompt(self):
        """The graph as the server would get it."""
        return json.loads(self.page.evaluate("async () => JSON.stringify((await app.graphToPrompt()).output)"))

    def add_by_search(self, words, title):
        """Type into the node search and click the hit with that title. Returns the new node's id and type."""
        count = self.page.evaluate("app.graph.nodes.length")
        self.page.evaluate("app.extensionManager.command.execute('Workspace.SearchBox.Toggle')")
        box = self.page.locator("[role=combobox][aria-controls=results-list]")
        box.fill(words)
        self.page.get_by_role("option").filter(has=self.page.get_by_text(title, exact=True)).click()
        box.wait_for(state="detached")
        self.page.wait_for_function("count => app.graph.nodes.length > count", arg=count)
        return self.page.evaluate("[app.graph.nodes.at(-1).id, app.graph.nodes.at(-1).type]")

    def build(self, nodes):
        """Create or complete nodes from {name: [id or type, position, inputs]}. A list as an input is a link."""
        return self.page.evaluate(
            """nodes => {
                const made = {};
                for (const [name, [kind, position]] of Object.entries(nodes)) {
                    made[name] = app.graph.getNodeById(kind) ?? LiteGraph.createNode(kind);
                    made[name].pos = position;
                    if (!made[name].graph) app.graph.add(made[name]);
                }
                for (const [name, [, , inputs]] of Object.entries(nodes))
                    for (const [input, value] of Object.entries(inputs))
                        if (Array.isArray(value)) made[value[0]].connect(value[1], made[name], input);
                        else made[name].widgets.find(widget => widget.name == input).value = value;
                return Object.fromEntries(Object.entries(made).map(([name, node]) => [name, String(node.id)]));
            }""",
            nodes,
        )

    def queue(self):
        with self.page.expect_response("**/api/prompt") as response:
            self.page.get_by_test_id("queue-button").click()
        return response.value.json()["prompt_id"]

    def run(self):
        """Queue the graph and wait. Returns the entry in the history."""
        return self.server.finished(self.queue())

    def start(self):
        """Queue the graph, and wait for its first step."""
        self.page.evaluate("moved = false; app.api.addEventListener('progress', () => moved = true, {once: true})")
        prompt = self.queue()
        self.page.wait_for_function("moved")
        return prompt

    def cancel(self, prompt):
        self.page.get_by_role("button", name="Cancel current run").click()
        assert self.server.finished(prompt)["status"]["messages"][-1][0] == "execution_interrupted"

    def command(self, name):
        self.page.evaluate("name => app.extensionManager.command.execute(name)", name)

    def tab(self):
        return self.page.evaluate("app.extensionManager.workflow.activeWorkflow.filename")

    def switch_to(self, tab):
        self.page.locator(".workflow-tabs").get_by_text(tab, exact=True).click()
        self.page.wait_for_function("tab => app.extensionManager.workflow.activeWorkflow.filename == tab", arg=tab)

    def checkpoint(self):
        """What a click or a key does after an edit: a step for undo."""
        self.page.evaluate("app.extensionManager.workflow.activeWorkflow.changeTracker.captureCanvasState()")

    def save(self, name):
        self.checkpoint()
        self.page.evaluate("void app.extensionManager.command.execute('Comfy.SaveWorkflowAs')")
        box = self.page.get_by_role("dialog").get_by_role("textbox")
        box.fill(name)
        box.press("Enter")
        self.page.wait_for_function(
            "name => (tab => tab.filename == name && tab.isPersisted)(app.extensionManager.workflow.activeWorkflow)",
            arg=name,
        )
        return name

    def close_without_saving(self):
        self.checkpoint()
        name = self.tab()
        self.page.evaluate("void app.extensionManager.command.execute('Workspace.CloseWorkflow')")
        self.page.get_by_role("button", name="Close anyway").click()
        self.page.wait_for_function(
            "name => !app.extensionManager.workflow.openWorkflows.some(tab => tab.filename == name)", arg=name
        )

    def reopen(self, name):
        """A saved workflow, from the side bar."""
        self.command("Workspace.ToggleSidebarTab.workflows")
        self.page.get_by_text(name).first.click()
        self.page.wait_for_function("tab => app.extensionManager.workflow.activeWorkflow.filename == tab", arg=name)
        self.command("Workspace.ToggleSidebarTab.workflows")

    def says(self, node, words):
        """Wait until the node's status holds the words, wholly inside the node and on screen. Returns its text."""
        found = (
            f"([id, words]) => (box => box && box.innerText.includes(words) && box.innerText)(({INSIDE_ITS_NODE})(id))"
        )
        return self.page.wait_for_function(found, arg=[node, words], timeout=20_000).json_value()

    def height(self, node):
        """As it is drawn, at a zoom of 1."""
        return self.page.evaluate(
            """id => document.querySelector(`[data-node-id="${id}"]`)?.offsetHeight
                ?? app.canvas.graph.getNodeById(id).size[1]""",
            node,
        )

    def workflow(self):
        """The graph as it would be saved."""
        return json.loads(self.page.evaluate("JSON.stringify(app.rootGraph.serialize())"))

    def expect_statuses(self, count):
        expect(self.page.locator(".cfg-mp-status:visible")).to_have_count(count)

    def shoot(self, name):
        if self.screenshots:
            self.page.wait_for_timeout(1000)
            self.page.screenshot(path=Path(self.screenshots, f"{name}-{self.view}.png"))
