"""Anderson(m, beta) mixing, the paper's Algorithm 2, with weights per batch item."""

import torch
from torch import Tensor

from .settings import Settings
from .vectors import dot

RIDGE = 1e-8  # the authors'. Being absolute it depends on the latent's size, so the safeguard does without it
DEPENDENT = 1e-6  # a change with less than this share of its square outside the newer ones is float32 noise


def least_squares(columns: list[Tensor], target: Tensor, ridge: float = 0.0) -> list[Tensor]:
    """Weights w that minimise |target - sum w_j columns_j|. A column that adds nothing to earlier ones gets 0.

    Gauss-Jordan elimination on the normal equations: it runs on every device and never waits for one.
    """
    size = len(columns)
    gram = {(i, j): dot(columns[i], columns[j]) + ridge * (i == j) for i in range(size) for j in range(i, size)}
    rows = [
        torch.stack([*(gram[min(i, j), max(i, j)] for j in range(size)), dot(columns[i], target)]) for i in range(size)
    ]
    for i in range(size):
        pivot = torch.where(rows[i][i] > DEPENDENT * gram[i, i], rows[i] / rows[i][i], 0.0)
        rows = [pivot if j == i else row - row[i] * pivot for j, row in enumerate(rows)]
    return [row[-1] for row in rows]


class Anderson:
    """The history of one projection, kept as differences, so that the weights sum to one by construction."""

    def __init__(self, settings: Settings, first_residual: Tensor) -> None:
        self.window, self.damping = settings.anderson_window, settings.anderson_damping
        self.ridge = 0.0 if settings.safeguard else RIDGE
        self.residual, self.target = first_residual, self.damping * first_residual
        self.residual_changes: list[Tensor] = []  # newest first
        self.target_changes: list[Tensor] = []

    def mix(self, move: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        """The next iterate, and how the residual has changed. Iterates are measured from the start."""
        self.residual_changes.insert(0, change := residual - self.residual)
        self.residual = residual
        target = torch.add(move, residual, alpha=self.damping)
        self.target_changes.insert(0, torch.sub(target, self.target, out=self.target))
        self.target = target
        weights = least_squares(self.residual_changes, residual, self.ridge)
        mixed = target.clone()
        for weight, target_change in zip(weights, self.target_changes, strict=True):
            mixed.addcmul_(weight, target_change, value=-1)
        del self.residual_changes[self.window - 1 :], self.target_changes[self.window - 1 :]
        return mixed, change
