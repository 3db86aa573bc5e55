"""The linear map of node features, in whichever form they come."""

from typing import Any, TypeAlias

import torch
from torch import Tensor

from skgraph._compiled import threads
from skgraph.nn import _device
from skgraph.nn._blockwise import blockwise_linear
from skgraph.nn._dropout import Activation
from skgraph.nn._sparse import SparseMatrix, propagate

Features: TypeAlias = Tensor | SparseMatrix | Activation


def new_weight(
    n_inputs: int, n_outputs: int, generator: torch.Generator | None
) -> torch.nn.Parameter:
    """Draw a weight matrix by Glorot's rule."""
    weight = torch.empty(n_inputs, n_outputs)
    torch.nn.init.xavier_uniform_(weight, generator=generator)
    return torch.nn.Parameter(weight)


def head(x: Any, n_rows: int) -> Any:
    """Return the first rows; unlike a slice, it is free if those are all."""
    if x.shape[0] == n_rows:
        return x
    return x.head(n_rows) if isinstance(x, SparseMatrix) else x[:n_rows]


def linear(
    x: Features,
    weight: Tensor,
    bias: Tensor | None = None,
    hop: SparseMatrix | None = None,
) -> Tensor:
    """Return ``x @ weight + bias``, or ``hop @ x @ weight + bias``."""
    n_inputs, n_outputs = weight.shape
    if hop is not None and (isinstance(x, SparseMatrix) or n_inputs > n_outputs):
        return propagate(hop, linear(x, weight), plus=bias)  # on the narrower side
    if isinstance(x, SparseMatrix):
        return propagate(x, weight, plus=bias)
    rows = x.x if isinstance(x, Activation) else x
    if (
        rows.shape[0] * n_inputs * n_outputs >= 2 * threads.BLOCK_WORK
        and _device.uses_numba(rows.device)
        and torch.get_num_threads() == 1  # or else torch shares out the work itself
    ):
        return blockwise_linear(x, weight, bias, hop)
    rows = x.result() if isinstance(x, Activation) else x
    rows = rows if hop is None else propagate(hop, rows)
    return torch.mm(rows, weight) if bias is None else torch.addmm(bias, rows, weight)
