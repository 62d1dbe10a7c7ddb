"""Run whatever the benchmark still lacks, then write its tables and plots."""

from .. import ROOT
from . import plots, tables
from .runs import complete
from .studies import studies, tuning

if __name__ == "__main__":
    complete(tuning(), "Tuning cfg")
    planned = studies()
    complete((run for study in planned for _, run in study.rows), "Sampling")
    intro = (
        f"# Benchmark tables\n\nWritten by `python -m testbed benchmark` on {tables.hardware()}. "
        "[benchmark.md](benchmark.md) explains the columns and what the figures show.\n"
    )
    sections = (tables.section(study) + plots.draw(study, ROOT / "docs") for study in planned)
    (ROOT / "docs" / "benchmark-tables.md").write_text("\n".join([intro, *sections]), encoding="utf-8")
