"""One layer of the network: a convolution and what surrounds it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from torch import Tensor

from skgraph.nn._custom.adapter import Adapter
from skgraph.nn._custom.stack import seeded
from skgraph.nn._ops import backend
from skgraph.nn._ops.dropout import activated
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.norm import BatchNorm
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.catalogue import NAMES
from skgraph.nn.conv.edgewise import EdgewiseConv
from skgraph.nn.conv.linear import LinearConv
from skgraph.nn.conv.lstm import NeighborLSTM
from skgraph.nn.models.narrow_gin import is_narrow_gin, narrow_gin

NORMS = {"batch": BatchNorm, "layer": torch.nn.LayerNorm}


@dataclass(frozen=True, eq=False)
class Aggregated:
    """Constant features, aggregated ahead of training."""

    terms: Tensor
    own: Any
    """The targets' features as they were, if the layer has a self term."""


class Layer(torch.nn.Module):
    """A convolution, plus a linear layer on the node itself, then a normalisation.

    A convolution may have any of these, and needs none. Those marked * are ignored in
    a user's subclass, which inherits them but has a ``forward`` of its own.

    - ``initial`` in ``forward``: it gets the output of the network's first layer.
    - ``own`` in ``forward`` *: it gets the weights of the self term, and adds that.
    - ``aggregate(x, block)`` and ``combine`` *: ``forward`` in two steps, of which the
      first is a sum without weights, so that constant features need it only once.
    - ``is_linear`` *: the output is linear in the weights.
    - ``gpu_floats_per_edge``: what a GPU holds besides `Conv.floats_per_arc`.
    """

    def __init__(
        self, conv: Conv, self_term: bool, norm: str | None, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.conv: Any = conv
        shape = conv.n_inputs, conv.n_outputs
        has_own = self_term and not isinstance(conv, LinearConv)  # that is one already
        self.own_weight = new_weight(*shape, generator) if has_own else None
        self.norm = None if norm is None else NORMS[norm](conv.n_outputs)
        # Batch normalisation cancels the bias, which Adam would then move by round-off.
        if conv.bias is not None:
            conv.bias.requires_grad_(norm != "batch")

        is_built_in, takes = type(conv) in NAMES, signature(conv.forward).parameters
        self.is_custom = not is_built_in
        self.is_linear = is_built_in and getattr(conv, "is_linear", False)
        self.can_aggregate = (
            is_built_in and conv.sums_neighbors and hasattr(conv, "aggregate")
        )
        self.reads_subgraph = isinstance(conv, Adapter)
        self.reads_initial = "initial" in takes
        self._adds_own = is_built_in and "own" in takes
        self.is_graph_level = False  # `ReadoutNetwork` sets it

    @property
    def floats_per_edge(self) -> int:
        """About how many numbers training holds for each edge, on this device."""
        conv = self.conv
        if backend.uses_numba(conv.device):
            return conv.floats_per_arc
        return conv.floats_per_arc + getattr(conv, "gpu_floats_per_edge", 0)

    @property
    def uses_host(self) -> bool:
        """Whether a call may have work on the CPU, which a CUDA graph cannot hold."""
        parts = self.conv.children()
        has_lstm = any(isinstance(part, NeighborLSTM) for part in parts)
        return self.is_custom or has_lstm or isinstance(self.conv, EdgewiseConv)

    def message_parameters(self) -> set[Any]:
        """Return the weights on messages, if the node itself has a way past them."""
        conv, own = self.conv, self.conv.own_parameters()
        has_bypass = bool(own) or self.own_weight is not None
        return (
            set(conv.parameters()) - set(own) if conv.n_hops and has_bypass else set()
        )

    def aggregate(self, x: Tensor, block: Block) -> Aggregated:
        """Do once what would be the same at every step for this input."""
        own = None if self.own_weight is None else block.own(x)
        return Aggregated(self.conv.aggregate(x, block), own)

    def forward(
        self, x: Features | Aggregated, block: Block, initial: Tensor | None = None
    ) -> Tensor:
        out = backend.widened(self._convolve(x, block, initial))
        return out if self.norm is None else self.norm(out)

    def _convolve(self, x: Any, block: Block, initial: Tensor | None) -> Tensor:
        conv, own_weight = self.conv, self.own_weight
        if isinstance(x, Aggregated):
            out = conv.combine(x.terms)
            return out if own_weight is None else linear(x.own, own_weight, out)
        if self.is_graph_level and own_weight is None and is_narrow_gin(conv, x):
            out = narrow_gin(conv, x, block)
            # Under batch normalisation the bias stays 0.
            return out if isinstance(self.norm, BatchNorm) else out + conv.bias
        if self._adds_own:
            return conv(x, block, own_weight)
        if self.is_custom or own_weight is not None:
            x = activated(x)
        run = self._run_custom if self.is_custom else conv
        out = run(x, block, initial) if self.reads_initial else run(x, block)
        return out if own_weight is None else linear(block.own(x), own_weight, out)

    def _run_custom(self, x: Tensor, block: Block, *initial: Tensor | None) -> Tensor:
        conv = self.conv
        with seeded(block.draw_seed(), conv.device), backend.torch_threads():
            # It may work in place, on features that every step reads.
            out = conv(x.clone(), block, *initial)
        if out.shape != (block.n_targets, conv.n_outputs):  # compiled loops don't check
            raise ValueError(
                f"{type(conv).__name__}.forward must return {conv.n_outputs} numbers "
                f"for each of the {block.n_targets} nodes; it returned the shape "
                f"{tuple(out.shape)}."
            )
        # The next layer overwrites its input, and the gradient may still need this.
        return out.clone()


def threads_for(network: torch.nn.Module) -> AbstractContextManager[None]:
    """Return the context in which to compute a network's gradients."""
    layers: Any = network.layers
    is_custom = any(isinstance(one, Layer) and one.is_custom for one in layers)
    return backend.torch_threads() if is_custom else nullcontext()
