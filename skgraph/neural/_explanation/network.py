"""The effects on a network's output, by integrated gradients."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from torch import Tensor

from skgraph._encoding.features import NodeInputs
from skgraph._gpu.fallback import predicts_with_cpu_fallback
from skgraph._memory import require_memory
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.nodes import node_batcher
from skgraph._training.trainer import with_gradients
from skgraph._validation.samples import Nodes
from skgraph.neural._explanation.effects import Effects, adding_up
from skgraph.neural._explanation.place import LABELS
from skgraph.neural._explanation.question import Question
from skgraph.neural._nodes.inference import check_times
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.layer import threads_for
from skgraph.nn.models.node import Network

_N_STEPS = 12, 36, 108  # the midpoints of each grid are among those of the next
_TOLERANCE = 0.02  # of the effects' total size
_CERTAIN = 1e-7  # float32 probabilities are no nearer to 0 and 1


def network_effects(
    model: Any, question: Question, columns: np.ndarray
) -> list[Effects]:
    """Explain one output for each row, of a fitted `NodeNetwork`."""
    nodes = question.nodes_of(model)
    check_times(model, nodes, model._features.timing is not None)
    found = _unsmoothed(model, nodes, columns)
    if not model.correct_and_smooth_:
        return found
    outputs = model._predict_nodes(nodes).astype(np.float64)
    if model._targets.task == "classes":
        outputs /= outputs.sum(axis=1, keepdims=True)
    predictions = _in_units(model._targets, outputs, columns)
    return [_smoothed(*pair) for pair in zip(found, predictions, strict=True)]


@predicts_with_cpu_fallback
def _unsmoothed(model: Any, nodes: Nodes, columns: np.ndarray) -> list[Effects]:
    found, encoder, trend = [], model._targets, model._trend
    if trend is not None:
        predictions = _in_units(encoder, model._unsmoothed(nodes), columns)
    for i, (node, inputs, batcher) in enumerate(_prepared(model, nodes)):
        column = columns[i]
        read = partial(encoder.explained, column=column)
        with with_gradients(
            batcher.device, model.n_jobs, "Explain a model with fewer layers"
        ):
            batch = batcher.exact(node.rows)
            prediction, by_row, by_input = _integrate(model.net_.module_, batch, read)
        rows = batch.nodes
        if trend is not None:
            linear = trend.effects(node, inputs, column) * encoder.scale[column]
            share, entries = trend.residual_scales[column], linear.tocoo()
            rows, by_row = np.r_[rows, entries.row], np.r_[share * by_row, entries.data]
            prediction, by_input = predictions[i], share * by_input + linear.sum(axis=0)
        elif encoder.task == "numbers":
            prediction += encoder.offset[column]
        rows = rows if inputs.origins is None else inputs.origins[rows]
        by_column = model._features.by_column(nodes.graph, by_input)
        by_node, base = partial(pd.Series, by_row, rows), prediction - by_input.sum()
        found.append(Effects(prediction, base, by_node, by_column[by_column != 0]))
    return found


def _prepared(model: Any, nodes: Nodes) -> Iterator[tuple[Nodes, NodeInputs, Batcher]]:
    """Yield each row with its input. That of a timed row is a graph of its past."""
    is_timed = model._features.timing is not None
    for i in range(len(nodes.rows)):
        node = nodes[np.array([i])]
        if is_timed or not i:
            inputs = model._features.transform(node)
            batcher = _in_memory(node_batcher(model.net_.module_, inputs))
        yield inputs.roots or node, inputs, batcher


def _in_units(encoder: Any, outputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Turn probabilities into logits, and standardised numbers into those of ``y``."""
    chosen = outputs[np.arange(len(outputs)), columns].astype(np.float64)
    if encoder.task == "numbers":
        return chosen * encoder.scale[columns] + encoder.offset[columns]
    return logit(chosen.clip(_CERTAIN, 1 - _CERTAIN))


def _smoothed(effects: Effects, prediction: float) -> Effects:
    """Put down to the known labels what ``correct_and_smooth`` changed."""
    change = pd.Series({LABELS: prediction - effects.prediction})
    by_column = pd.concat([effects.by_column, change])
    return replace(effects, prediction=prediction, by_column=by_column)


def _in_memory(batcher: Batcher) -> Batcher:
    """Return a batcher that defers no batch, and refuses one that is too large."""

    def checked_features(nodes: np.ndarray) -> Any:
        require_memory(
            20 * len(nodes) * batcher.features_of(nodes[:1]).size,
            f"Explaining by the features of {len(nodes):,} nodes",
            "Explain a model with fewer layers or features, or on graph.subgraph(ids).",
        )
        return batcher.features_of(nodes)

    return replace(batcher, features_of=checked_features, mapped=None)


def _integrate(
    network: Network, batch: Batch, read: Callable[[Tensor], Tensor]
) -> tuple[float, np.ndarray, np.ndarray]:
    """Share out how far ``read(output)`` is from its value under all-zero input.

    Return the former, a share for each row of the input, and one for each column. They
    are the gradients of a multiplier on each, so sparse features stay sparse.
    """
    inputs, device = batch.take_features(), network.layers[0].conv.device
    rows, columns = factors = [
        torch.ones(size, 1, dtype=torch.float32, device=device).requires_grad_()
        for size in inputs.shape
    ]

    def output(share: float) -> Tensor:
        if isinstance(inputs, SparseMatrix):
            batch.features = replace(inputs, factors=(share * rows, columns))
        else:
            batch.features = share * rows * inputs * columns.T
        return read(network(batch)[0])

    network.eval()
    totals = [torch.zeros_like(factor) for factor in factors]
    with threads_for(network):
        with torch.no_grad():
            prediction, base = float(output(1.0)), float(output(0.0))
        for n_steps in _N_STEPS:
            steps = np.arange(n_steps)
            is_new = (steps % 3 != 1) | (n_steps == _N_STEPS[0])
            for share in (steps[is_new] + 0.5) / n_steps:
                gradients = torch.autograd.grad(output(share), factors)
                for total, gradient in zip(totals, gradients, strict=True):
                    total += gradient / share
            effects = [t.numpy(force=True)[:, 0] / np.float64(n_steps) for t in totals]
            error = prediction - base - effects[1].sum()
            if abs(error) <= _TOLERANCE * abs(effects[1]).sum():
                break
    by_row, by_column = (adding_up(part, prediction - base) for part in effects)
    return prediction, by_row, by_column
