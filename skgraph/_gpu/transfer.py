"""Moving arrays to a device without waiting for it, and keeping them there."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from skgraph._gpu.devices import memory_of

# torch never returns pinned memory, so a large array goes the ordinary way.
_MAX_PINNED_BYTES = 2**27
_RESIDENT_SHARE = 0.125
_MAX_RESIDENT = 64

_Value = TypeVar("_Value")
_resident: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
_lock = threading.Lock()


def upload(values: Any, device: torch.device, dtype: Any = None) -> Tensor:
    """Return an array as a tensor on a device; on the CPU it may share memory."""
    tensor = torch.from_numpy(np.require(values, dtype, ["C", "W", "E"]))
    if device.type == "cuda" and tensor.nbytes <= _MAX_PINNED_BYTES:
        # A copy from ordinary memory would wait for all the work that is queued.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def read_numbers(scalars: Sequence[Tensor]) -> list[float]:
    """Wait for the device, once, and return the values of some tensors."""
    return torch.stack(list(scalars)).tolist()


def resident(
    key: Hashable, device: torch.device, n_bytes: int, make: Callable[[], _Value]
) -> _Value:
    """Return ``make()``, and keep it for later fits while the device has room."""
    key, room = (key, device), _RESIDENT_SHARE * memory_of(device)
    entry = _resident.get(key) or (make(), n_bytes)
    if n_bytes <= room:
        with _lock:
            _resident[key] = entry
            _resident.move_to_end(key)
            while (
                len(_resident) > _MAX_RESIDENT
                or sum(size for _, size in _resident.values()) > room
            ):
                _resident.popitem(last=False)
    return entry[0]


def release() -> None:
    """Let go of everything that `resident` keeps."""
    with _lock:
        _resident.clear()
