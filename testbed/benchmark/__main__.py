"""Run whatever the benchmark still lacks, then write its tables and its chart."""

from .. import ROOT
from . import chart
from .rivals import CFG
from .runs import complete
from .studies import AT_COST, AUTHORS, DIGITS, DISTILLED, LOOSE, SD3, STUDIES, rivals_by_cost
from .tables import hardware, markdown
from .tuning import IMAGES, climb


def tuning() -> str:
    climbs = {(SD3, name): climb(methods[0], SD3) for name, methods in AT_COST.items()}
    climbs |= {(SD3, name): climb(method, SD3) for name, method in AUTHORS.items()}
    climbs |= {(model, "CFG (KSampler)"): climb(CFG(), model) for model in (LOOSE, DIGITS, DISTILLED)}
    scales = sorted({cfg for found in climbs.values() for cfg in found})
    rows = [
        {"Model": model, "Method": name} | {f"{cfg:g}": f"{found[cfg]:.1f}" if cfg in found else "" for cfg in scales}
        for (model, name), found in climbs.items()
    ]
    note = f"Prompts right, %, by cfg, on {IMAGES} images of other seeds."
    return f"## The search for each cfg\n\n{note}\n\n{markdown(rows)}\n"


if __name__ == "__main__":
    sections = []
    for study in STUDIES:
        table = study()
        complete(table.runs(), table.title)
        sections.append(table.section())
        print(sections[-1], flush=True)
    chart.draw(rivals_by_cost().groups[0], ROOT / "docs" / "images" / "chart.png")
    intro = (
        f"# Benchmark tables\n\nWritten by `python -m testbed benchmark` on {hardware()}. "
        "[benchmark.md](benchmark.md) explains the columns and what the figures show.\n"
    )
    (ROOT / "docs" / "benchmark-tables.md").write_text("\n".join([intro, *sections, tuning()]), encoding="utf-8")
