"""The linear layer on node features, in whichever form they come."""

from typing import TypeAlias

import torch
from torch import Tensor

from skgraph._compiled import threads
from skgraph._compiled.linalg.product import COST
from skgraph.nn._ops import backend
from skgraph.nn._ops.blockwise import blockwise_linear
from skgraph.nn._ops.concat import concat_with_own
from skgraph.nn._ops.dense import NARROW, type_for
from skgraph.nn._ops.dropout import Activation, activated
from skgraph.nn._ops.sparse import SparseMatrix, head, propagate

Features: TypeAlias = Tensor | SparseMatrix | Activation
"""`linear` uses an `Activation` up: to read features twice, call `activated` first."""

# A narrow product gains from `blockwise_linear` as if it cost this many ordinary ones.
_NARROW_COST = 64
_ROUNDED_COST = 10  # likewise one in bfloat16


def new_weight(
    n_inputs: int, n_outputs: int, generator: torch.Generator | None
) -> torch.nn.Parameter:
    """Draw a weight matrix by Glorot's initialisation."""
    weight = torch.empty(n_inputs, n_outputs)
    torch.nn.init.xavier_uniform_(weight, generator=generator)
    return torch.nn.Parameter(weight)


def linear(
    x: Features,
    weight: Tensor,
    bias: Tensor | None = None,
    hop: SparseMatrix | None = None,
    own: Tensor | None = None,
) -> Tensor:
    """Return ``hop @ x @ weight + x[:n_targets] @ own + bias``, as far as given."""
    if hop is None:
        return _multiply(x, weight, bias)
    is_sparse = isinstance(x, SparseMatrix)
    projects_first = is_sparse or _is_cheaper_projected(hop, weight)
    (n_targets, n_sources), (n_inputs, n_outputs) = hop.shape, weight.shape
    # Working in the cache, on all threads, is worth a somewhat wider sparse product.
    suits_blocks = not is_sparse and (not projects_first or 2 * n_outputs > n_inputs)
    if suits_blocks and 2 * n_targets > n_sources and _is_large(x, weight):
        return blockwise_linear(x, weight, bias, hop, own)
    if own is not None and not projects_first:
        return _multiply(concat_with_own(hop, x), torch.cat([weight, own]), bias)
    if own is not None:
        x = activated(x)
        bias = _multiply(head(x, n_targets), own, bias)
    if projects_first:
        return propagate(hop, _multiply(x, weight), plus=bias)
    return _multiply(propagate(hop, activated(x)), weight, bias)


def _multiply(x: Features, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    if isinstance(x, SparseMatrix):
        return propagate(x, weight, plus=plus)
    if _is_large(x, weight):
        return blockwise_linear(x, weight, plus)
    rows = activated(x)
    if weight.shape[1] < NARROW and _is_large(rows, weight, _NARROW_COST):
        return blockwise_linear(rows, weight, plus)
    if weight.shape[1] == 1 and rows.is_cpu and not torch.is_grad_enabled():
        # BLAS rounds a matrix-vector product by where a row stands in the batch.
        out = torch.mm(rows.double(), weight.double()).float()
        return out if plus is None else out + plus
    out = torch.mm(rows, weight) if plus is None else torch.addmm(plus, rows, weight)
    return backend.widened(out)


def _is_cheaper_projected(hop: SparseMatrix, weight: Tensor) -> bool:
    """Weigh the narrower sparse product against the dense one on all sources."""
    (n_targets, n_sources), (n_inputs, n_outputs) = hop.shape, weight.shape
    saved = COST * hop.csr.matrix.nnz * (n_inputs - n_outputs)
    return saved > (n_sources - n_targets) * n_inputs * n_outputs


def _is_large(x: Features, weight: Tensor, cost: int = 2) -> bool:
    """Tell whether our threads should share out the product, or its two gradients."""
    rows = x.x if isinstance(x, Activation) else x
    cost = _ROUNDED_COST if type_for(weight) != weight.dtype else cost
    return (
        rows.shape[0] * weight.numel() * cost >= 2 * threads.BLOCK_WORK
        and backend.uses_numba(weight.device)
        and torch.get_num_threads() == 1  # or else torch shares it out itself
    )
