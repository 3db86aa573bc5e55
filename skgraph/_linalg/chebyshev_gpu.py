"""The Chebyshev engine on a torch device."""

from collections.abc import Callable, Iterator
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
from skgraph._linalg.recurrence import chebyshev_terms, clenshaw_sum, with_signs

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
            gains, product, operators = self._recurrence(x.dtype)
            for at in self._blocks(x):
                given = upload(x[:, at], self.device)
                terms = chebyshev_terms(product, operators, given)
                bands = gains[0] * next(terms)
                for gain, term in zip(with_signs(gains)[1:], terms, strict=True):
                    bands.addcmul_(gain, term)
                if rows is not None:
                    bands = bands.index_select(1, upload(rows, self.device))
                out[..., at] = bands.numpy(force=True)
        return out

    def _synthesize(self, given: np.ndarray) -> np.ndarray:
        out = np.empty_like(given[0])
        with working_on(self.device, _REMEDY):
            gains, product, operators = self._recurrence(out.dtype)

            def mixed(bands: Tensor, degree: int, n_rows: int | None) -> Tensor:
                return (gains[degree] * bands).sum(dim=0)

            for at in self._blocks(out):
                term = partial(mixed, upload(given[..., at], self.device))
                out[:, at] = clenshaw_sum(product, operators, term).numpy(force=True)
        return out

    @cached_property
    def _bags(self) -> Bags:
        def place() -> tuple[Bags, Any]:
            return Bags(matrix, self.device), matrix  # which keeps the address taken

        matrix = self.matrix
        key = Bags, address_of(matrix)
        return resident(key, self.device, 4 * matrix.nnz, place)[0]

    def _recurrence(
        self, dtype: np.dtype
    ) -> tuple[Tensor, Callable[..., Tensor], list[Any]]:
        """Return each degree's gains, and the steps with the Laplacian on [-1, 1]."""
        scale = 2 / self.max_eigenvalue
        scale, shift = (-scale, scale - 1) if self.is_adjacency else (scale, -1)
        values = upload(self.matrix.data * scale, self.device, dtype)
        gains = upload(self.coefficients.T[:, :, None, None], self.device, dtype)

        def product(_: object, x: Tensor, factor: float, plus: Tensor | None) -> Tensor:
            term = self._bags.multiply(values, x).add_(x, alpha=shift).mul_(factor)
            return term if plus is None else term.add_(plus)

        return gains, product, [self.matrix] * (len(gains) - 1)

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
