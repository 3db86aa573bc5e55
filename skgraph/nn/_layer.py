"""One layer of the network: a convolution and what surrounds it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from skgraph.nn._block import Block
from skgraph.nn._cheb import ChebConv
from skgraph.nn._conv import Conv
from skgraph.nn._dropout import Activation
from skgraph.nn._gcn import GCNConv
from skgraph.nn._linear import Features, linear, new_weight
from skgraph.nn._sage import SAGEConv

# Each convolution, with the parameters of the estimator that it takes.
CONVS: dict[str, tuple[Callable[..., Conv], tuple[str, ...]]] = {
    "gcn": (GCNConv, ("self_loops",)),
    "chebyshev": (ChebConv, ("order",)),
    "sage": (SAGEConv, ("aggregator",)),
}
NORMS = {"batch": torch.nn.BatchNorm1d, "layer": torch.nn.LayerNorm}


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
        self.conv = conv
        shape = conv.n_inputs, conv.n_outputs
        self.own_weight = new_weight(*shape, generator) if self_term else None
        self.norm = None if norm is None else NORMS[norm](conv.n_outputs)
        # Batch normalisation cancels the bias, which Adam would then move by round-off.
        conv.bias.requires_grad_(norm != "batch")

    def spread(self, x: Tensor, block: Block) -> Spread:
        """Do once what would be the same at every step for this input."""
        own = None if self.own_weight is None else block.own(x)
        return Spread(self.conv.spread(x, block), own)

    def forward(self, x: Features | Spread, block: Block) -> Tensor:
        conv, own_weight = self.conv, self.own_weight
        if isinstance(x, Activation) and not (conv.reads_once and own_weight is None):
            x = x.result()
        out = conv.combine(x.terms) if isinstance(x, Spread) else conv(x, block)
        if own_weight is not None:
            own = x.own if isinstance(x, Spread) else block.own(x)
            out = out + linear(own, own_weight)
        if isinstance(self.norm, torch.nn.BatchNorm1d):
            self.norm.training = self.training and len(out) > 1  # or it has no variance
        return out if self.norm is None else self.norm(out)
