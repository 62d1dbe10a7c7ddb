"""Which runs the benchmark makes, and which table each belongs to."""

from itertools import product
from typing import Any

from sampling.settings import Mode, Operator, Settings

from ..enlarged import K
from . import rivals
from .network import Miniature
from .projected import Projected
from .rivals import CFG
from .runs import Method, Negative, Run
from .scouted import Scouted
from .steppers import Sampler
from .tables import FromExact, FromFast, Grid, Table
from .tuning import best_cfg

SD3, DIGITS, LOOSE, DISTILLED = (
    Miniature(name, K) for name in ("mini_sd3", "mini_digits", "mini_sd3_loose", "mini_sd3_distilled")
)
PLAIN_SD3, PLAIN_DIGITS, PLAIN_DISTILLED = (model._replace(k=1) for model in (SD3, DIGITS, DISTILLED))
LEAN_STEPS = 30  # at which lean makes about 40 calls on the enlarged miniatures


def images(model: Miniature, usual: int) -> int:
    """mini_digits costs a fifth of the others, and gets twice the images."""
    return 2 * usual if model.name == DIGITS.name else usual


def ours(sampler: Sampler | None = None, **settings: Any) -> Projected:
    return Projected(Settings(**settings), sampler or Sampler())


def lean(sampler: Sampler | None = None) -> Projected:
    return ours(sampler, mode=Mode.LEAN)


AT_40_CALLS: dict[str, CFG | Projected] = {
    "KSampler": CFG(),
    "fast": ours(),
    f"lean, {LEAN_STEPS} steps": lean(Sampler(LEAN_STEPS)),
    "KSampler, dpmpp_2m": CFG(Sampler(20, "dpmpp_2m")),
    "KSampler, euler_ancestral": CFG(Sampler(20, "euler_ancestral")),
    "KSampler, lcm": CFG(Sampler(20, "lcm")),
}
RIVALS: dict[str, CFG | Projected] = {
    "CFG-Zero*": rivals.ZeroStar(Sampler(21)),
    "Rectified-CFG++": rivals.Rectified(Sampler(13)),
    "APG": rivals.APG(),
    "Guidance interval": rivals.Interval(Sampler(24)),
    "Gap reuse": rivals.GapReuse(Sampler(26)),
    "Z-sampling": rivals.Zigzag(Sampler(9)),
    "FSG": rivals.Foresight(Sampler(12)),
    "Re-sampling": rivals.Resampling(Sampler(10)),
    "Authors' recipe": ours(mode=Mode.EXACT, operator=Operator.H_THEN_G, safeguard=False),
}


def search(model: Miniature, name: str) -> tuple[Miniature, Method, int]:
    """How a method's best cfg is searched for. lean draws fast's picture, so it takes fast's."""
    if name in RIVALS:
        return model, RIVALS[name], 192
    return model, ours() if name.startswith("lean") else AT_40_CALLS[name], 512 if model == DIGITS else 192


def at_best(model: Miniature, methods: dict[str, CFG | Projected], count: int) -> dict[str, Run]:
    return {name: Run(model, each, best_cfg(*search(model, name)), count) for name, each in methods.items()}


def at_equal_calls() -> Table:
    groups = [at_best(model, AT_40_CALLS, images(model, 768)) for model in (SD3, DIGITS)]
    return Table("At equal calls", groups, "Each method is at its best cfg, and takes 20 steps unless stated.")


def against_ksampler() -> Grid:
    cases = [*product((SD3, DIGITS, PLAIN_SD3, PLAIN_DIGITS), (4, 8, 20, 40)), (LOOSE, 20), (DISTILLED, 20)]
    groups = [
        {
            "KSampler": Run(model, CFG(Sampler(steps)), cfg, images(model, 128)),
            str(steps): Run(model, ours(Sampler(steps)), cfg, images(model, 128)),
        }
        for model, steps in cases
        for cfg in (1.5, 2.5, 4.0, 7.0)
    ]
    note = (
        "Each cell is `fast` against KSampler at the same settings: the change in points of prompts right / the change "
        "in FD / contrast. ▲ marks a gain beyond the paired 95% interval and ▼ a loss. Where nothing differs, chance "
        "marks one figure in 40 ▼."
    )
    return Grid("Against KSampler at the same settings", groups, note)


def negatives() -> Table:
    groups = [
        {
            f"{name}, negative: {negative}": Run(model, method, 1.5, images(model, count), negative=negative)
            for name, method in (("KSampler", CFG()), ("fast", ours()))
        }
        for model in (SD3, DIGITS, PLAIN_DIGITS)
        for negative, count in ((Negative.UNRELATED, 192), (Negative.COUNT, 64), (Negative.COLOUR, 64))
    ]
    return Table("Real negatives", groups)


def lean_mode() -> FromFast:
    usual = [(Sampler(), 4.0), (Sampler(40), 4.0), (Sampler(10), 7.0), (Sampler(20, "lcm"), 4.0)]
    others = [(Sampler(), 1.5), (Sampler(), 7.0), (Sampler(8), 2.5), (Sampler(denoise=0.3), 4.0)]
    others += [(Sampler(20, name), 4.0) for name in ("dpmpp_2m", "euler_ancestral")]
    others += [(Sampler(scheduler=name), 4.0) for name in ("karras", "linear_quadratic")]
    cases = [*product((SD3, PLAIN_SD3), usual), *product((DIGITS, PLAIN_DIGITS), usual + others)]
    cases += product((DISTILLED, PLAIN_DISTILLED), [(Sampler(), 1.5), (Sampler(), 3.5)])
    groups = [{"lean": Run(model, lean(sampler), cfg, images(model, 64))} for model, (sampler, cfg) in cases]
    return FromFast("lean against fast", groups)


def distances() -> FromExact:
    models = SD3, DIGITS, DISTILLED, PLAIN_SD3, PLAIN_DIGITS
    groups = [{"fast": Run(model, ours(), cfg, images(model, 32))} for model in models for cfg in (2.0, 4.0)]
    return FromExact("fast against exact", groups)


def seed_scout() -> Table:
    euler, ancestral = CFG(), CFG(Sampler(20, "euler_ancestral"))
    cases = [(SD3, euler), (DIGITS, euler), (PLAIN_DIGITS, euler), (SD3, ancestral), (DIGITS, ancestral)]
    groups = [
        {
            f"{name}, {then.sampler.name}": Run(model, method, 2.5, images(model, 384))
            for name, method in (("Any seed", then), ("Best of four", Scouted(then)))
        }
        for model, then in cases
    ]
    return Table("Seed Scout", groups, "Calls include the scouting and the 20 steps after it.")


def other_methods() -> Table:
    methods = {name: AT_40_CALLS[name] for name in ("KSampler", "fast")} | RIVALS
    return Table("Other guidance methods", [at_best(DIGITS, methods, 512)], "Each method is at its best cfg.")


STUDIES = [at_equal_calls, against_ksampler, negatives, lean_mode, distances, seed_scout, other_methods]
