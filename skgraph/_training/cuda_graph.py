"""Replaying the training step of a small model as one CUDA graph.

Such a step is dozens of kernels that each take less time than launching them does.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor

from skgraph.nn._ops.dropout import KEPT_SCALES, draw_scales
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.node import Network

Outputs: TypeAlias = dict[str, Tensor]

# These steps upload and allocate all that is made on demand; a recording must not.
WARM_UP = 3
# A recording keeps memory of its own, and a larger step hides its launches anyway.
_MAX_FLOATS = 2**26


class Recorder:
    """CUDA's part: a stream for warming up and recording."""

    def __init__(self) -> None:
        # Fits share none: freeing a recording frees the cuBLAS memory of its stream.
        self.stream = torch.cuda.Stream()

    @staticmethod
    def serves(device: torch.device) -> bool:
        # Only one recording may be under way in a process.
        is_main = threading.current_thread() is threading.main_thread()
        return device.type == "cuda" and is_main

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Work on the own stream, after what is queued and before what follows."""
        usual = torch.cuda.current_stream()
        self.stream.wait_stream(usual)
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            usual.wait_stream(self.stream)

    def record(self, step: Callable[[], Outputs]) -> tuple[Callable[[], None], Outputs]:
        """Return what runs the step's kernels, and the tensors that they will fill."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(
            graph, stream=self.stream, capture_error_mode="thread_local"
        ):
            outputs = step()
        return graph.replay, outputs


def can_replay(network: Network, batch: Any) -> bool:
    """Tell whether steps on this batch are small, and leave the host nothing to do."""
    layers = network.layers
    if not (isinstance(batch, Batch) and Recorder.serves(layers[0].conv.device)):
        return False
    n_arcs = max((h.csr.matrix.nnz for b in batch.blocks for h in b.hops), default=0)
    n_floats = sum(
        len(batch.nodes) * layer.conv.floats_per_node + n_arcs * layer.floats_per_edge
        for layer in layers
    )
    return n_floats <= _MAX_FLOATS and not any(layer.uses_host for layer in layers)


class Replay:
    """Takes the steps of a fit on one batch, with the results of ordinary steps.

    Dropout's factors are drawn before each step, into tensors that the recording reads.
    """

    def __init__(self, network: Network, step: Callable[[Any], Outputs]) -> None:
        self.network, self.step, self.recorder = network, step, Recorder()
        self._scales: dict[tuple[int, float, Any], Tensor] = {}
        self._n_steps = 0
        self._recording: tuple[Callable[[], None], Outputs] | None = None

    def __call__(self, batch: Any) -> Outputs:
        seeds = self.network.seeds(self.network.step + 1)
        for (slot, rate, _), scales in self._scales.items():
            draw_scales(scales, rate, seeds[slot])
        self._n_steps += 1
        step = partial(self._step_on_kept_scales, batch, seeds)
        if self._n_steps == WARM_UP + 1:
            self._record(step)
        if self._recording is None:
            with self.recorder.aside():
                return step()
        replay, outputs = self._recording
        replay()
        self.network.step += 1
        return outputs | {"loss": outputs["loss"].clone()}

    def _record(self, step: Callable[[], Outputs]) -> None:
        count = self.network.step
        try:
            with self.recorder.aside():
                self._recording = self.recorder.record(step)
        except RuntimeError as error:
            warnings.warn(
                "The training step cannot be recorded as a CUDA graph, so it runs the "
                f"ordinary, slower way: {error}",
                stacklevel=1,
            )
        self.network.step = count  # recording runs no kernel

    def _step_on_kept_scales(self, batch: Any, seeds: list[int]) -> Outputs:
        def kept(like: Tensor, rate: float, seed: int) -> Tensor:
            key = seeds.index(seed), rate, like.shape
            if key not in self._scales:
                self._scales[key] = draw_scales(torch.empty_like(like), rate, seed)
            return self._scales[key]

        token = KEPT_SCALES.set(kept)
        try:
            # Autograd's graph, if it lived on, would tie later steps to its stream.
            return {name: value.detach() for name, value in self.step(batch).items()}
        finally:
            KEPT_SCALES.reset(token)
