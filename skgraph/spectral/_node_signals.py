"""The features of a graph's nodes, read as signals."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from skgraph._validation.signals import FLOATS
from skgraph.graph import Graph
from skgraph.graph._convert.tables import take_rows


def signals_of(graph: Graph, rows: np.ndarray | None = None) -> Any:
    """Return some or all nodes' features as finite floats, sparse if they are."""
    if graph.features is None:
        raise ValueError(
            "Under samples='nodes' the features of the nodes are filtered, but X holds "
            "ids and the graph has no features. Use graph=Graph(adjacency, features="
            "values), or pass the features as X."
        )
    features = graph.features if rows is None else take_rows(graph.features, rows)
    try:
        return check_array(features, accept_sparse="csr", dtype=FLOATS)
    except ValueError as error:
        raise ValueError(
            f"The features must be finite numbers to be filtered: {error} Encode and "
            "impute them first, as in make_pipeline(SimpleImputer(), GraphFilter("
            "samples='nodes')), which can be a classifier's preprocessor=."
        ) from error


def feature_names(signals: Any, graph: Graph) -> np.ndarray:
    """Return the names of the features' columns, or scikit-learn's stand-ins."""
    if isinstance(graph.features, pd.DataFrame):
        return np.array([str(name) for name in graph.features.columns], dtype=object)
    return np.array([f"x{i}" for i in range(signals.shape[1])], dtype=object)
