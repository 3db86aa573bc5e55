"""The effects on a network's output, with its trend and its smoothing."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from skgraph._encoding.features import NodeInputs
from skgraph._gpu.fallback import predicts_with_cpu_fallback
from skgraph._memory import require_memory
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.nodes import node_batcher
from skgraph._training.trainer import with_gradients
from skgraph._validation.samples import Nodes
from skgraph.graph import Graph
from skgraph.neural._explanation.effects import Effects
from skgraph.neural._explanation.gradients import Output, Usual
from skgraph.neural._explanation.place import LABELS, edge_column
from skgraph.neural._explanation.question import Question
from skgraph.neural._nodes.inference import check_times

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
    network, groups = model.net_.module_, _edge_columns(model, nodes.graph)
    if trend is not None:
        predictions = _in_units(encoder, model._unsmoothed(nodes), columns)
    for i, (node, inputs, batcher) in enumerate(_prepared(model, nodes)):
        column = columns[i]
        read = partial(encoder.explained, column=column)
        with with_gradients(
            batcher.device, model.n_jobs, "Explain a model with fewer layers"
        ):
            output = Output(network, batcher.exact(node.rows), read)
            prediction, by_row, by_input, by_edge = output.effects(
                list(groups.values())
            )
        rows = output.batch.nodes
        if trend is not None:
            linear = trend.effects(node, inputs, column) * encoder.scale[column]
            share, entries = trend.residual_scales[column], linear.tocoo()
            rows, by_row = np.r_[rows, entries.row], np.r_[share * by_row, entries.data]
            prediction, by_input = predictions[i], share * by_input + linear.sum(axis=0)
            by_edge = share * by_edge
        elif encoder.task == "numbers":
            prediction += encoder.offset[column]
        rows = rows if inputs.origins is None else inputs.origins[rows]
        by_column = model._features.by_column(nodes.graph, by_input)
        if groups:
            by_column = pd.concat([by_column, pd.Series(by_edge, list(groups))])
        by_node, base = partial(pd.Series, by_row, rows), prediction - by_column.sum()
        found.append(Effects(prediction, base, by_node, by_column[by_column != 0]))
    return found


def _edge_columns(model: Any, graph: Graph) -> dict[Hashable, Usual]:
    """Return the inputs from each column of the edges, if the layers read those."""
    groups: dict[Hashable, Usual] = {}
    encoder, n_inputs = model.net_.module_.edge_encoder, 0
    for part in encoder.parts if encoder else ():
        relation = part.edge_types[0][1] if len(part.edge_types) == 1 else "edge"
        usual = np.zeros(part.width)
        for scaling in part.scalings[1:]:  # splines shift their input to [0, 1]
            usual = (usual - scaling["offset"]) * scaling["gain"]
        for source, value in zip(part.encoder.source_names, usual, strict=True):
            name = edge_column(graph, relation, source)
            name = "coordinates" if encoder.uses_coords else name
            groups.setdefault(name, {})[n_inputs] = value
            n_inputs += 1
    return groups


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
