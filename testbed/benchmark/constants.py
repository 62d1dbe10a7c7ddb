"""Running the pack's maths with other values for its constants."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

Constants = tuple[tuple[str, float], ...]  # names within `sampling` and their values, such as ("fast.LEAD", 0.5)


@contextmanager
def changed(constants: Constants) -> Iterator[None]:
    with ExitStack() as patches:
        for name, value in constants:
            patches.enter_context(patch(f"sampling.{name}", value))
        yield
