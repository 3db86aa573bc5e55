"""Replaying the training step of a small model as one CUDA graph.

Such a step is dozens of kernels that each take less time than launching them does.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeAlias

import torch
from torch import Tensor

from skgraph._gpu.transfer import read_numbers
from skgraph.nn._ops.dropout import KEPT_SCALES, draw_scales
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.node import Network

Outputs: TypeAlias = dict[str, Tensor]

# These steps upload and allocate all that is made on demand; a recording must not.
WARM_UP = 3
# A recording keeps memory of its own, and a larger step hides its launches anyway.
_MAX_FLOATS = 2**26


@cache
def _side_stream(gpu: int) -> Any:
    """All fits share one, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(gpu)


class Recorder:
    """CUDA's part: a stream for warming up and recording."""

    def __init__(self) -> None:
        self.stream = _side_stream(torch.cuda.current_device())
        self._graph: Any = None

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
        # As `torch.cuda.graph` does, but that collects garbage too before torch 2.9.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # the memory of earlier CUDA graphs
        self._graph = torch.cuda.CUDAGraph()
        self._graph.capture_begin(capture_error_mode="thread_local")
        try:
            outputs = step()
        finally:
            self._graph.capture_end()
        return lambda: self._graph.replay(), outputs

    def close(self) -> None:
        """Free the graph now. That may free the workspace, which the next one uses."""
        if self._graph is not None:
            torch.cuda.synchronize()
            self._graph = None


def suits_cuda_graph(network: Network, batch: Any) -> bool:
    """Tell whether steps on this batch are small, and leave the host nothing to do."""
    layers = network.layers
    if not (isinstance(batch, Batch) and Recorder.serves(layers[0].conv.device)):
        return False
    n_edges = max((h.csr.matrix.nnz for b in batch.blocks for h in b.hops), default=0)
    n_floats = sum(
        len(batch.nodes) * layer.conv.floats_per_node + n_edges * layer.floats_per_edge
        for layer in layers
    )
    return n_floats <= _MAX_FLOATS and not any(layer.uses_host for layer in layers)


class CudaGraphStep:
    """Takes the steps of a fit on one batch, with the results of ordinary steps.

    Dropout's factors are drawn before each step, into tensors that the recording reads.
    """

    def __init__(
        self, network: Network, step: Callable[[Any], Outputs], optimizer: Any
    ) -> None:
        self.network, self.step, self.recorder = network, step, Recorder()
        self.optimizer = optimizer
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
        if self._recording is not None and self._n_steps == WARM_UP + 2:
            return self._compare(step, *self._recording)  # on other dropout factors
        if self._recording is None or self._n_steps == WARM_UP + 1:
            with self.recorder.aside():
                return step()
        replay, outputs = self._recording
        replay()
        self.network.step += 1
        return outputs | {"loss": outputs["loss"].clone()}

    def close(self) -> None:
        self._recording = None
        self.recorder.close()

    def _record(self, step: Callable[[], Outputs]) -> None:
        count = self.network.step
        try:
            with self.recorder.aside():
                self._recording = self.recorder.record(step)
        except RuntimeError as error:
            self._give_up(f"cannot be recorded as a CUDA graph ({error})")
        self.network.step = count  # recording runs no kernel

    def _compare(
        self, step: Callable[[], Outputs], replay: Callable[[], None], filled: Outputs
    ) -> Outputs:
        """Take a step both ways. The ordinary one counts; the other must agree."""
        state = list(self.network.buffers())
        for parameter, moments in self.optimizer.state.items():
            state += [parameter.detach(), *moments.values()]
        before, fault = [tensor.clone() for tensor in state], None
        try:
            replay()
        except RuntimeError as error:
            fault = f"cannot be replayed as a CUDA graph ({error})"
        replayed = [tensor.clone() for tensor in (*state, filled["loss"])]
        for tensor, old in zip(state, before, strict=True):
            tensor.copy_(old)
        with self.recorder.aside():
            outputs = step()
        ends: Any = zip([*state, outputs["loss"]], replayed, [*before, 0], strict=True)
        # An error counts against the change that the step made. NaN never agrees.
        excess = [(a - b).abs().sum() - (a - c).abs().sum() / 100 for a, b, c in ends]
        if fault or not all(x <= 0 for x in read_numbers(excess)):
            self._give_up(fault or "gives another result as a CUDA graph")
        return outputs

    def _give_up(self, why: str) -> None:
        self._recording = None
        message = f"The training step {why}, so it runs the ordinary, slower way."
        warnings.warn(message, stacklevel=1)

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
