"""What layers share that add up their neighbours, and do not average them."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph.graph._blocks import row_blocks
from skgraph.nn._ops.linear import new_weight
from skgraph.nn.conv.base import Conv


class SumConv(Conv):
    """A layer that multiplies sums by ``scale * weight``.

    An estimator sets ``scale`` once, to undo the geometric mean of the degrees. The
    layer can learn the same functions, and one learning rate suits all graphs.
    """

    scale: Tensor

    def __init__(
        self,
        n_inputs: int,
        n_units: int,
        n_outputs: int,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__(n_inputs, n_outputs)
        self.weight = new_weight(n_inputs, n_units, generator)
        self.register_buffer("scale", torch.ones(()))

    def calibrate(self, operator: sparse.csr_array) -> None:
        self.scale.fill_(undoing_degrees(operator))


def undoing_degrees(operator: sparse.csr_array, plus: float = 0.0) -> float:
    """Return one over the geometric mean of the rows' sums that are not 0."""
    degrees = plus + np.concatenate(
        [rows.sum(axis=1, dtype=np.float64) for rows, _ in row_blocks(operator)]
    )
    return np.exp(-np.log(degrees[degrees > 0]).mean()) if degrees.any() else 1.0
