"""Run whatever the benchmark still lacks, then write its tables and its chart."""

from itertools import product

from .. import ROOT
from ..markdown import markdown
from . import chart
from .runs import complete
from .studies import AT_40_CALLS, DIGITS, RIVALS, SD3, STUDIES, at_equal_calls, search
from .tables import hardware
from .tuning import climb


def tuning() -> str:
    cases = [*product((SD3, DIGITS), AT_40_CALLS), *product([DIGITS], RIVALS)]
    searches = {(model, name): search(model, name) for model, name in cases if not name.startswith("lean")}
    scales = sorted({cfg for each in searches.values() for cfg in climb(*each)})
    rows = []
    for (model, name), each in searches.items():
        found = {f"{cfg:g}": f"{right:.1f}" for cfg, right in climb(*each).items()}
        rows.append(
            {"Model": str(model), "Method": name, "Images": str(each[2])} | {f"{cfg:g}": "" for cfg in scales} | found
        )
    return f"## The search for each cfg\n\nPrompts right, %, by cfg, on other seeds.\n\n{markdown(rows)}\n"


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
