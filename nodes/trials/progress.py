"""One progress bar over many runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import comfy.model_management
import comfy.utils


class Progress:
    """It sends no latent preview, which would stay on the node in place of the result."""

    def __init__(self, runs: int, steps: int) -> None:
        self.bar, self.steps = comfy.utils.ProgressBar(runs * steps), steps

    @contextmanager
    def run(self) -> Iterator[Callable[[Any], None]]:
        """Gives what to call after each step. Some samplers call it more or less often than they have steps."""
        end = self.bar.current + self.steps

        def on_step(denoised: Any) -> None:
            comfy.model_management.throw_exception_if_processing_interrupted()
            self.bar.update_absolute(min(self.bar.current + 1, end))

        yield on_step
        self.bar.update_absolute(end)

    def skip(self) -> None:
        """A run that turned out to be needless."""
        self.bar.update_absolute(self.bar.current + self.steps)
