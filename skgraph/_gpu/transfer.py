"""Moving arrays to a device without waiting for it, and keeping them there."""

import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgraph._gpu.memory import memory_of
from skgraph.graph._cache import kept_for

# torch holds on to pinned memory, so a large array goes the ordinary way.
_MAX_PINNED_BYTES = 2**27
_RESIDENT_SHARE = 0.125
_MAX_RESIDENT = 64

_Value = TypeVar("_Value")
_lock = threading.Lock()


@torch.inference_mode(False)  # what a prediction uploads may serve a later fit
def upload(values: Any, device: torch.device, dtype: Any = None) -> Tensor:
    """Return an array as a tensor on a device; on the CPU it may share memory."""
    tensor = torch.from_numpy(np.require(values, dtype, ["C", "W", "E"]))
    if device.type == "cuda" and tensor.nbytes <= _MAX_PINNED_BYTES:
        # A copy from ordinary memory would wait for all the work that is queued.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def read_numbers(scalars: Sequence[Tensor]) -> list[float]:
    """Wait for the device, once, and return the values of some tensors."""
    if len(scalars) < 2:
        return [scalar.item() for scalar in scalars]
    return torch.stack(list(scalars)).tolist()


def resident(
    key: Hashable,
    device: torch.device,
    n_bytes: int,
    make: Callable[[], _Value],
    owner: Any = None,
) -> _Value:
    """Return ``make()``, and keep it for later fits while the device has room.

    If its ``owner`` is gone, as a worker's copy of a graph soon is, it makes way.
    """
    key, kept = (key, device), kept_for(resident)
    with _lock:
        for orphan in [name for name, (*_, lives) in kept.items() if lives() is None]:
            del kept[orphan]
    lives = weakref.ref(resident if owner is None else owner)
    entry = kept.get(key) or (make(), n_bytes, lives)
    if can_stay(n_bytes, device):
        with _lock:
            kept.pop(key, None)
            kept[key] = entry
            while len(kept) > _MAX_RESIDENT or not can_stay(
                sum(size for _, size, _ in kept.values()), device
            ):
                del kept[next(iter(kept))]  # the least recently used
    return entry[0]


def can_stay(n_bytes: int, device: torch.device) -> bool:
    """Tell whether `resident` has room for so much."""
    return n_bytes <= _RESIDENT_SHARE * memory_of(device)


def address_of(matrix: sparse.csr_array) -> Hashable:
    """Return a key for a matrix that never changes, valid for as long as it lives."""
    arrays = matrix.indptr, matrix.indices, matrix.data
    return matrix.shape, *(array.ctypes.data for array in arrays)
