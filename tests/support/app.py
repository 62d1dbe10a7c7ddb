"""Install the pack as users do, and drive ComfyUI's front end."""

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
    return Math.min(...sides) >= 0 && box;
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
    def __init__(self, page, server, renderer, screenshots):
        self.page, self.server, self.renderer, self.screenshots = page, server, renderer, screenshots
        page.set_default_timeout(45_000)
        settings = {"TutorialCompleted": True, "VueNodes.Enabled": renderer == "vue", "Minimap.Visible": False}
        settings |= {"NodeSearchBoxImpl.FollowCursor": False, "Graph.CanvasInfo": False}
        server.request("/settings", {f"Comfy.{name}": value for name, value in settings.items()})
        page.goto(server.url)
        page.wait_for_function(
            "!!window.app?.extensionManager?.workflow.activeWorkflow && !app.extensionManager.spinner"
        )

    def open(self, workflow):
        self.page.evaluate("workflow => app.loadGraphData(workflow)", workflow)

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

    def command(self, name):
        self.page.evaluate("name => app.extensionManager.command.execute(name)", name)

    def tab(self):
        return self.page.evaluate("app.extensionManager.workflow.activeWorkflow.filename")

    def switch_to(self, tab):
        self.page.locator(".workflow-tabs").get_by_text(tab, exact=True).click()
        self.page.wait_for_function("tab => app.extensionManager.workflow.activeWorkflow.filename == tab", arg=tab)

    def says(self, node, words):
        """Wait until the node's status holds the words and lies wholly inside the node. Returns all of its text."""
        found = (
            f"([id, words]) => (box => box && box.innerText.includes(words) && box.innerText)(({INSIDE_ITS_NODE})(id))"
        )
        return self.page.wait_for_function(found, arg=[node, words], timeout=20_000).json_value()

    def expect_statuses(self, count):
        expect(self.page.locator(".cfg-mp-status:visible")).to_have_count(count)

    def shoot(self, name):
        if self.screenshots:
            self.page.wait_for_timeout(1000)
            self.page.screenshot(path=Path(self.screenshots, f"{name}-{self.renderer}.png"))
