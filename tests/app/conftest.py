import json
import os
import shutil
from importlib.metadata import version

import pytest
from playwright.sync_api import sync_playwright

from support.app import App, install_from_archive
from testbed import ROOT
from testbed.inprocess import host
from testbed.serving import serve

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Runs the pack as the registry ships it. Empty files stand where the templates' models would."""
    folder = tmp_path_factory.mktemp("server")
    for template in (ROOT / "workflows").glob("*.json"):
        for node in json.loads(template.read_text())["nodes"]:
            for model in node["properties"].get("models", []):
                (folder / "models" / model["directory"]).mkdir(parents=True, exist_ok=True)
                (folder / "models" / model["directory"] / model["name"]).touch()
    with serve(folder, install_from_archive) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    front_end = f"comfyui-frontend-package=={version('comfyui-frontend-package')}"
    if front_end not in (host() / "requirements.txt").read_text():
        pytest.skip("the installed front end belongs to another ComfyUI version")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module", params=["canvas", "vue"])
def app(request, server, browser):
    """The front end under each of its node renderers."""
    page = browser.new_page(viewport={"width": 1500, "height": 900})
    yield App(page, server, request.param, os.environ.get("SCREENSHOTS"))
    page.close()
