"""The Chebyshev engine on a torch device."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skgraph._gpu.devices import device_or_cpu, or_on_cpu, working_on
from skgraph._gpu.memory import memory_of
from skgraph._gpu.product import Bags
from skgraph._gpu.transfer import address_of, resident, upload
from skgraph._linalg.chebyshev import ChebyshevFilters

_MEMORY_SHARE = 0.125
_REMEDY = "Use fewer bands or float32 signals"


@dataclass(frozen=True, kw_only=True)
class DeviceFilters(ChebyshevFilters):
    """The same polynomials, on as many signals at a time as the device has room for."""

    device: torch.device
    asked_for: str = ""
    """The estimator's ``device``."""

    def analyze(self, x: np.ndarray, out: np.ndarray, rows: Any = None) -> np.ndarray:
        jobs = self._analyze, self._on_cpu.analyze
        return or_on_cpu(self.asked_for, *(partial(f, x, out, rows) for f in jobs))

    def synthesize(self, given: np.ndarray) -> np.ndarray:
        jobs = self._synthesize, self._on_cpu.synthesize
        return or_on_cpu(self.asked_for, *(partial(f, given) for f in jobs))

    @cached_property
    def _on_cpu(self) -> ChebyshevFilters:
        names = (field.name for field in fields(ChebyshevFilters))
        return ChebyshevFilters(**{name: getattr(self, name) for name in names})

    def _analyze(self, x: np.ndarray, out: np.ndarray, rows: Any) -> np.ndarray:
        with working_on(self.device, _REMEDY):
            gains, values = self._constants(x.dtype)
            for at in self._blocks(x):
                older, term = None, upload(x[:, at], self.device)
                bands = gains[0] * term
                for gain in gains[1:]:
                    older, term = (
                        term,
                        self._step(values, term, older, 1 if older is None else 2),
                    )
                    bands.addcmul_(gain, term)
                if rows is not None:
                    bands = bands.index_select(1, upload(rows, self.device))
                out[..., at] = bands.numpy(force=True)
        return out

    def _synthesize(self, given: np.ndarray) -> np.ndarray:
        out = np.empty_like(given[0])
        with working_on(self.device, _REMEDY):
            gains, values = self._constants(out.dtype)
            for at in self._blocks(out):
                # Clenshaw's recurrence, from the highest degree down.
                bands = upload(given[..., at], self.device)
                older, total = None, (gains[-1] * bands).sum(dim=0)
                for k in reversed(range(len(gains) - 1)):
                    step = self._step(values, total, older, 2 if k else 1)
                    older, total = total, step.add_((gains[k] * bands).sum(dim=0))
                out[:, at] = total.numpy(force=True)
        return out

    @cached_property
    def _bags(self) -> Bags:
        def place() -> tuple[Bags, Any]:
            return Bags(matrix, self.device), matrix  # which keeps the address taken

        matrix = self.matrix
        key = Bags, address_of(matrix)
        return resident(key, self.device, 4 * matrix.nnz, place)[0]

    def _constants(self, dtype: np.dtype) -> tuple[Tensor, Tensor]:
        """Return the bands' gains for each degree, and the scaled matrix's values."""
        scale = 2 / self.max_eigenvalue
        values = self.matrix.data * (-scale if self.is_adjacency else scale)
        gains = self.coefficients.T[:, :, None, None]
        return upload(gains, self.device, dtype), upload(values, self.device, dtype)

    def _step(
        self, values: Tensor, x: Tensor, older: Tensor | None, factor: int
    ) -> Tensor:
        """Return ``factor * S x - older``, for the Laplacian S rescaled to [-1, 1]."""
        shift = 2 / self.max_eigenvalue - 1 if self.is_adjacency else -1
        term = self._bags.multiply(values, x).add_(x, alpha=shift).mul_(factor)
        return term if older is None else term.sub_(older)

    def _blocks(self, x: np.ndarray) -> Iterator[slice]:
        per_signal = len(x) * x.itemsize * (2 * len(self.coefficients) + 4)
        width = max(int(_MEMORY_SHARE * memory_of(self.device)) // per_signal, 1)
        return (slice(first, first + width) for first in range(0, x.shape[1], width))


def on_device(filters: Any, name: str) -> ChebyshevFilters:
    """Return the same filters on the named device; the CPU has loops of its own."""
    device = device_or_cpu(name)
    if device.type == "cpu":
        return filters
    return DeviceFilters(**vars(filters), device=device, asked_for=name)
