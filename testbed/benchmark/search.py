"""Sweep the tuned constants on the tuning seeds, and write docs/constants.md."""

from dataclasses import replace

from .. import ROOT
from .rivals import CFG
from .runs import TUNING_SEEDS, Run, complete
from .steppers import Sampler
from .studies import DIGITS, DISTILLED, PLAIN_DIGITS, lean, ours
from .tables import FromExact, FromFast, Table, hardware, projected


def varied(run: Run, name: str, *values: float) -> dict[str, Run]:
    methods = {f"{name} {value:g}": replace(projected(run), constants=((name, value),)) for value in values}
    return {label: replace(run, method=method) for label, method in methods.items()}


def tables() -> list[Table]:
    fast = Run(DIGITS, ours(), 2.5, 256, TUNING_SEEDS)
    budgets = {f"safeguard_budget {value}": ours(safeguard_budget=value) for value in (0.2, 0.3, 0.45)}
    by_budget = {name: replace(fast, method=each, cfg=1.5) for name, each in ({"KSampler": CFG()} | budgets).items()}
    by_drift = {"KSampler": replace(fast, method=CFG())} | varied(fast, "safeguard.DRIFT", 0, 0.4, 0.8, 1.6)
    few, embedded = replace(fast, images=32), Run(DISTILLED, ours(), 3.5, 32, TUNING_SEEDS)
    usual = replace(few, method=lean(), cfg=4.0)
    long = replace(usual, model=PLAIN_DIGITS, method=lean(Sampler(40)))
    leans = [varied(usual, "lean.TOLERANCE", 0.005, 0.0135, 0.04), varied(long, "lean.GROWTH", 1, 2)]
    leans.append(varied(replace(embedded, method=lean(), cfg=1.5), "lean.OWN_TOLERANCE", 0.0135, 0.05))
    return [
        Table("The budget and the drift", [by_budget, by_drift]),
        FromExact("fast", [varied(few, "fast.LEAD", 0, 0.9, 1.3), varied(embedded, "fast.SHRINK", 1, 8)]),
        FromFast("lean", leans),
    ]


if __name__ == "__main__":
    complete((run for table in tables() for run in table.runs()), "Sampling")
    intro = (
        f"# The tuned constants\n\nWritten by `python -m testbed search` on {hardware()}, from seeds that the "
        "benchmark does not report on. [method.md](method.md#the-constants) says which values were taken, and why.\n"
    )
    text = "\n".join([intro, *(table.section() for table in tables())])
    (ROOT / "docs" / "constants.md").write_text(text, encoding="utf-8")
