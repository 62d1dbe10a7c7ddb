"""One Markdown page, with its two images."""

from pathlib import Path, PureWindowsPath
from typing import Any

from ..markdown import Row, markdown
from ..statistics import interval
from . import drawing
from .conclusion import Entrant, conclusion
from .graphs import is_link
from .scores import Scores, score
from .study import Study

MODEL_FILES = (".safetensors", ".sft", ".ckpt", ".gguf", ".pt", ".pth")
SAMPLING = ("steps", "sampler_name", "scheduler", "shift")
Q_COLUMNS = 14


def setup(study: Study, baseline: Scores, system: dict[str, Any]) -> str:
    inputs = [item for node in study.workflow.graph.values() for item in node["inputs"].items()]
    files = {PureWindowsPath(value).name for _, value in inputs if str(value).endswith(MODEL_FILES)}
    sampling = sorted({f"{name} `{value}`" for name, value in inputs if name in SAMPLING and not is_link(value)})
    width, height = baseline.samples[0].picture().size
    facts = {
        "Model files": ", ".join(f"`{name}`" for name in sorted(files)),
        "Sampling": ", ".join([*sampling, f"{width} x {height} pixels"]),
        "Server": f"ComfyUI {system['system']['comfyui_version']} on {system['devices'][0]['name']}",
        "Sample": f"{len(baseline.right)} prompts and {len(baseline.samples)} pictures a setting, on shared seeds",
        "Judge": study.judge.name,
    }
    return "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)


def summary(scores: list[Scores]) -> list[Row]:
    baseline = scores[0]
    return [
        {
            "Setting": each.arm.label,
            "Right, %": f"{each.right.mean():.1f}",
            "Change": "" if each is baseline else interval(each.change(baseline), "+.1f"),
            "Calls": f"{each.calls:.0f}",
            "Seconds": f"{each.seconds:.2f}",
            "Contrast": f"{each.contrast(baseline):.2f}",
        }
        for each in scores
    ]


def by_task(scores: list[Scores]) -> list[Row]:
    tasks = dict.fromkeys(sample.prompt.tag for sample in scores[0].samples)
    return [{"Right, %": each.arm.label} | {task: f"{each.right_in(task):.1f}" for task in tasks} for each in scores]


def q_by_step(measured: Scores) -> list[Row]:
    medians = [(step, q) for step, q in enumerate(measured.q.nanquantile(0.5, dim=0), 1) if not q.isnan()]
    stride = -(-len(medians) // Q_COLUMNS)
    return [{"Step": "Median q"} | {str(step): f"{q:.3f}" for step, q in medians[::stride]}]


def write(study: Study, name: str, system: dict[str, Any]) -> tuple[Path, str]:
    """Returns the page and its conclusion. `system` is the server's /system_stats."""
    scores = score(study)
    by_key = {each.arm.key: each for each in scores}
    measured = next((each for each in scores if not each.arm.plain), None)
    drawing.chart(scores, measured).savefig(study.folder / "chart.png")
    drawing.sheet(scores, name).savefig(study.folder / "sheet.png")
    parts = [
        f"# CFG-MP on {name}",
        setup(study, scores[0], system),
        markdown(summary(scores)),
        "Change is in points against the first row, paired by prompt, with a 95% interval. Calls and seconds are for "
        "sampling one picture. Contrast is the pictures' mean standard deviation over the first row's.",
    ]
    if {"lean", "fast"} <= by_key.keys():
        distance = interval(by_key["lean"].distance(by_key["fast"]))
        parts.append(f"The distance of `lean` from `fast` is {distance}% of the spread of `fast`'s picture.")
    parts += ["![Prompts right and q](chart.png)", "## By task", markdown(by_task(scores))]
    if measured:
        gap = f"q is the gap between the two predictions, over the prompt's. From the run of {measured.arm.label}:"
        parts += ["## q by step", gap, markdown(q_by_step(measured))]
    verdict = conclusion([Entrant(each.arm.label, each.arm.plain, each.calls, each.right) for each in scores])
    parts += ["## Pictures", "![The first prompts under each setting](sheet.png)", "## Which settings won", verdict]
    (page := study.folder / "report.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return page, verdict
