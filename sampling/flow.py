"""Flow coordinates: the paper's x_t = (1 - s) image + s noise, from the way a sampler holds a latent."""

from enum import Enum

from torch import Tensor


class Coordinates(Enum):
    FLOW = "x = (1 - sigma) image + sigma noise"
    EXPLODING = "x = image + sigma noise"

    def scale(self, sigma: Tensor) -> Tensor:
        """k, such that the sampler's latent is k x_t."""
        return 1 + sigma * (self is Coordinates.EXPLODING)

    def level(self, sigma: Tensor) -> Tensor:
        """s, which falls from 1 to 0. The paper's t is 1 - s."""
        return sigma / self.scale(sigma)

    def latent(self, x: Tensor, sigma: Tensor) -> Tensor:
        """x_t, which for a flow model is no copy."""
        return x if self is Coordinates.FLOW else x / self.scale(sigma)
