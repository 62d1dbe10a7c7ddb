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


def fidelity(steps: int = 20, sampler: str = "euler") -> dict[str, Method]:
    """The three runs that Off needs."""
    setting = f"{steps} steps of {sampler}"
    return {
        f"fast, {setting}": fast(steps, sampler),
        f"exact, {setting}": exact(steps, sampler=sampler),
        f"CFG, {setting}": Plain(steps, sampler),
    }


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
    """The paper's Figure 4. It is about r, which one chunk measures well."""
    variants: dict[str, dict[str, Any]] = {
        "plain": {"anderson": False},
        "Anderson": {},
        "unlimited": {"safeguard": False},
    }
    return {
        f"{operator.value}, {name}, K={count}": exact(operator=operator, iterations=count, **settings)
        for operator in (Operator.G, Operator.H)
        for name, settings in variants.items()
        for count in (2, 4)
    }


def studies() -> list[Study]:
    """Needs the tuning runs."""
    equal_calls: dict[str, Method] = {"CFG, 52 steps of euler": Plain(52)}
    distilled = fidelity() | equal_calls | headline(RECIPE)
    other_samplers = fidelity(sampler="dpmpp_2m") | fidelity(sampler="euler_ancestral") | fidelity(10)
    in_bf16 = at(CFG, fidelity(), precision="bf16") + at(7.0, headline(PLAIN) | guarded(5), precision="bf16")
    return [
        Study("Each at its tuned cfg", tuned(*HEADLINE, images=2048) + at(2.0, headline(PLAIN), images=2048)),
        Study("All at one cfg", at(CFG, fidelity() | headline(PLAIN, SINGLE), images=2048)),
        Study("Rivals at equal calls", tuned(*HEADLINE, *RIVALS)),
        Study("Other samplers and fewer steps", at(CFG, other_samplers)),
        Study("Sweep of cfg", sweep()),
        Study("Safety", [row for cfg in (1.5, CFG, 7.0) for row in at(cfg, headline(PLAIN) | guarded(2, 3, 5))]),
        Study("bf16", in_bf16 + tuned(DEMO, RECIPE, precision="bf16")),
        Study("The held-out model", at(CFG, fidelity() | headline(SINGLE, DEMO, RECIPE), model=HELD_OUT)),
        Study("Sweep of cfg on the held-out model", sweep(model=HELD_OUT)),
        Study(
            "Embedded guidance",
            at(GUIDANCE, distilled | headline(SINGLE), model=STUDENT)
            + at(1.5, {"fast, 20 steps of euler": fast()} | equal_calls, model=STUDENT)
            + at(7.0, {"CFG, 20 steps of euler": Plain(20)} | guarded(5), model=STUDENT),
        ),
        Study("The Flux miniature", at(GUIDANCE, distilled, model=FLUX)),
        Study("Ablations", at(CFG, ablations())),
        Study("G against H", at(1.5, operators(), images=32)),
    ]
