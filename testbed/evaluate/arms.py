"""The settings that are compared, and the graph that draws one picture with each."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from uuid import uuid4

from . import Problem
from .graphs import Graph, Inputs, declared, defaults, named
from .workflow import Workflow

NAMES = ("plain", "higher", "fast", "budget", "lean", "recipe", "scouted")
HIGHER, LARGER, CANDIDATES = (1.5, 2.0), 2.0, 4  # times the workflow's scale, times the default budget, and seeds
OFF = {"iterations": 0}  # which is stock sampling bit for bit, and counts its calls
RECIPE = {"mode": "exact", "iterations": 3, "anderson": True, "operator": "H then G", "safeguard": False}
RECIPE |= {"start_percent": 0.0, "end_percent": 0.667, "step_fraction": 0.5}
SCOUTABLE = ("KSampler", "KSamplerAdvanced", "SamplerCustom", "CFGGuider", "BasicGuider")


@dataclass(frozen=True)
class Arm:
    key: str  # its folder, so other settings need another key
    label: str
    settings: Inputs = field(default_factory=dict)  # of Apply CFG-MP, over its defaults
    scale: float | None = None  # in place of the workflow's
    scouted: bool = False

    @property
    def plain(self) -> bool:
        return self.settings == OFF


@dataclass(frozen=True)
class Job:
    graph: Graph
    picture: str  # the output node
    samplers: list[str]
    scouts: list[str]


def obstacles(workflow: Workflow) -> dict[str, str]:
    """The arms that this workflow cannot have, and why."""
    first, found = workflow.stages[0], {}
    if first.scale is None:
        found["higher"] = "the workflow has neither a cfg above 1 nor a guidance to raise"
    if workflow.graph[first.guider]["class_type"] not in SCOUTABLE:
        found["scouted"] = f"the Seed Scout cannot guide as {named(workflow.graph, [first.guider])} does"
    return found


def choose(
    workflow: Workflow, names: Collection[str], scales: Sequence[float] = (), budget: float | None = None
) -> list[Arm]:
    """Plain sampling always comes first, as the others are measured against it."""
    for name, reason in obstacles(workflow).items():
        if name in names:
            raise Problem(f"There can be no arm '{name}': {reason}. Leave it out.")
    limits = declared(workflow.catalogue["CFGMPApply"])["safeguard_budget"][1]
    budget = float(f"{LARGER * limits['default'] if budget is None else budget:g}")
    if not limits["min"] <= budget <= limits["max"]:
        raise Problem(f"--budget is {budget:g}. Set it between {limits['min']:g} and {limits['max']:g}.")
    plain, higher = Arm("plain", "Plain", OFF), []
    if own := workflow.stages[0].scale:
        plain = Arm("plain", f"Plain at {own.word} {own.value:g}", OFF)
        values = sorted({float(f"{value:g}") for value in scales or [own.value * factor for factor in HIGHER]})
        if "higher" in names and (wrong := [value for value in values if not own.value < value <= 100]):
            raise Problem(f"--scales has {wrong[0]:g}. Give values above the workflow's {own.value:g}, up to 100.")
        higher = [Arm(f"plain-{value:g}", f"Plain at {own.word} {value:g}", OFF, value) for value in values]
    others = {
        "higher": higher,
        "fast": [Arm("fast", "CFG-MP, default")],
        "budget": [Arm(f"budget-{budget:g}", f"CFG-MP, budget {budget:g}", {"safeguard_budget": budget})],
        "lean": [Arm("lean", "CFG-MP, lean", {"mode": "lean"})],
        "recipe": [Arm("recipe", "Authors' recipe", RECIPE)],
        "scouted": [Arm("scouted", "Seed Scout, then CFG-MP", scouted=True)],
    }
    return [plain, *(arm for name, group in others.items() if name in names for arm in group)]


def job(workflow: Workflow, arm: Arm, text: str, seed: int) -> Job:
    graph, first = deepcopy(workflow.graph), workflow.stages[0]

    def add(kind: str, inputs: Inputs) -> str:
        """The ids of the pack's nodes are part of ComfyUI's cache key, so with fresh ones it really samples."""
        graph[key := uuid4().hex] = {"class_type": kind, "inputs": defaults(workflow.catalogue[kind]) | inputs}
        return key

    for stage in workflow.stages:
        for node, name in stage.texts:
            graph[node]["inputs"][name] = text
        if stage.seed:
            graph[stage.seed.node]["inputs"][stage.seed.name] = seed
        if arm.scale and stage.scale and first.scale:  # a later stage rises in proportion
            node, name = stage.scale.field
            graph[node]["inputs"][name] = arm.scale * (stage.scale.value / first.scale.value)
    scouts = []
    if arm.scouted and first.seed:
        scouts.append(add("CFGMPSeedScout", scout_inputs(graph, workflow) | {"seed": seed}))
        graph[first.seed.node]["inputs"][first.seed.name] = [scouts[0], 0]
    for guider in dict.fromkeys(stage.guider for stage in workflow.stages):
        inputs = graph[guider]["inputs"]
        inputs["model"] = [add("CFGMPApply", arm.settings | {"model": inputs["model"]}), 0]
    picture = add("PreviewImage", {"images": [workflow.decoder, 0]})
    return Job(graph, picture, [stage.sampler for stage in workflow.stages], scouts)


def scout_inputs(graph: Graph, workflow: Workflow) -> Inputs:
    """Those of the first sampler, so that the Scout takes the first steps of the real run."""
    first = workflow.stages[0]
    run = graph[first.guider]["inputs"] | graph[first.sampler]["inputs"]
    shared = declared(workflow.catalogue["CFGMPSeedScout"]).keys() & run.keys()
    inputs = {"positive": first.positive, "negative": first.positive, "cfg": 1.0}  # BasicGuider has no more
    return inputs | {name: run[name] for name in shared} | {"candidates": CANDIDATES, "keep": 1}
