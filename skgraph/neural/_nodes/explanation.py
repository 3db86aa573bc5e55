"""Which neighbours and features moved one prediction, by integrated gradients."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import is_classifier
from torch import Tensor

from skgraph._gpu.fallback import predicts_with_cpu_fallback
from skgraph._memory import require_memory
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.nodes import node_batcher
from skgraph._training.trainer import with_gradients
from skgraph._validation.samples import Nodes
from skgraph.graph._convert.ids import examples, locate_some
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.models.layer import threads_for
from skgraph.nn.models.node import Network

_N_STEPS = 32


@dataclass(frozen=True, eq=False)
class Explanation:
    """The effects on one output for one node; `skgraph.plot.explanation` draws them.

    An effect is positive if it speaks for ``target``. For classifiers it is in
    logits, and for regressors in the unit of ``y``.
    """

    node: Hashable
    target: Hashable
    """The class, label or column of ``y`` that is explained."""
    own: float
    """The effect of the node's own features."""
    neighbors: pd.Series
    """The effect of each other node within reach, by id, the largest in size first."""
    features: pd.Series
    """The effect of each column, over all those nodes and this one, likewise."""

    def __repr__(self) -> str:
        lines = [f"Node {self.node!r}, target {self.target!r}", f"own: {self.own:+.3g}"]
        for name in "neighbors", "features":
            effects = getattr(self, name).head(5).items()
            lines.append(f"{name}: " + ", ".join(f"{i!r} {e:+.3g}" for i, e in effects))
        return "\n".join(lines)


@predicts_with_cpu_fallback
def explain(model: Any, node: Any, X: Any, target: Any) -> Explanation:
    """Explain one output of a fitted `NodeNetwork`."""
    nodes, names = asked_node(model, node, X), model._targets.output_names
    if target is not None and target not in names:
        raise ValueError(f"target={target!r} is none of {examples(names, 8)}.")
    if target is not None:
        column = names.index(target)
    else:
        column = (
            int(model._predict_nodes(nodes).argmax()) if is_classifier(model) else 0
        )
    network, inputs, row = (
        model.net_.module_,
        model._features.transform(nodes),
        nodes.rows[0],
    )
    batcher, read = (
        node_batcher(network, inputs),
        partial(model._targets.explained, column=column),
    )
    with with_gradients(
        batcher.device, model.n_jobs, "Explain a model with fewer layers"
    ):
        reached, by_node, by_feature = _attribute(network, batcher, row, read)
    if (trend := model._trend) is not None:
        linear = trend.effects(nodes, inputs, column) * model._targets.scale[column]
        by_node = by_node * trend.residual_scales[column] + linear[reached].sum(axis=1)
        by_feature = by_feature * trend.residual_scales[column] + linear.sum(axis=0)
    by_column = model._features.by_column(nodes.graph, by_feature)
    ids, is_own = nodes.graph.nodes, reached == row
    return Explanation(
        node=node if model.form_ == "table" else ids[nodes.rows].tolist()[0],
        target=names[column],
        own=float(by_node[is_own].sum()),
        neighbors=ranked(by_node[~is_own], ids[reached[~is_own]]),
        features=ranked(by_column.to_numpy(), by_column.index),
    )


def asked_node(model: Any, node: Any, X: Any) -> Nodes:
    """Return the one node that `explain` is asked about."""
    nodes = model._parser.held(model) if X is None else model._parser.read(model, X)
    if model.form_ != "table":
        row = locate_some(node, nodes.graph.nodes, "node", "the nodes with features")
    elif isinstance(node, Integral) and 0 <= int(node) < len(nodes.rows):
        row = nodes.rows[[int(node)]]
    else:
        raise ValueError(
            "Under NeighborsGraph, node is the number of a row, from 0 to "
            f"{len(nodes.rows) - 1}; got {node!r}. Use X.index.get_loc(name)."
        )
    if row.size != 1:
        raise ValueError(f"explain takes one node; got {row.size}. Call it for each.")
    return nodes.at(row.reshape(1))


def _attribute(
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
        with threads_for(network):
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
