"""Which runs the benchmark makes, and which table each belongs to."""

from dataclasses import dataclass
from typing import Any

from sampling.settings import Mode, Operator, Settings

from . import rivals
from .methods import Method, Plain, Projected
from .runs import TUNING_SEEDS, Run

CFG, SWEEP = 3.0, (1.5, 3.0, 4.5, 7.0)
FLUX, STUDENT, HELD_OUT, GUIDANCE = "mini_flux", "mini_sd3_distilled", "mini_sd3_loose", 3.5


def fast(steps: int = 20, sampler: str = "euler", **settings: Any) -> Projected:
    return Projected(Settings(**settings), steps, sampler)


def exact(steps: int = 20, **settings: Any) -> Projected:
    return fast(steps, mode=Mode.EXACT, **settings)


def authors(steps: int = 20, **settings: Any) -> Projected:
    return exact(steps, operator=Operator.H_THEN_G, safeguard=False, **settings)


DEFAULT, PLAIN = "CFG-MP+ fast (default)", "CFG, Euler"
SINGLE, DEMO, RECIPE = "Authors, K=1", "Authors' demo", "Authors' recipe"
HEADLINE: dict[str, Method] = {
    DEFAULT: fast(),
    PLAIN: Plain(29),
    SINGLE: authors(iterations=1),
    DEMO: authors(10),
    RECIPE: authors(),
}
RIVALS: dict[str, Method] = {
    "CFG, dpmpp_2m": Plain(29, "dpmpp_2m"),
    "CFG, raised by 2 in the range": Plain(29, raised=2.0),
    "APG": rivals.APG(29),
    "CFG-Zero*": rivals.ZeroStar(30),
    "Rectified-CFG++": rivals.Rectified(19),
    "Z-sampling": rivals.Zigzag(12),
    "Re-sampling": rivals.Resampling(15),
    "FSG": rivals.Foresight(22),
    "CFG, ancestral Euler": Plain(29, "euler_ancestral"),
    "CFG-MP+ fast, ancestral Euler": fast(sampler="euler_ancestral"),
}


Rows = list[tuple[str, Run]]


@dataclass(frozen=True)
class Study:
    title: str
    rows: Rows  # the first is what the others are compared with


def trials(method: Method) -> list[Run]:
    grid = (1.5, 2.0, 3.0) if isinstance(method, Projected) else (2.0, 3.0, 4.5)  # a projection adds to the scale
    return [Run(method, cfg, images=256, seeds=TUNING_SEEDS) for cfg in grid]


def tuning() -> list[Run]:
    return [run for method in (RIVALS | HEADLINE).values() for run in trials(method)]


def tuned(*names: str, **rest: Any) -> Rows:
    """Each method at the cfg that drew most prompts right on the tuning seeds."""
    best = (max(trials((HEADLINE | RIVALS)[name]), key=lambda run: int(run.load()["right"].sum())) for name in names)
    return [(name, Run(run.method, run.cfg, **rest)) for name, run in zip(names, best, strict=True)]


def at(cfg: float, methods: dict[str, Method], **rest: Any) -> Rows:
    return [(name, Run(method, cfg, **rest)) for name, method in methods.items()]


def headline(*names: str) -> dict[str, Method]:
    return {name: HEADLINE[name] for name in names}


def named(**methods: Plain | Projected) -> dict[str, Method]:
    return {f"{name}, {method.steps} steps of {method.sampler}": method for name, method in methods.items()}


def fidelity(steps: int = 20, sampler: str = "euler") -> dict[str, Method]:
    """The three runs that Off needs."""
    return named(fast=fast(steps, sampler), exact=exact(steps, sampler=sampler), CFG=Plain(steps, sampler))


def sweep(**rest: Any) -> Rows:
    return [row for cfg in SWEEP for row in at(cfg, headline(PLAIN, DEFAULT), **rest)]


def guarded(*counts: int) -> dict[str, Method]:
    return {f"{mode.value}, K={count}": fast(mode=mode, iterations=count) for mode in Mode for count in counts}


def ablations() -> dict[str, Method]:
    return {
        DEFAULT: fast(),
        **{f"K={count}": fast(iterations=count) for count in (1, 2, 5)},
        "Anderson off": fast(anderson=False),
        **{f"step_fraction {value}": fast(step_fraction=value) for value in (0.25, 0.75)},
        "start_percent 0.25": fast(start_percent=0.25),
        "exact, 10 steps": exact(10),
        "exact, 10 steps, m=2": exact(10, anderson_window=2),
        "exact, 10 steps, beta=0.5": exact(10, anderson_damping=0.5),
    }


def operators() -> dict[str, Method]:
    """The paper's Figure 4, at 10 steps."""
    variants: dict[str, dict[str, Any]] = {
        "plain": {"anderson": False},
        "Anderson": {},
        "unlimited": {"safeguard": False},
    }
    return {
        f"{operator.value}, {name}, K={count}": exact(10, operator=operator, iterations=count, **settings)
        for operator in (Operator.G, Operator.H)
        for name, settings in variants.items()
        for count in (2, 4)
    }


def safety(scales: tuple[float, ...], plain: dict[str, Method], *counts: int, **rest: Any) -> Rows:
    return [row for cfg in scales for row in at(cfg, plain | guarded(*counts), **rest)]


def studies() -> list[Study]:
    """Needs the tuning runs."""
    equal_calls, equal_steps = named(CFG=Plain(52)), named(CFG=Plain(20))
    other_samplers = fidelity(sampler="dpmpp_2m") | fidelity(sampler="euler_ancestral") | fidelity(10)
    return [
        Study("Each at its tuned cfg", tuned(*HEADLINE, images=2048) + at(2.0, headline(PLAIN), images=2048)),
        Study(
            "All at one cfg",
            at(CFG, fidelity(), images=2048, gap_every=4) + at(CFG, headline(PLAIN, SINGLE), images=2048),
        ),
        Study("Rivals at equal calls", tuned(*HEADLINE, *RIVALS)),
        Study("Other samplers and fewer steps", at(CFG, other_samplers, gap_every=1)),
        Study("Sweep of cfg", sweep()),
        Study("Safety", safety((1.5, CFG, 7.0), headline(PLAIN), 2, 3, 5)),
        Study(
            "bf16",
            at(CFG, fidelity(), precision="bf16", gap_every=1)
            + safety((7.0,), headline(PLAIN), 5, precision="bf16")
            + tuned(DEMO, RECIPE, precision="bf16"),
        ),
        Study(
            "The held-out model",
            at(CFG, fidelity(), model=HELD_OUT, gap_every=1) + at(CFG, headline(SINGLE, DEMO, RECIPE), model=HELD_OUT),
        ),
        Study("Sweep of cfg on the held-out model", sweep(model=HELD_OUT)),
        Study(
            "Embedded guidance",
            at(GUIDANCE, fidelity(), model=STUDENT, gap_every=1)
            + at(GUIDANCE, equal_calls | headline(RECIPE, SINGLE), model=STUDENT)
            + at(1.5, headline(DEFAULT) | equal_calls, model=STUDENT),
        ),
        Study(
            "The Flux miniature",
            at(GUIDANCE, fidelity(), model=FLUX, gap_every=1)
            + at(GUIDANCE, equal_calls | headline(RECIPE), model=FLUX),
        ),
        Study(
            "Safety with embedded guidance",
            safety((1.5, GUIDANCE), equal_steps, 5, model=STUDENT) + safety((7.0,), equal_steps, 3, 5, model=STUDENT),
        ),
        Study("Ablations", at(CFG, ablations())),
        Study("G against H", at(1.5, operators(), gap_every=1)),
    ]
