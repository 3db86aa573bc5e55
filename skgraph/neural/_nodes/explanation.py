"""Which neighbours and features moved one prediction, by integrated gradients."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from skgraph._memory import require_memory
from skgraph._training.loaders.batcher import Batcher
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.models.node import Network

_N_STEPS = 32


@dataclass(frozen=True, eq=False)
class Explanation:
    """The effects on one output for one node; `skgraph.plot.explanation` draws them.

    An effect is positive if it speaks for ``target``. For classifiers it is in
    log-odds, and for regressors in the unit of ``y``.
    """

    node: Hashable
    target: Hashable
    """The class, label or column of ``y`` that is explained."""
    own: float
    """The effect of the node's own features."""
    neighbors: pd.Series
    """The effect of each other node within reach, by id, the largest in size first."""
    features: pd.Series
    """The effect of each feature, over all those nodes and this one, likewise."""

    def __repr__(self) -> str:
        lines = [f"Node {self.node!r}, target {self.target!r}", f"own: {self.own:+.3g}"]
        for name in "neighbors", "features":
            effects = getattr(self, name).head(5).items()
            lines.append(f"{name}: " + ", ".join(f"{i!r} {e:+.3g}" for i, e in effects))
        return "\n".join(lines)


def attribute(
    network: Network, batcher: Batcher, row: int, read: Callable[[Tensor], Tensor]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Share out how far ``read(output)`` is from its value under all-zero input.

    Return the receptive field of the node at ``row``, a share for each of its nodes,
    and one for each feature. They are the gradients of a multiplier on each row and
    each column of the input, so sparse features stay sparse.
    """

    def checked_features(nodes: np.ndarray) -> Any:
        require_memory(
            20 * len(nodes) * batcher.features_of(nodes[:1]).size,
            f"Explaining by the features of {len(nodes):,} nodes",
            "Explain a model with fewer layers or features, or on graph.subgraph(ids).",
        )
        return batcher.features_of(nodes)

    whole = replace(batcher, features_of=checked_features, mapped=None)
    batch = whole.exact(np.array([row]))
    inputs = batch.take_features()
    rows, columns = (
        torch.ones(size, 1, dtype=torch.float32, device=batcher.device).requires_grad_()
        for size in inputs.shape
    )
    by_node, by_feature = torch.zeros_like(rows), torch.zeros_like(columns)
    network.eval()
    for share in (np.arange(_N_STEPS) + 0.5) / _N_STEPS:
        if isinstance(inputs, SparseMatrix):
            batch.features = replace(inputs, factors=(share * rows, columns))
        else:
            batch.features = share * rows * inputs * columns.T
        gradients = torch.autograd.grad(read(network(batch)[0]), (rows, columns))
        for total, gradient in zip((by_node, by_feature), gradients, strict=True):
            total += gradient / (share * _N_STEPS)
    return (
        batch.nodes,
        by_node.numpy(force=True)[:, 0],
        by_feature.numpy(force=True)[:, 0],
    )


def ranked(effects: np.ndarray, index: pd.Index) -> pd.Series:
    """Return the effects that are not zero, the largest in size first."""
    order = np.argsort(-abs(effects), kind="stable")[: np.count_nonzero(effects)]
    return pd.Series(effects[order], index[order], name="effect")


def weighted_mean(parts: list[Explanation], weights: np.ndarray) -> Explanation:
    """Average the explanations that several networks give for one node and target."""

    def mean(name: str) -> pd.Series:
        table = pd.concat([getattr(part, name) for part in parts], axis=1, sort=False)
        return ranked(table.fillna(0).to_numpy() @ weights, table.index)

    own = float(weights @ [part.own for part in parts])
    return replace(
        parts[0], own=own, neighbors=mean("neighbors"), features=mean("features")
    )
