"""Markdown tables."""

from collections.abc import Sequence

Row = dict[str, str]


def markdown(rows: Sequence[Row]) -> str:
    """The longest row gives the columns."""
    names = max((list(row) for row in rows), key=len)
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
