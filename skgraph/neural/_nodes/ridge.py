"""The exact leave-one-out errors of a ridge regression on a few hundred rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops.backend import keep_torch_serial
from skgraph.nn._ops.matmul import matmul

_PENALTIES = 0.3, 2.5, 20.0  # beside a mean squared norm of 1
_INTERCEPT = 10.0  # the square of a constant column


@dataclass(eq=False)
class Ridge:
    """Is solved in the space of the columns or of the rows, whichever are fewer."""

    inputs: Tensor
    """Centred, with a mean squared norm of 1."""
    parts: tuple["Ridge", ...] = ()

    @classmethod
    def on(cls, inputs: np.ndarray) -> "Ridge":
        sizes = np.maximum(inputs.max(axis=0), -inputs.min(axis=0))
        x = torch.from_numpy(inputs.compress(sizes > 0, axis=1)).float()
        x /= max(float(sizes.max()), 1e-30)
        x -= x.mean(dim=0)
        return cls(x.div_((x.norm() / len(x) ** 0.5).clamp(1e-5)))

    def joined(self, other: "Ridge") -> "Ridge":
        """Return the regression on the columns of both."""
        inputs = torch.cat([self.inputs, other.inputs], dim=1)
        return Ridge(inputs.mul_(0.5**0.5), (self, other))

    def errors(self, y: Tensor) -> np.ndarray:
        """Return each row's squared error on centred targets, at the best penalty."""
        x = self.inputs
        is_tall = x.shape[1] < len(x)
        gram = matmul(x.T, x) if is_tall else self._kernel + _INTERCEPT

        def left_out(penalty: float) -> np.ndarray:
            matrix = gram.clone()
            matrix.diagonal().add_(penalty)
            root = torch.linalg.cholesky(matrix)
            if is_tall:
                z = torch.linalg.solve_triangular(root, x.T, upper=False)
                residuals = y - z.T @ (z @ y)
                rest = 1 - z.square().sum(dim=0) - 1 / (len(x) + penalty / _INTERCEPT)
            else:
                inverse = torch.cholesky_inverse(root)
                residuals, rest = inverse @ y, inverse.diagonal()
            return (residuals / rest[:, None]).square().sum(dim=1).numpy()

        def best(start: int, stop: int) -> np.ndarray:
            keep_torch_serial()
            return min(map(left_out, _PENALTIES[start:stop]), key=np.mean)

        count = len(_PENALTIES)
        return min(map_blocks(best, count, count * len(x) * gram.numel()), key=np.mean)

    @cached_property
    def _kernel(self) -> Tensor:
        if self.parts:
            return (self.parts[0]._kernel + self.parts[1]._kernel) / 2
        return matmul(self.inputs, self.inputs.T)
