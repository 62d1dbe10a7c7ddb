import json
import urllib.parse

import psutil
import pytest
from PIL import Image

from support.api import example
from support.app import install_from_archive, install_from_git
from testbed import ROOT
from testbed.serving import DIRECT, serve

FLAGGED = ("os.environ", "subprocess", ".connect(", ".bind(", "eval(", "exec(", "pip install", "__import__", "urllib")
FOLDER = "ComfyUI-CFG-MP"
on_the_host = pytest.mark.parametrize(
    "front_end", [pytest.param("host", marks=pytest.mark.xdist_group("host"))], indirect=True
)


def main_job(server):
    files = [server.images(server.finished(server.queue(example(steps=6, iterations=k))), "7")[0] for k in (0, 3)]
    plain, projected = (Image.open(file).tobytes() for file in files)
    assert plain != projected


@pytest.mark.parametrize("install", [install_from_archive, install_from_git])
def test_an_installed_pack_does_the_main_job_from_an_awkward_folder(install, tmp_path):
    with serve(tmp_path, install, "ComfyUI-CFG.MP-1.0") as server:
        main_job(server)


@on_the_host
def test_the_archive_holds_runtime_files_and_nothing_that_the_scanner_flags(server):
    pack = server.folder / "custom_nodes" / FOLDER
    top = "CHANGELOG.md LICENSE README.md __init__.py nodes pyproject.toml sampling web workflows"
    assert sorted(path.name for path in pack.iterdir() if path.name != "__pycache__") == top.split()
    for file in pack.rglob("*"):
        if file.is_file() and "__pycache__" not in file.parts:
            assert not [text for text in FLAGGED if text.encode() in file.read_bytes()], file


@on_the_host
def test_templates_thumbnails_and_help_pages_are_served(server):
    names = server.request("/workflow_templates")[FOLDER]
    assert sorted(names) == sorted(file.stem for file in (ROOT / "workflows").glob("*.json")) and len(names) == 11
    nodes = [node for node, info in server.request("/object_info").items() if FOLDER in info["python_module"]]
    paths = [f"/api/workflow_templates/{FOLDER}/{name}.jpg" for name in names]
    for path in paths + [f"/extensions/{FOLDER}/docs/{node}.md" for node in nodes]:
        with DIRECT.open(server.url + urllib.parse.quote(path)) as response:
            assert response.read()
    assert len(nodes) == 7


@on_the_host
def test_the_api_example_validates(server):
    graph = json.loads((ROOT / "workflows" / "api" / "sd3.5.json").read_text())
    assert server.request("/prompt", {"prompt": graph})["node_errors"] == {}


@on_the_host
def test_bad_input_gets_a_clear_error_and_the_server_goes_on(server):
    with pytest.raises(RuntimeError, match="bigger than max of 32"):
        server.queue(example(iterations=33))
    kind, details = server.finished(server.queue(example(start_percent=0.9)))["status"]["messages"][-1]
    assert kind == "execution_error" and "Put start_percent below end_percent" in details["exception_message"]
    main_job(server)


@on_the_host
def test_memory_is_flat_over_a_thousand_queued_runs(server):
    def memory_after(seeds):
        for seed in seeds:
            graph = example(seed=seed, steps=2, iterations=2, mode=("fast", "exact")[seed % 2])
            graph["1"] = {"class_type": "CFGMPToy", "inputs": {}}
            graph["5"]["inputs"].update(positive=["1", 1], negative=["1", 2])
            graph["4"]["inputs"].update(width=512, height=512)  # 256 KiB
            graph["7"] = {"class_type": "PreviewAny", "inputs": {"source": ["5", 0]}}
            last = server.queue({key: graph[key] for key in "1457"})
        server.finished(last)
        history = server.request(f"/history?max_items={len(seeds)}").values()
        assert [entry["status"]["status_str"] for entry in history] == ["success"] * len(seeds)
        server.request("/history", {"clear": True})
        return psutil.Process(server.process.pid).memory_info().rss

    sizes = [memory_after(range(start, start + 100)) for start in range(0, 1000, 100)]
    assert sizes[-1] - sizes[1] < 25e6  # one latent kept per run would be 210 MB


@on_the_host
@pytest.mark.parametrize(
    ("node", "inputs"),
    [
        ("CFGMPSampler", {}),
        ("CFGMPSeedScout", {"candidates": 2, "keep": 1}),
        ("CFGMPCompare", {"vae": ["1", 2], "seeds": 1}),
    ],
)
def test_the_history_has_a_status_for_all_items_of_a_list_also_from_the_cache(server, node, inputs):
    graph = example(steps=2, cfg=1.5)
    graph["4"]["inputs"]["batch_size"] = 2
    graph["items"] = {"class_type": "RebatchLatents", "inputs": {"latents": ["4", 0], "batch_size": 1}}
    graph["5"] = {"class_type": node, "inputs": graph["5"]["inputs"] | inputs | {"latent_image": ["items", 0]}}
    graph["7"] = {"class_type": "PreviewAny", "inputs": {"source": ["5", 0]}}
    first, again = (server.finished(server.queue(graph)) for _ in range(2))
    one, both = first["outputs"]["5"]["cfg_mp_status"]
    if node == "CFGMPSampler":
        assert "4 model calls" in one and "8 model calls" in both
    else:
        assert both.startswith(f"Run 1\n{one}\n\nRun 2\n")
    assert "5" in dict(again["status"]["messages"])["execution_cached"]["nodes"]
    assert again["outputs"]["5"]["cfg_mp_status"] == [one, both]
