"""The evaluate command against a real server. Expected pictures come from graphs of stock nodes, written out here."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import aiohttp
import numpy as np
import pytest
from PIL import Image

from testbed import HERE, ROOT, prompts, shapes
from testbed.evaluate import Problem, arms, client, graphs, workflow
from testbed.evaluate.__main__ import main
from testbed.evaluate.client import Client
from testbed.serving import serve

pytestmark = pytest.mark.xdist_group("evaluate")
STEPS, TEXT = 4, "two red circles"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server")) as running:
        yield running
        running.process.kill()  # which may be a restarted one


@pytest.fixture(scope="module")
def catalogue(server):
    return server.request("/object_info")


@pytest.fixture
def command(server, tmp_path):
    """The command line for a graph."""

    def arguments(graph, *options):
        (file := tmp_path / "my flow.json").write_text(json.dumps(graph))
        return [str(file), "--server", server.url, "--output", str(tmp_path / "out"), *map(str, options)]

    return arguments


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def ksampler(text=TEXT, kind="KSampler", **sampler):
    """The shipped workflow on the enlarged mini_sd3, whose judge needs no fitting."""
    graph = json.loads((HERE / "miniature.json").read_text())
    graph["1"]["inputs"]["name"], graph["2"]["inputs"]["text"], graph["5"]["class_type"] = "mini_sd3", text, kind
    graph["4"]["inputs"].update(width=640, height=640)
    graph["5"]["inputs"].update({"steps": STEPS} | sampler)
    return graph


def custom(text=TEXT, seed=0, cfg=1.5):
    parts = {"noise": ["n", 0], "guider": ["g", 0], "sampler": ["k", 0], "sigmas": ["s", 0], "latent_image": ["4", 0]}
    return ksampler(text) | {
        "5": node("SamplerCustomAdvanced", **parts),
        "n": node("RandomNoise", noise_seed=seed),
        "c": node("PrimitiveFloat", value=cfg),
        "g": node("CFGGuider", model=["1", 0], positive=["2", 0], negative=["3", 0], cfg=["c", 0]),
        "k": node("KSamplerSelect", sampler_name="euler"),
        "s": node("BasicScheduler", model=["1", 0], scheduler="simple", steps=STEPS, denoise=1.0),
    }


def sampler_custom(text=TEXT, seed=0, cfg=1.5):
    graph = custom(text, seed, cfg)
    parts = graph["g"]["inputs"] | {name: graph["5"]["inputs"][name] for name in ("sampler", "sigmas", "latent_image")}
    return graph | {"5": node("SamplerCustom", add_noise=True, noise_seed=seed, **parts)}


def flux(text=TEXT, seed=0, cfg=1.5):
    graph = custom(text, seed) | {
        "1": node("CFGMPMiniature", name="mini_flux"),
        "f": node("FluxGuidance", conditioning=["2", 0], guidance=cfg),
        "g": node("BasicGuider", model=["1", 0], conditioning=["f", 0]),
    }
    graph["4"]["inputs"].update(width=128, height=128)
    return graph


def two_stages(text=TEXT, seed=0, cfg=1.5):
    graph = ksampler(text, cfg=cfg)
    shared = {name: value for name, value in graph["5"]["inputs"].items() if name not in ("seed", "denoise")}

    def stage(start, end, first, **inputs):
        steps = {"start_at_step": start, "end_at_step": end, "add_noise": first, "return_with_leftover_noise": first}
        return node("KSamplerAdvanced", noise_seed=seed, **shared | steps | inputs)

    second = stage(2, 99, "disable", latent_image=["a", 0], positive=["t", 0])
    return graph | {"a": stage(0, 2, "enable"), "5": second, "t": node("CLIPTextEncode", text=text, clip=["1", 1])}


def projecting(server, text=TEXT, **inputs):
    declared = server.request("/object_info/CFGMPSampler")["CFGMPSampler"]["input"]["required"]
    widgets = {name: spec[1]["default"] for name, spec in declared.items() if "default" in spec[1]}
    return ksampler(text, "CFGMPSampler", **widgets | {"steps": STEPS, "cfg": 1.5} | inputs)


def pixels(file):
    return np.array(Image.open(file))


def stock(server, graph):
    return pixels(server.images(server.finished(server.queue(graph)), "7")[0])


def table(page, first):
    """The rows of the table whose first heading is `first`, by their first cell."""
    block = next(part for part in page.split("\n\n") if part.startswith(f"| {first} |"))
    names, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in block.splitlines())
    return {row[0]: dict(zip(names, row, strict=True)) for row in rows}


def test_the_whole_path_draws_each_arm_as_the_nodes_do_and_reports_it(server, command, tmp_path, capsys):
    given = projecting(server, mode="exact", iterations=1, seed=77)  # none of which may leak into an arm
    given["4"]["inputs"]["batch_size"] = 3
    assert main(command(given, "--count", 2, "--seeds", 2, "--scales", 3, "--budget", 0.9)) == 0
    assert "28 pictures (7 arms x 2 prompts x 2 a prompt), of which 0 are already drawn" in capsys.readouterr().out

    (folder,) = (tmp_path / "out").iterdir()
    numbers = sorted(each.name for each in (folder / "plain").iterdir())
    texts = [json.loads((folder / "plain" / number / "metadata.jsonl").read_text())["prompt"] for number in numbers]
    text, seed = texts[1], 1000 * int(numbers[1]) + 10
    expected = {
        "plain": ksampler(text, seed=seed),
        "plain-3": ksampler(text, seed=seed, cfg=3.0),
        "fast": projecting(server, text, seed=seed),
        "budget-0.9": projecting(server, text, seed=seed, safeguard_budget=0.9),
        "lean": projecting(server, text, seed=seed, mode="lean"),
        "recipe": projecting(server, text, seed=seed, mode="exact", operator="H then G", safeguard=False),
    }
    pictures = {arm.name: np.stack([*map(pixels, sorted(arm.glob("*/samples/*")))]) for arm in folder.glob("*/")}
    for arm, graph in expected.items():
        assert np.array_equal(pictures[arm][3], stock(server, graph)), arm
    candidates = [stock(server, projecting(server, text, seed=seed + offset)) for offset in range(4)]
    assert any(np.array_equal(pictures["scouted"][3], each) for each in candidates)

    page = (folder / "report.md").read_text(encoding="utf-8")
    rows = dict(zip([*expected, "scouted"], table(page, "Setting").values(), strict=True))
    # The recipe adds 2 calls for each of 3 iterations, on the 3 steps that start before 66.7% of the schedule.
    assert [rows[arm]["Calls"] for arm in ("plain", "plain-3", "fast", "recipe")] == ["8", "8", "8", "26"]
    assert 8 + 4 * 2 * 2 <= float(rows["scouted"]["Calls"]) <= 8 + 4 * 3 * 2  # four candidates take 2 or 3 steps each
    for arm, row in rows.items():
        asked = zip(pictures[arm], np.repeat(texts, 2), strict=True)
        right = [shapes.correct(a.transpose(2, 0, 1) / 255, prompts.parse(b, shapes.THINGS)) for a, b in asked]
        contrast = pictures[arm].std(axis=(1, 2, 3)).mean() / pictures["plain"].std(axis=(1, 2, 3)).mean()
        assert float(row["Right, %"]) == 100 * np.mean(right) and float(row["Seconds"]) > 0
        assert float(row["Contrast"]) == pytest.approx(contrast, abs=0.006)
    lean, fast = (pictures[arm].reshape(4, -1).astype(float) for arm in ("lean", "fast"))
    distance = 100 * np.mean(np.sqrt(((lean - fast) ** 2).mean(axis=1)) / fast.std(axis=1))
    assert float(re.search(r"from `fast` is ([\d.]+) ±", page)[1]) == pytest.approx(distance, abs=0.06)
    assert 0.1 < float(table(page, "Step")["Median q"]["1"]) < 0.4  # the gap that the enlarged model was fitted to
    assert "cannot tell" in page.splitlines()[-1] and str(tmp_path) not in page
    assert [Image.open(folder / name).format for name in re.findall(r"\]\((.+)\)", page)] == ["PNG", "PNG"]


@pytest.mark.parametrize(("build", "calls"), [(custom, 8), (sampler_custom, 8), (two_stages, 8), (flux, 4)])
def test_other_kinds_of_workflow_get_the_prompt_the_seed_and_the_scale(build, calls, server, catalogue):
    found = workflow.find(build("one blue cross"), catalogue)
    _, higher, scouted = arms.choose(found, ["higher", "scouted"], [3])
    assert higher.label == ("Plain at guidance 3" if build is flux else "Plain at cfg 3")
    for _ in range(2):  # the second would come from ComfyUI's cache
        drawn = Client(server.url).draw(arms.job(found, higher, TEXT, 5))
        assert drawn.calls == calls and drawn.seconds > 0
    assert np.array_equal(pixels(BytesIO(drawn.png)), stock(server, build(TEXT, seed=5, cfg=3.0)))
    drawn = Client(server.url).draw(arms.job(found, scouted, TEXT, 5))
    assert len(drawn.q) == STEPS and drawn.q[0] > 0


def test_the_packs_own_nodes_are_taken_out(catalogue):
    graph = custom() | {"m": node("CFGMPApply", model=["1", 0]), "w": node("CFGMPSamplerCustom", sampler=["k", 0])}
    graph |= {"x": node("CFGMPSeedScout", model=["m", 0]), "n": node("RandomNoise", noise_seed=["x", 0])}
    graph["g"]["inputs"]["model"], graph["5"]["inputs"]["sampler"] = ["m", 0], ["w", 0]
    assert workflow.find(graph, catalogue).graph == workflow.find(custom(), catalogue).graph


def test_every_text_of_the_positive_prompt_is_found_and_none_of_the_negative(catalogue):
    graph = ksampler(positive=["c", 0], negative=["c", 1]) | {
        "2": node("CLIPTextEncodeSDXL", clip=["1", 1], text_g=["p", 0], text_l="a cat"),
        "p": node("PrimitiveStringMultiline", value="a cat"),
        "c": node("ControlNetApplyAdvanced", positive=["2", 0], negative=["3", 0]),
    }
    assert workflow.find(graph, catalogue).stages[0].texts == [("2", "text_g"), ("2", "text_l")]


def two_samplers():
    return ksampler() | {"8": ksampler()["5"], "9": node("VAEDecode", samples=["8", 0], vae=["1", 2])}


def two_texts():
    both = node("ConditioningCombine", conditioning_1=["2", 0], conditioning_2=["8", 0])
    return ksampler(positive=["9", 0]) | {"8": ksampler()["2"], "9": both}


def test_an_ambiguity_is_settled_by_naming_the_node(catalogue):
    assert workflow.find(two_samplers(), catalogue, sampler="8").decoder == "9"
    assert workflow.find(two_texts(), catalogue, encoders=["8"]).stages[0].texts == [("8", "text")]


REFUSED = {
    "editor's format": (json.loads((ROOT / "workflows" / "CFG-MP SD3.5.json").read_bytes()),),
    "is not a workflow": ([1, 2],),
    "Node 2 has no class": (ksampler() | {"2": {"inputs": {}}},),
    "linked to node 44": (ksampler(latent_image=["44", 0]),),
    "has no sampler": (ksampler(kind="SomeSampler"),),
    "node 5 (KSampler), node 8 (KSampler). Choose one with --sampler": (two_samplers(),),
    "--sampler 2 is not a sampler": (ksampler(), "--sampler", 2),
    "node 2 (CLIPTextEncode), node 8 (CLIPTextEncode). Choose with --prompt-node": (two_texts(),),
    "does not have node 3 (Elsewhere)": (ksampler() | {"3": node("Elsewhere")},),
    "Nothing decodes": (ksampler() | {"6": node("VAEDecode", samples=["4", 0])},),
    "not text to image": (ksampler() | {"4": node("VAEEncode", pixels=["8", 0]), "8": node("EmptyImage")},),
    "Set its length to 1": (ksampler() | {"4": node("EmptyHunyuanLatentVideo", length=33)},),
    "Found no seed": (custom() | {"n": node("DisableNoise")},),
    "Give values above the workflow's 1.5": (ksampler(), "--scales", 1.5),
    "--budget is 0": (ksampler(), "--budget", 0),
    "no arm 'higher'": (ksampler(cfg=1.0), "--arms", "higher"),
    "raise --seeds": (ksampler(), "--count", 9999),
    "node 5 (KSampler): Value not in list: sampler_name": (ksampler(sampler_name="oiler"),),
    "ComfyUI failed in node 3 (CLIPTextEncode)": (ksampler() | {"3": ksampler("blurry")["2"]},),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_measured_is_refused_before_any_picture(message, command, tmp_path, capsys):
    assert main(command(*REFUSED[message])) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.rglob("*.png"))


def test_a_model_at_cfg_1_stops_at_its_first_projected_picture(command, tmp_path, capsys):
    assert main(command(ksampler(cfg=1.0))) == 1
    said = capsys.readouterr()
    assert "Leaving out the arm 'higher'" in said.out and "CFG-MP does nothing in this workflow" in said.err
    assert len(list(tmp_path.rglob("*.png"))) == 1


def test_a_server_without_the_pack_or_no_server_is_named(catalogue, command, capsys):
    with pytest.raises(Problem, match="does not have CFG-MP"):
        workflow.find(ksampler(), {name: each for name, each in catalogue.items() if "CFGMP" not in name})
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert main(command(ksampler(), "--server", address := f"127.0.0.1:{unheard.getsockname()[1]}")) == 1
    assert f"Cannot reach ComfyUI at http://{address}" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_workflow_is_read_as_windows_saves_it(encoding, tmp_path):
    (file := tmp_path / "flow.json").write_text(json.dumps({"prompt": ksampler()}, indent=2), encoding, newline="\r\n")
    assert graphs.read(file) == ksampler()


def test_only_a_change_that_matters_starts_a_new_folder(command, tmp_path, capsys):
    def already_drawn(graph):
        assert main(command(graph, "--count", 2, "--arms", "plain")) == 0
        return int(re.search(r"of which (\d+)", capsys.readouterr().out)[1])

    retitled = ksampler("one blue cross", seed=9) | {"9": node("PreviewImage", images=["6", 0])}
    retitled["5"]["_meta"] = {"title": "Mine"}
    assert [already_drawn(each) for each in (ksampler(), retitled, ksampler(steps=3))] == [0, 2, 0]
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_a_metadata_file_is_judged_by_the_detector_and_laid_out_for_genevals_scorer(command, tmp_path, capsys):
    lines = [
        {"tag": "colors", "include": [{"class": "car", "count": 1, "color": "red"}], "prompt": "one red square"},
        {"tag": "single_object", "include": [{"class": "giraffe", "count": 1}], "prompt": "one red circle"},
        {"tag": "single_object", "include": [{"class": "zebra", "count": 1}], "prompt": "one red cross"},
    ]
    (file := tmp_path / "prompts.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert main(command(ksampler(), "--prompts", file, "--arms", "plain", "--detector", "facebook/detr-resnet-50")) == 0
    assert "1 of the prompts ask for colours" in capsys.readouterr().out
    (folder,) = (tmp_path / "out").iterdir()
    for number, line in enumerate(lines):
        assert json.loads((folder / f"plain/0000{number}/metadata.jsonl").read_text()) == line
        assert [each.name for each in (folder / f"plain/0000{number}/samples").iterdir()] == ["0000.png"]
    page = (folder / "report.md").read_text(encoding="utf-8")
    assert "2 prompts" in page and "Judge: facebook/detr-resnet-50" in page
    assert table(page, "Right, %")["Plain at cfg 1.5"] == {"Right, %": "Plain at cfg 1.5", "single_object": "0.0"}


def test_a_busy_server_is_waited_for_and_a_job_that_is_deleted_or_cancelled_is_not(server, catalogue, monkeypatch):
    monkeypatch.setattr(client, "SILENCE", 0.1)
    monkeypatch.setattr(client, "TIMEOUT", aiohttp.ClientTimeout(total=2))

    def queued(steps, where):
        found = workflow.find(ksampler(steps=steps), catalogue)
        future = pool.submit(Client(server.url).draw, arms.job(found, arms.choose(found, [])[0], TEXT, 0))
        server.wait(lambda: server.request("/queue")[where], seconds=20)
        return future

    with ThreadPoolExecutor() as pool:
        endless, deleted = queued(5000, "queue_running"), queued(STEPS, "queue_pending")
        server.request("/queue", {"clear": True})
        assert "gone from ComfyUI's queue" in str(deleted.exception(20))
        waiting = queued(STEPS, "queue_pending")
        time.sleep(2.1)  # a picture may take longer than a request may
        server.request("/interrupt", {})
        assert "cancelled in ComfyUI" in str(endless.exception(20)) and waiting.result(20).calls == 2 * STEPS


def test_a_restart_of_the_server_and_ctrl_c_lose_nothing(server, command, tmp_path, capsys):
    def records():
        return list(tmp_path.glob("out/*/*/*/*.json"))

    def saved():
        return {file: file.stat().st_mtime_ns for each in records() for file in each.parent.glob("samples/*")}

    arguments = command(ksampler(), "--arms", "fast")
    with (log := tmp_path / "log.txt").open("w") as output:
        module = [sys.executable, "-m", "testbed.evaluate"]
        running = subprocess.Popen([*module, *arguments], cwd=ROOT, stdout=output, stderr=output)
    try:
        server.wait(lambda: len(records()) >= 2, seconds=90)
        server.process.kill()
        server.process.wait()
        first = saved()
        server.process = subprocess.Popen(server.process.args, cwd=server.folder, stderr=subprocess.DEVNULL)
        server.wait(lambda: len(records()) >= len(first) + 3, seconds=90)
        running.send_signal(signal.SIGINT)
        assert running.wait(30) == 130
    finally:
        running.kill()
    said = log.read_text(encoding="utf-8")
    assert "Lost the server" in said and "Run the same command" in said and "Traceback" not in said

    second = saved()
    count = len(second) // 2 + 1
    assert main([*arguments, "--count", str(count)]) == 0
    assert f"of which {len(second)} are already drawn" in capsys.readouterr().out
    assert first.items() < second.items() < saved().items() and len(saved()) == 2 * count
