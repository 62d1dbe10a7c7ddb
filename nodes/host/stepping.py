"""The model that the base sampler is given: it projects the latent at the call that opens each planned step."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from .rehearsal import Script, unsupported

# Step index, latent, sigma and the call's keyword arguments, to the move and the guided prediction after it.
Project = Callable[[int, Tensor, Tensor, dict[str, Any]], tuple[Tensor, Tensor]]


class Stepping:
    """Follows the rehearsed script and gets each move into the sampler's state."""

    def __init__(self, model: Any, script: Script, schedule: list[float], planned: set[int], project: Project) -> None:
        self.model, self.script, self.schedule, self.project = model, script, schedule, project
        self.planned = {script.openings[step]: step for step in planned}
        self.calls = self.steps = 0
        self.offset: Tensor | None = None  # the sum of move / sigma, for samplers that keep their latent to themselves

    def shifted(self, x: Tensor, sigma: float) -> Tensor:
        return x if self.offset is None else x.add(self.offset, alpha=sigma)

    def call(self, x: Tensor, sigma: Tensor, **arguments: Any) -> Tensor:
        call, self.calls = self.calls, self.calls + 1
        if not self.script.in_place:  # then every call opens a step
            x = self.shifted(x, self.schedule[call])
        if call not in self.planned:
            return self.model(x, sigma, **arguments)
        move, guided = self.project(self.planned[call], x, sigma, arguments)
        if self.script.in_place:
            x.add_(move)
        else:
            move /= self.schedule[call]
            self.offset = move if self.offset is None else self.offset.add_(move)
        return guided

    def end_step(self, name: str) -> None:
        if self.script.openings[self.steps : self.steps + 1] != [self.calls - 1]:
            raise unsupported(name, "varies its model calls with the image")
        self.steps += 1
