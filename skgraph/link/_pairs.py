"""What ``X`` and ``y`` mean when a sample is a pair of nodes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from skgraph.graph import Graph, NeighborsGraph, as_graph
from skgraph.graph._convert.ids import as_index, examples, locate
from skgraph.link._links import pair_keys, weights_at


def given_graph(graph: Any) -> Graph:
    """Return a `Graph`; pairs have no rows of features to build one from."""
    if graph is None or isinstance(graph, NeighborsGraph):
        raise ValueError(
            f"Links need a given graph; got graph={graph!r}. Pass graph=train_graph, "
            "from train_graph, pairs, y = split_edges(Graph.from_edges(edges))."
        )
    return as_graph(graph)


def read_pairs(X: Any, graph: Graph, allow_edges: bool, name: str = "X") -> np.ndarray:
    """Return the positions of both ends of each row, with shape (n_rows, 2)."""
    ends = [as_index(column) for _, column in _as_frame(X, name).items()]
    for ids in ends:
        is_odd = ids.dtype.kind in "fb" and ids.dtype.kind != graph.nodes.dtype.kind
        if is_odd and not ids.hasnans:
            raise ValueError(
                f"{name} holds {ids.dtype} values, which are no node ids: "
                f"{examples(ids)}. Let no scaler run on the pairs; if they are ids, "
                f"pass {name}.astype(int)."
            )
    pairs = np.column_stack([locate(i, graph.nodes, name, "the graph") for i in ends])
    refuse(
        pairs[pairs[:, 0] == pairs[:, 1]],
        graph,
        f"in {name} join a node to itself",
        "A link has two distinct ends, so drop those rows.",
    )
    if not allow_edges:
        refuse(
            pairs[are_linked(pairs, graph)],
            graph,
            f"in {name} are already joined in the graph, in one direction or both",
            "A model that sees an edge finds it, even in a random graph. Use "
            "train_graph, pairs, y = split_edges(graph) with graph=train_graph; or, "
            "if the scores measure no accuracy, allow_edges=True.",
        )
    return pairs


def _as_frame(X: Any, name: str) -> pd.DataFrame:
    shape = tuple(getattr(X, "shape", ()))
    if shape[1:] == (2,) and not sparse.issparse(X):
        return X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))
    if isinstance(X, list | tuple) and all(
        pd.api.types.is_list_like(row) and len(row) == 2 for row in X
    ):
        return pd.DataFrame(map(tuple, X), columns=[0, 1])  # an id may be a tuple too
    raise ValueError(
        f"{name} must be pairs of node ids, of shape (n_pairs, 2); got "
        f"{type(X).__name__}{f' of shape {shape}' if shape else ''}. Pass "
        "[(a, b), ...], frame[['source', 'target']] or edge_index.T."
    )


def note_columns(estimator: Any, X: Any) -> None:
    """Set ``n_features_in_``, and ``feature_names_in_`` if ``X`` names its columns."""
    estimator.n_features_in_ = 2
    vars(estimator).pop("feature_names_in_", None)
    names = list(getattr(X, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, dtype=object)


def refuse_swapped(estimator: Any, X: Any, name: str = "X") -> None:
    """Refuse the fitted columns in the other order, which would reverse every pair."""
    fitted = list(getattr(estimator, "feature_names_in_", ()))
    if len(set(fitted)) == 2 and list(getattr(X, "columns", ())) == fitted[::-1]:
        raise ValueError(
            f"{name} has the columns {fitted[::-1]}, but fit had {fitted}, and the "
            f"order of the ends matters here. Pass {name}[{fitted}]; or, to ask about "
            f"the reversed pairs, {name}.to_numpy()."
        )


def are_linked(pairs: np.ndarray, graph: Graph) -> np.ndarray:
    """Tell for each pair whether the graph has an arc either way."""
    adjacency, (first, second) = graph.adjacency, pairs.T
    is_linked = weights_at(adjacency, first, second) != 0
    if graph.directed:
        is_linked |= weights_at(adjacency, second, first) != 0
    return is_linked


def refuse_repeats(pairs: np.ndarray, graph: Graph, name: str = "X") -> None:
    """Refuse a pair that occurs twice, since a split may put one copy on each side."""
    refuse(
        pairs[pd.Index(pair_keys(pairs)).duplicated()],
        graph,
        f"in {name} repeat or mirror an earlier one",
        "Cross-validation would train on one copy and test on the other. Keep one "
        "row for each: keep = ~pd.Series(map(frozenset, np.asarray(X))).duplicated().",
    )


def refuse_shared(pairs: np.ndarray, others: np.ndarray, graph: Graph) -> None:
    """Refuse validation pairs that are among the ``others``, which are trained on."""
    refuse(
        pairs[np.isin(pair_keys(pairs), pair_keys(others))],
        graph,
        "in X_val repeat or mirror one in X",
        "Two calls of split_edges may draw the same non-edge, so divide the pairs of "
        "one call: X, X_val, y, y_val = train_test_split(pairs, y).",
    )


def refuse(pairs: np.ndarray, graph: Graph, fault: str, remedy: str) -> None:
    """Raise `ValueError` if there are any pairs, and show the first by their ids."""
    if len(pairs):
        shown = examples(tuple(graph.nodes[pair].tolist()) for pair in pairs)
        raise ValueError(f"{len(pairs):,} of the pairs {fault}: {shown}. {remedy}")


def read_answers(y: Any, n_rows: int, name: str = "y") -> np.ndarray:
    """Return 1 for each link, 0 for each other pair, and NaN for no label."""
    if y is None:
        raise ValueError(
            f"This estimator requires y to be passed, but the target {name} is None. "
            "Give 1 for each link and 0 for each other pair."
        )
    labels = pd.Series(column_or_1d(np.asarray(y), warn=True))
    if len(labels) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {len(labels)} labels "
            f"for {n_rows} pairs. Give one for each."
        )
    others = [label for label in labels.dropna().unique() if label not in (0, 1)]
    if others:
        raise ValueError(
            f"{name} must be 1 or True for a link, 0 or False for none, or NaN for "
            f"unknown; it holds {examples(others)}. Compare it, as in {name} == 1."
        )
    return labels.to_numpy(np.float32, na_value=np.nan)
