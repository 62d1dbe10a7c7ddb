"""Sweep each tuned constant on the tuning seeds, and write docs/constants.md."""

from dataclasses import replace

from sampling.settings import Mode, Settings

from .. import ROOT
from .projected import Projected
from .rivals import CFG
from .runs import TUNING_SEEDS, Run, complete
from .scouted import Scouted
from .steppers import Sampler
from .tables import Distances, Table, hardware

LEAN = Settings(mode=Mode.LEAN)


def varied(run: Run, name: str, *values: float) -> dict[str, Run]:
    assert isinstance(method := run.method, Projected | Scouted)
    return {f"{name} {value:g}": replace(run, method=replace(method, constants=((name, value),))) for value in values}


def sweep(run: Run, name: str, *values: float) -> dict[str, Run]:
    """Beside plain CFG at the same settings."""
    sampler = getattr(run.method, "sampler", Sampler())
    return {f"CFG, {sampler.steps} steps": replace(run, method=CFG(sampler))} | varied(run, name, *values)


def tables() -> list[Table]:
    fast = Run(Projected(), 1.5, seeds=TUNING_SEEDS)
    coarse = replace(fast, method=Projected(sampler=Sampler(8, scheduler="linear_quadratic")))
    near = replace(fast, method=Projected(sampler=Sampler(8)), cfg=3, near_negative=True)
    lean, scouted = replace(fast, method=Projected(LEAN), cfg=4.5), replace(fast, method=Scouted(), cfg=3)
    precise = replace(fast, cfg=2, images=64, precision="fp32")
    budgets = {
        f"safeguard_budget {value}": replace(fast, method=Projected(Settings(safeguard_budget=value)))
        for value in (0.15, 0.22, 0.3, 0.4, 0.55)
    }
    few = replace(lean, method=Projected(LEAN, Sampler(10)), cfg=3)
    return [
        Table("The budget", [{"CFG": replace(fast, method=CFG())} | budgets]),
        Table("The drift", [sweep(run, "safeguard.DRIFT", 0, 0.1, 0.3, 1, 100) for run in (coarse, near)],
              "First on `linear_quadratic`, then with a negative that differs from the prompt in one colour."),
        Distances("The lead, and skipping guidance 0", [
            varied(precise, "fast.LEAD", 0, 0.5, 0.8, 1.1),
            varied(replace(precise, model="mini_sd3_distilled", cfg=6), "fast.SHRINK", 1, 4, 100),
        ]),
        Table("lean", [
            sweep(lean, "lean.MEASURED_FIRST", 1, 3, 5) | varied(lean, "fast.SHRINK", 0, 2, 4, 100)
            | varied(lean, "lean.GUIDED_UNTIL", 1),
            sweep(few, "lean.LONGEST", 0.05, 0.085, 1),
        ]),
        Table("Seed Scout", [sweep(scouted, "scout.STEPS", 8, 10, 14) | varied(scouted, "scout.EARLY", 1, 5)]),
    ]  # fmt: skip


if __name__ == "__main__":
    complete((run for table in tables() for run in table.runs()), "Sampling")
    intro = (
        f"# The tuned constants\n\nWritten by `python -m testbed search` on {hardware()}, from seeds that the "
        "benchmark does not use. [method.md](method.md#the-constants) says which values were taken, and why.\n"
    )
    text = "\n".join([intro, *(table.section() for table in tables())])
    (ROOT / "docs" / "constants.md").write_text(text, encoding="utf-8")
