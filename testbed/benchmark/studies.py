"""Which runs the benchmark makes, and which table each belongs to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sampling.settings import Mode, Operator, Settings

from . import rivals
from .methods import Method, Plain, Projected
from .runs import TUNING_SEEDS, Run

CFG, SWEEP = 3.0, (1.5, 3.0, 4.5, 7.0)
FLUX, HELD_OUT, FLUX_GUIDANCE = "mini_flux", "mini_sd3_shallow", 3.5


def fast(steps: int = 20, sampler: str = "euler", **settings: Any) -> Projected:
    return Projected(Settings(**settings), steps, sampler)


def exact(steps: int = 20, **settings: Any) -> Projected:
    return fast(steps, mode=Mode.EXACT, **settings)


def authors(steps: int = 20, **settings: Any) -> Projected:
    return exact(steps, operator=Operator.H_THEN_G, safeguard=False, **settings)


DEFAULT, PLAIN, SINGLE = "CFG-MP+ fast (default)", "CFG, Euler", "Authors, K=1"
HEADLINE: dict[str, Method] = {
    DEFAULT: fast(),
    PLAIN: Plain(29),
    SINGLE: authors(iterations=1),
    "Authors' demo": authors(10),
    "Authors' recipe": authors(),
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


@dataclass(frozen=True)
class Study:
    title: str
    rows: list[tuple[str, Run]]  # the first is what the others are compared with


def trials(method: Method) -> list[Run]:
    grid = (1.5, 2.0, 3.0) if isinstance(method, Projected) else (2.0, 3.0, 4.5)  # a projection adds to the scale
    return [Run(method, cfg, images=128, seeds=TUNING_SEEDS) for cfg in grid]


def tuning() -> list[Run]:
    return [run for method in (RIVALS | HEADLINE).values() for run in trials(method)]


def tuned(methods: dict[str, Method], **rest: Any) -> list[tuple[str, Run]]:
    """Each method at the cfg that drew most prompts right on the tuning seeds."""
    return [
        (name, Run(method, max(trials(method), key=lambda run: int(run.load()["right"].sum())).cfg, **rest))
        for name, method in methods.items()
    ]


def fidelity(cfg: float, **rest: Any) -> list[tuple[str, Run]]:
    methods: dict[str, Method] = {DEFAULT: fast(), "CFG-MP+ exact": exact(), "CFG, Euler, same steps": Plain(20)}
    return [(name, Run(method, cfg, **rest)) for name, method in methods.items()]


def safety() -> Iterator[tuple[str, Run]]:
    for cfg in (1.5, 7.0):
        yield PLAIN, Run(Plain(29), cfg)
        yield "fast, K=5", Run(fast(iterations=5), cfg)
        yield "exact, K=5", Run(exact(iterations=5), cfg)


def ablations() -> list[tuple[str, Run]]:
    methods: dict[str, Method] = {
        DEFAULT: fast(),
        **{f"K={count}": fast(iterations=count) for count in (1, 2, 5)},
        "Anderson off": fast(anderson=False),
        **{f"step_fraction {value}": fast(step_fraction=value) for value in (0.25, 0.75)},
        "exact, 10 steps": exact(10),
        "exact, 10 steps, m=2": exact(10, anderson_window=2),
        "exact, 10 steps, beta=0.5": exact(10, anderson_damping=0.5),
        "fast, 10 steps": fast(10),
        "CFG, Euler, 10 steps": Plain(10),
    }
    return [(name, Run(method, CFG)) for name, method in methods.items()]


def operators() -> Iterator[tuple[str, Run]]:
    """The paper's Figure 4, at its cfg. It is about r, which one chunk measures well."""
    variants: dict[str, dict[str, Any]] = {
        "plain": {"anderson": False},
        "Anderson": {},
        "unlimited": {"safeguard": False},
    }
    for operator in (Operator.G, Operator.H):
        for name, settings in variants.items():
            for count in (2, 4):
                method = exact(operator=operator, iterations=count, **settings)
                yield f"{operator.value}, {name}, K={count}", Run(method, 1.5, images=32)


def studies() -> list[Study]:
    """Needs the tuning runs."""
    on_flux: dict[str, Method] = {"CFG, Euler, equal calls": Plain(52), "Authors' recipe": authors()}
    held_out = [(name, replace(run, model=HELD_OUT)) for name, run in tuned(HEADLINE)[1:]]
    in_bf16 = [(name, replace(run, precision="bf16")) for name, run in tuned(HEADLINE)[3:]]
    return [
        Study("Rivals at equal calls", tuned(HEADLINE | RIVALS)),
        Study("Fast against exact", fidelity(CFG)),
        Study(
            "The Flux miniature",
            fidelity(FLUX_GUIDANCE, model=FLUX) + [(n, Run(m, FLUX_GUIDANCE, model=FLUX)) for n, m in on_flux.items()],
        ),
        Study("The held-out model", fidelity(CFG, model=HELD_OUT) + held_out),
        Study("Sweep of cfg", [(name, Run(HEADLINE[name], cfg)) for cfg in SWEEP for name in (PLAIN, DEFAULT)]),
        Study("Safety at K=5", list(safety())),
        Study("bf16", [(f"{DEFAULT}, fp32", Run(fast(), CFG)), *fidelity(CFG, precision="bf16"), *in_bf16]),
        Study("Ablations", ablations()),
        Study("G against H", list(operators())),
        Study("Headline", [*tuned(HEADLINE, images=2048)[:2], (SINGLE, Run(HEADLINE[SINGLE], CFG, images=2048))]),
    ]
