"""Which runs the benchmark makes, and which table each belongs to."""

from dataclasses import replace
from typing import Any

from sampling.settings import Mode, Operator, Settings

from . import rivals
from .projected import Projected
from .rivals import CFG
from .runs import Method, Run
from .scouted import Scouted
from .steppers import Sampler
from .tables import Distances, Grid, Table
from .tuning import best_cfg

SD3, LOOSE, DIGITS, DISTILLED, FLUX = "mini_sd3", "mini_sd3_loose", "mini_digits", "mini_sd3_distilled", "mini_flux"
HEADLINE = 2048  # images


def ours(sampler: Sampler | None = None, **settings: Any) -> Projected:
    return Projected(Settings(**settings), sampler or Sampler())


def lean(sampler: Sampler | None = None) -> Projected:
    return ours(sampler, mode=Mode.LEAN)


def authors(steps: int) -> Projected:
    return ours(Sampler(steps), mode=Mode.EXACT, operator=Operator.H_THEN_G, safeguard=False)


CONTROL = replace(ours(), constants=(("fast.LEAD", 0.0), ("safeguard.DRIFT", 0.0)))
# Each at the steps that cost about 40 calls, or 28 for lean, and then at about half of that.
AT_COST: dict[str, list[CFG | Projected]] = {
    "CFG (KSampler)": [CFG(Sampler(steps)) for steps in (20, 14, 10)],
    "fast": [ours(Sampler(steps)) for steps in (20, 10)],
    "lean": [lean(Sampler(steps)) for steps in (20, 13)],
    "lean, dpmpp_2m": [lean(Sampler(steps, "dpmpp_2m")) for steps in (20, 13)],
    "CFG, dpmpp_2m": [CFG(Sampler(steps, "dpmpp_2m")) for steps in (20, 10)],
    "CFG-Zero*": [rivals.ZeroStar(Sampler(steps)) for steps in (21, 11)],
    "Rectified-CFG++": [rivals.Rectified(Sampler(steps)) for steps in (13, 7)],
    "APG": [rivals.APG(Sampler(steps)) for steps in (20, 10)],
    "Guidance interval": [rivals.Interval(Sampler(steps)) for steps in (24, 12)],
    "Gap reuse": [rivals.GapReuse(Sampler(steps)) for steps in (26, 13)],
    "Z-sampling": [rivals.Zigzag(Sampler(steps)) for steps in (9, 5)],
    "FSG": [rivals.Foresight(Sampler(steps)) for steps in (12, 4)],
    "Re-sampling": [rivals.Resampling(Sampler(steps)) for steps in (10, 5)],
    "CFG, ancestral Euler": [CFG(Sampler(steps, "euler_ancestral")) for steps in (20, 10)],
}
AUTHORS = {"Authors' recipe": authors(20)}


def against_tuned_cfg() -> Table:
    groups = []
    for model in (SD3, LOOSE, DIGITS, DISTILLED):
        best = best_cfg(CFG(), model)
        # With embedded guidance the projection costs calls, which plain sampling may spend on steps.
        rival = CFG(Sampler(34 if model == DISTILLED else 20))
        group = {"CFG at its best cfg": Run(rival, best, HEADLINE, model)}
        group |= {f"fast, from {cfg:g}": Run(ours(), cfg, HEADLINE, model) for cfg in sorted({1.5, best})}
        groups.append(group | {"Control: no offsets": Run(CONTROL, 1.5, HEADLINE, model)})
    return Table("Against tuned CFG", groups)


def never_worse() -> Grid:
    samplers = [Sampler(steps) for steps in (3, 4, 8, 20, 40)]
    samplers += [Sampler(steps, scheduler=name) for name in ("karras", "linear_quadratic") for steps in (8, 20)]
    groups = [
        {
            "CFG": Run(CFG(sampler), cfg, 256, model),
            f"{sampler.steps} {sampler.scheduler}": Run(ours(sampler), cfg, 256, model),
        }
        for model in (SD3, LOOSE, DIGITS, DISTILLED, FLUX)
        for sampler in samplers
        for cfg in (1.5, 3.0, 7.0)
    ]
    note = (
        "Each cell is `fast` less KSampler at the same settings: points of prompts right / FD / points burnt. ▲ marks "
        "a gain beyond the paired 95% interval and ▼ a loss. Where nothing differs, chance marks one figure in 40 ▼."
    )
    return Grid("Against KSampler at the same settings", groups, note)


def extremes() -> Table:
    few = Sampler(8)
    return Table(
        "Extreme settings",
        [
            {"CFG": Run(CFG(), 2), "fast, iterations 32": Run(ours(iterations=32), 2)},
            {
                "CFG, 8 steps, nearly equal prompts": Run(CFG(few), 3, near_negative=True),
                "fast, the same": Run(ours(few), 3, near_negative=True),
            },
            {
                "CFG, 8 steps": Run(CFG(few), 2, 128),
                "exact, 8 steps": Run(ours(few, mode=Mode.EXACT), 2, 128),
                "exact, 8 steps, iterations 32": Run(ours(few, mode=Mode.EXACT, iterations=32), 2, 128),
            },
            {"Plain": Run(CFG(), 30, model=DISTILLED), "fast": Run(ours(), 30, model=DISTILLED)},
        ],
    )


def distances() -> Distances:
    cases = [(SD3, (1.5, 2, 3, 4)), (LOOSE, (1.5, 3)), (DIGITS, (1.5, 3)), (DISTILLED, (1.5, 3.5)), (FLUX, (3.5,))]
    groups = [{"20 steps": Run(ours(), cfg, 64, model, "fp32")} for model, scales in cases for cfg in scales]
    samplers = {name: Sampler(20, name) for name in ("dpmpp_2m", "euler_ancestral")} | {"10 steps": Sampler(10)}
    return Distances(
        "fast against exact", [*groups, {n: Run(ours(s), 2, 64, SD3, "fp32") for n, s in samplers.items()}]
    )


def lean_mode() -> Table:
    def group(model: str, cfg: float, images: int) -> dict[str, Run]:
        methods: dict[str, Method] = {"CFG": CFG(), "lean": lean()}
        methods |= {} if model == DISTILLED else {"CFG, 14 steps": CFG(Sampler(14))}
        return {name: Run(method, cfg, images, model) for name, method in methods.items()}

    groups = [group(model, cfg, HEADLINE if cfg == 3 else 1024) for model in (SD3, DIGITS) for cfg in (1.5, 3.0, 7.0)]
    for sampler in (Sampler(10), Sampler(13)):
        runs = {"CFG": Run(CFG(sampler), 3, 1024), "lean": Run(lean(sampler), 3, 1024)}
        groups.append({f"{name}, {sampler.steps} steps": run for name, run in runs.items()})
    return Table("lean", [*groups, group(DISTILLED, 1.5, 1024), group(DISTILLED, 3.0, 1024)])


def rivals_by_cost() -> Table:
    group = {
        f"{name}, {method.sampler.steps} steps": Run(method, best_cfg(methods[0]), 1024)
        for name, methods in AT_COST.items()
        for method in methods
    }
    group |= {f"{name}, 20 steps": Run(method, best_cfg(method), 1024) for name, method in AUTHORS.items()}
    return Table("Rivals", [group], "Each method has the cfg that was best at its first row's steps.")


def seed_scout() -> Table:
    ancestral = CFG(Sampler(20, "euler_ancestral"))
    headline: dict[str, Method] = {"Any seed": CFG(), "Scouted seed": Scouted(), "Any seed, 44 steps": CFG(Sampler(44))}
    others: dict[str, Method] = {
        "Any seed, Euler": CFG(),
        "CFG-Rejection's rule": Scouted(rule="CFG-Rejection"),
        "Any seed, ancestral Euler, 44 steps": CFG(Sampler(44, "euler_ancestral")),
    }
    noisy: dict[str, Method] = {"Any seed, ancestral Euler": ancestral, "Scouted, ancestral Euler": Scouted(ancestral)}
    groups = [
        {name: Run(method, 3, images, model) for name, method in methods.items()}
        for model in (SD3, DIGITS)
        for methods, images in ((headline, HEADLINE), (others, 512), (noisy, 512))
    ]
    return Table("Seed Scout", groups, "Four candidates, then 20 steps unless stated.")


STUDIES = [against_tuned_cfg, lean_mode, seed_scout, distances, never_worse, extremes, rivals_by_cost]
