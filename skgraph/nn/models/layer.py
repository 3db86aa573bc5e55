"""One layer of the network: a convolution and what surrounds it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from skgraph.nn._ops.device import widened
from skgraph.nn._ops.dropout import activated
from skgraph.nn._ops.linear import Features, linear, new_weight
from skgraph.nn._ops.norm import BatchNorm
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.catalogue import NAMES
from skgraph.nn.conv.custom import seeded
from skgraph.nn.conv.linear import LinearConv

NORMS = {"batch": BatchNorm, "layer": torch.nn.LayerNorm}


@dataclass(frozen=True, eq=False)
class Spread:
    """Constant features, propagated ahead of training."""

    terms: Tensor
    own: Any
    """The targets' features as they were, if the layer has a self term."""


class Layer(torch.nn.Module):
    """A convolution, plus a map of the node itself, then a normalisation."""

    def __init__(
        self, conv: Conv, self_term: bool, norm: str | None, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.conv, self.is_custom = conv, type(conv) not in NAMES
        shape = conv.n_inputs, conv.n_outputs
        has_own = self_term and not isinstance(conv, LinearConv)  # that is one already
        self.own_weight = new_weight(*shape, generator) if has_own else None
        self.norm = None if norm is None else NORMS[norm](conv.n_outputs)
        # Batch normalisation cancels the bias, which Adam would then move by round-off.
        if conv.bias is not None:
            conv.bias.requires_grad_(norm != "batch")

    def message_parameters(self) -> set[Any]:
        """Return the weights on messages, if the node itself has a way past them."""
        conv, own = self.conv, self.conv.own_parameters()
        has_bypass = bool(own) or self.own_weight is not None
        return (
            set(conv.parameters()) - set(own) if conv.n_hops and has_bypass else set()
        )

    def spread(self, x: Tensor, block: Block) -> Spread:
        """Do once what would be the same at every step for this input."""
        own = None if self.own_weight is None else block.own(x)
        return Spread(self.conv.spread(x, block), own)

    def forward(
        self, x: Features | Spread, block: Block, initial: Tensor | None = None
    ) -> Tensor:
        out = widened(self._convolve(x, block, initial))
        return out if self.norm is None else self.norm(out)

    def _convolve(self, x: Any, block: Block, initial: Tensor | None) -> Tensor:
        conv, own_weight = self.conv, self.own_weight
        if isinstance(x, Spread):
            out = conv.combine(x.terms)
            return out if own_weight is None else linear(x.own, own_weight, out)
        if conv.adds_own:
            return conv(x, block, own_weight)
        if not (conv.reads_once and own_weight is None):
            x = activated(x)
        # A user's layer may work in place, on features that every step reads.
        given = x.clone() if self.is_custom else x
        arguments = (given, block, initial) if conv.reads_initial else (given, block)
        if self.is_custom:
            with seeded(block.draw_seed(), conv.device):
                # The next layer overwrites this, and the gradient may still need it.
                out = conv(*arguments).clone()
        else:
            out = conv(*arguments)
        return out if own_weight is None else linear(block.own(x), own_weight, out)
