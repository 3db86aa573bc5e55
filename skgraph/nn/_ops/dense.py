"""The dense products of one block of rows on the CPU, in float32 or in bfloat16."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor

from skgraph.nn._ops import backend

# For fewer columns than this, MKL is several times as quick at the transposed product.
NARROW = 12

_is_mixed = ContextVar("skgraph_mixed_precision", default=False)


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Tell whether a device multiplies such numbers in hardware."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    has_kernels = device.type == "cpu" and torch.backends.mkldnn.is_available()
    return has_kernels and get_host_cpu_features().get("avx512bf16", False)


def should_mix(is_wanted: bool | str, device: torch.device, is_scaled: bool) -> bool:
    """Resolve ``mixed_precision``. Unscaled inputs may need the digits it drops."""
    if is_wanted == "auto":
        is_wanted = backend.uses_numba(device) and is_scaled
    return bool(is_wanted and has_bfloat16(device))


@contextmanager
def mixed_precision(device: torch.device, enabled: bool = True) -> Iterator[None]:
    """Take dense products in bfloat16 within the block; on the CPU, the large ones."""
    if enabled and not backend.uses_numba(device):
        # A CUDA graph cannot use the cache of converted weights.
        with torch.autocast(device.type, torch.bfloat16, cache_enabled=False):
            yield
        return
    token = _is_mixed.set(enabled)
    try:
        yield
    finally:
        _is_mixed.reset(token)


def type_for(weight: Tensor) -> torch.dtype:
    """Return the type in which to multiply by a matrix; a narrow one gains nothing."""
    is_mixed = _is_mixed.get() and min(weight.shape) >= NARROW
    return torch.bfloat16 if is_mixed else weight.dtype


def as_factor(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """Return rows in the type of a product. Rounded ones are followed by zeros.

    oneDNN compiles and keeps code for each shape, so the heights are kept few.
    """
    if rows.dtype == dtype:
        return rows
    n_rows = len(rows)
    step = max(1 << n_rows.bit_length() >> 5, 64)
    padded = rows.new_empty(n_rows + -n_rows % step, rows.shape[1], dtype=dtype)
    padded[:n_rows], padded[n_rows:] = rows, 0
    return padded


def product(rows: Tensor, weight: Tensor, out: Tensor) -> Tensor:
    """Set ``out`` to ``rows @ weight``."""
    if rows.dtype != out.dtype:
        return out.copy_((rows @ weight)[: len(out)])
    if weight.shape[1] < NARROW and weight.is_contiguous():
        return out.copy_((weight.T.contiguous() @ rows.T).T)
    return torch.mm(rows, weight, out=out)


def add_product(rows: Tensor, weight: Tensor, out: Tensor) -> Tensor:
    """Add ``rows @ weight`` to ``out``."""
    if rows.dtype != out.dtype:
        return out.add_((rows @ weight)[: len(out)].float())
    return out.addmm_(rows, weight)


def weight_gradient(rows: Tensor, grad: Tensor) -> Tensor:
    """Return ``rows.T @ grad``, for as many rows as ``grad`` has."""
    rows = rows[: len(grad)]
    if grad.shape[1] < NARROW:
        return (grad.T @ rows).T.contiguous()
    return backend.widened(rows.T @ grad)
