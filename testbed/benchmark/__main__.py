"""Run whatever the benchmark still lacks, then write its tables and its chart."""

from .. import ROOT
from ..markdown import markdown
from . import chart
from .runs import complete
from .studies import AT_40_CALLS, DIGITS, RIVALS, SD3, STUDIES, at_equal_calls, tuned_like
from .tables import hardware
from .tuning import IMAGES, USUAL_IMAGES, climb


def tuning() -> str:
    methods = [(SD3, *each) for each in AT_40_CALLS.items()] + [
        (DIGITS, *each) for each in (AT_40_CALLS | RIVALS).items()
    ]
    climbs = {(model, name): climb(model, method) for model, name, method in methods if tuned_like(method) == method}
    scales = sorted({cfg for found in climbs.values() for cfg in found})
    rows = [
        {"Model": str(model), "Method": name}
        | {f"{cfg:g}": f"{found[cfg]:.1f}" if cfg in found else "" for cfg in scales}
        for (model, name), found in climbs.items()
    ]
    note = f"Prompts right, %, by cfg, on {USUAL_IMAGES} or {IMAGES[DIGITS.name]} images of other seeds."
    return f"## The search for each cfg\n\n{note}\n\n{markdown(rows)}\n"


if __name__ == "__main__":
    sections = []
    for study in STUDIES:
        table = study()
        complete(table.runs(), table.title)
        sections.append(table.section())
        print(sections[-1], flush=True)
    chart.draw(at_equal_calls().groups, ROOT / "docs" / "images" / "chart.png")
    intro = (
        f"# Benchmark tables\n\nWritten by `python -m testbed benchmark` on {hardware()}. "
        "[benchmark.md](benchmark.md) explains the columns and what the figures show.\n"
    )
    (ROOT / "docs" / "benchmark-tables.md").write_text("\n".join([intro, *sections, tuning()]), encoding="utf-8")
