"""A browser test runs in four views: ComfyUI's own front end and the newest, each under both node renderers."""

import json
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from support.app import App, install_from_archive
from support.toy_graph import ToyGraph
from testbed import ROOT
from testbed.environment import newest_front_end
from testbed.inprocess import host
from testbed.serving import serve

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        views = item.get_closest_marker("views")
        return not views or "{front_end}-{renderer}".format(**item.callspec.params) in views.args

    items[:] = filter(is_wanted, items)


def group(front_end):
    """Keeps the tests of one server in one of xdist's workers."""
    return pytest.param(front_end, marks=pytest.mark.xdist_group(front_end))


@pytest.fixture(scope="package", params=[group("host"), group("newest")])
def front_end(request):
    return request.param


@pytest.fixture(params=["canvas", "vue"])
def renderer(request):
    return request.param


@pytest.fixture(scope="package")
def server(front_end, tmp_path_factory):
    """Runs the pack as the registry ships it. Empty files stand where the templates' models would."""
    folder = tmp_path_factory.mktemp("server")
    for template in [*ROOT.glob("workflows/*.json"), *ROOT.glob("tests/fixtures/workflows/*/*.json")]:
        for node in json.loads(template.read_text())["nodes"]:
            for model in node["properties"].get("models", []):
                (folder / "models" / model["directory"]).mkdir(parents=True, exist_ok=True)
                (folder / "models" / model["directory"] / model["name"]).touch()
    shutil.copytree(host() / "input", folder / "input")  # the picture that comes with ComfyUI
    options = [f"--front-end-root={newest_front_end()}"] if front_end == "newest" else []
    with serve(folder, install_from_archive, options=options) as running:
        yield running


@pytest.fixture(scope="package")
def window(server):
    """One page for all of a front end's tests, as loading it costs as much as several of them."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*QUIET, "--disable-gpu"])
        page = browser.new_page(viewport={"width": 1500, "height": 900}, reduced_motion="reduce")
        yield App(page, server, os.environ.get("SCREENSHOTS"))


@pytest.fixture
def app(window, front_end, renderer):
    """An empty tab. None of the pack's scripts may fail meanwhile, and no run or other tab is left over."""
    window.begin(front_end, renderer)
    yield window
    window.server.request("/queue", {"clear": True})
    window.server.request("/interrupt", {})
    assert window.errors == []


@pytest.fixture
def graph(app):
    return ToyGraph(app)


@pytest.fixture
def laptop(app):
    """The app on a screen of 1920 x 1080 at Windows' default scaling."""
    usual = app.page.viewport_size
    app.page.set_viewport_size({"width": 1536, "height": 864})
    yield app
    app.page.set_viewport_size(usual)
