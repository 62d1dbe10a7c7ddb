"""The least-squares problem of Algorithm 2, solved for each batch item."""

import torch
from torch import Tensor

from .vectors import dot

DEPENDENT = 1e-6  # a column with less than this share of its square outside the earlier ones is float32 noise


def least_squares(columns: list[Tensor], target: Tensor, ridge: Tensor | float = 0.0) -> list[Tensor]:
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


def weights(F: list[Tensor], ridge: Tensor | float) -> list[Tensor]:
    """The alpha that minimises |F alpha|, oldest first. The newest residual's is left out: it brings the sum to 1."""
    return least_squares([F[-1] - older for older in F[-2::-1]], F[-1], ridge)[::-1]
