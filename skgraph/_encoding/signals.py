"""The feature encoder for signals: one mean and one scale for each channel."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skgraph._encoding.outliers import usual_range
from skgraph._io.storage import stored_part
from skgraph._validation.channels import Signals
from skgraph._validation.signals import allocate
from skgraph._validation.targets import Targets
from skgraph.graph import Graph

_BLOCK = 2**18  # values that are worked on in float64 at a time
_LARGEST = 1e15  # squares of gradients have to stay within float32


@stored_part
@dataclass(eq=False)
class ChannelScaler:
    """Standardises each channel over all nodes together, and clips gross outliers."""

    is_enabled: bool = True
    means: Any = 0.0
    scales: Any = 1.0
    bounds: Any = None
    attributes: ClassVar[dict[str, Any]] = {}

    def fit(self, training: Targets, given: Graph) -> np.ndarray:
        if self.is_enabled:
            self._measure(training.samples.values, training.samples.rows, given)
        return self.transform(training.samples)

    def transform(self, samples: Signals) -> np.ndarray:
        """Return a float32 copy, centred first so that no offset costs precision."""
        signals = samples.values
        out = allocate(signals.shape, np.dtype(np.float32))
        for part in _blocks(len(signals), signals[0].size):
            values = self._clipped(signals[part]) - np.float64(self.means)
            values /= self.scales
            if max(values.max(), -values.min()) > _LARGEST:
                raise ValueError(
                    "Some values of the signals are too large to compute with. Fit "
                    "with scale_signals=True, and keep to the units used at fit."
                )
            out[part] = values
        return out

    def _measure(self, signals: np.ndarray, rows: np.ndarray, graph: Graph) -> None:
        channels = range(signals.shape[2])
        bounds = np.transpose(
            [usual_range(signals[rows, :, c], graph) for c in channels]
        )
        self.bounds = bounds if np.isfinite(bounds).any() else None
        parts = [rows[part] for part in _blocks(len(rows), signals[0].size)]
        count = len(rows) * signals.shape[1]
        self.means = sum(
            self._clipped(signals[p]).sum(axis=(0, 1), dtype=np.float64) / count
            for p in parts
        )
        squares = (np.square(self._clipped(signals[p]) - self.means) for p in parts)
        spread = np.sqrt(sum(square.sum(axis=(0, 1)) for square in squares) / count)
        # What is left of a constant channel is rounding.
        self.scales = np.where(spread > 1e-12 * abs(self.means), spread, 1.0)

    def _clipped(self, signals: np.ndarray) -> np.ndarray:
        """Outliers stay the most extreme values, since the class may rest on them."""
        return signals if self.bounds is None else signals.clip(*self.bounds)


def _blocks(n_rows: int, width: int) -> list[slice]:
    size = max(_BLOCK // width, 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]
