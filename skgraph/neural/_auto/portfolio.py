"""The models that the self-tuning estimators try, the most promising first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skgraph._memory import fits_in_memory
from skgraph._validation.samples import Nodes

# Networks with batch normalisation and no decay need about this many labels.
_MANY_LABELS = 300
# With fewer labels, networks beat models of that many columns; a leaf holds 20 rows.
_TREE_LABELS = 200
# On typed graphs and events, their columns hold what networks take long to learn.
_TYPED_TREE_LABELS = 50
# The embedding tells trees where a node lies, as finely as the labels can support.
_LABELS_PER_COMPONENT, _MOST_COMPONENTS, _MOST_VALUES = 24, 256, 2**24
# With a larger share of labelled nodes, the others have little more to teach.
_SMALL_SHARE = 0.25
# These are tried only if their cheaper relatives are not far behind.
_FOLLOWS = {
    "small trees": ["trees"],
    "wide trees": ["trees"],
    "small, wide trees": ["trees", "wide trees"],
    "very deep": ["deep"],
}
_MANY_LAYERS = 8


@dataclass(frozen=True)
class Candidate:
    name: str
    n_steps: int
    """How long it trains if it is never dropped."""
    params: dict[str, Any]
    """What differs from the defaults of the network, or of scikit-learn's trees."""
    kind: str = "network"
    features: tuple[tuple[str, int], ...] = ()
    """What differs from the defaults of `NeighborhoodFeatures`, for other kinds."""

    @property
    def is_random(self) -> bool:
        """Whether another seed gives another network; one layer starts from zeros."""
        return self.params.get("n_layers") != 1

    @property
    def is_costly(self) -> bool:
        """Whether it trains once, and only when the score to beat is known."""
        return self.params.get("n_layers", 0) >= _MANY_LAYERS

    @property
    def follows(self) -> list[str]:
        return _FOLLOWS.get(self.name, [])


def portfolio(reader: Any, n_nodes: int, labelled: Nodes) -> list[Candidate]:
    """Return the candidates for the data that a network has read."""
    graph, is_timed = reader.graph_, labelled.times is not None
    n_labels = len(labelled.rows if is_timed else np.unique(labelled.rows))
    decay, learns_nodes = reader._base_decay(n_labels), reader._features.learns_nodes
    has_classes = reader._targets.task != "numbers"
    is_sparse = has_classes and n_labels < _SMALL_SHARE * n_nodes
    # Most networks read neither types nor times well, and are not worth the wait there.
    is_plain = not (is_timed or graph._is_typed)
    is_directed = reader.direction == "both" and graph.directed and not graph._is_typed
    is_directed &= reader.form_ != "table"
    has_rows = n_labels >= (_TREE_LABELS if is_plain else _TYPED_TREE_LABELS)
    appnp = {"conv": "appnp", "order": 10}
    deep = {"self_term": True, "norm": "batch", "hidden_units": 32, "weight_decay": 0.0}
    gcnii = {"conv": "gcnii", "n_layers": 16, "dropout": 0.6, "lr": 0.02}
    gcnii["weight_decay"] = [0.3 * decay, *[3 * decay] * 16, 0.3 * decay]
    noisy = {"consistency": 2.0, "input_dropout": 0.7, "weight_decay": 0.4 * decay}
    trees = {"learning_rate": 0.05, "max_features": 0.3, "l2_regularization": 1.0}
    small_trees = trees | {
        "max_leaf_nodes": 8,
        "max_features": 0.15,
        "min_samples_leaf": 40,
    }
    slow_trees = {"learning_rate": 0.03, "max_features": 0.1, "l2_regularization": 5.0}
    n_components = min(
        n_labels // _LABELS_PER_COMPONENT, _MOST_COMPONENTS, _MOST_VALUES // n_nodes
    )
    wide = ("n_components", n_components), ("n_hops", 3)
    light = {"hidden_units": 48, "dropout": 0.2, "self_term": False}
    is_dense = not reader._features.scaling["keep_sparse"]
    is_table = n_labels >= _MANY_LABELS and is_dense
    # A mini-batch of so many hops would reach the whole graph, at every step.
    can_go_deep = fits_in_memory(3 * 16 * 64 * 12 * n_nodes)
    offers = [
        (True, "GCN", 200, {}),
        (not learns_nodes, "no graph", 200, {"conv": "linear"}),
        (
            learns_nodes and has_classes and not is_timed,
            "GCN, smoothed",
            200,
            {"correct_and_smooth": True},
        ),
        (has_rows, "trees", 1000, trees, "trees"),
        (
            has_rows,
            "linear",
            1,
            {"penalties": [[1e4, 1e3, 100.0, 10.0, 1.0, 0.1]]},
            "linear",
        ),
        (n_labels >= _MANY_LABELS, "small trees", 2000, small_trees, "trees"),
        (
            n_components > 16 and not is_timed,
            "wide trees",
            2000,
            slow_trees,
            "trees",
            wide,
        ),
        (
            n_components > 16 and not is_timed,
            "small, wide trees",
            2000,
            small_trees,
            "trees",
            wide,
        ),
        (graph._is_typed, "R-GCN", 200, {"conv": "rgcn"}),
        (
            graph._is_typed and not is_dense,
            "R-GCN, dropout",
            150,
            {"conv": "rgcn", "input_dropout": 0.6, "dropout": 0.6},
        ),
        (is_timed and not graph._is_typed, "SAGE", 200, {"conv": "sage"}),
        (is_directed, "directed", 200, {"direction": "separate"}),
    ]
    for_plain = [
        (n_labels >= _MANY_LABELS, "deep", 300, deep | {"n_layers": 4, "dropout": 0.2}),
        (is_sparse, "GCN, consistency", 600, noisy),
        (can_go_deep, "APPNP", 200, appnp),
        (
            is_sparse and can_go_deep,
            "APPNP, consistency",
            300,
            appnp | {"consistency": 2.0, "input_dropout": 0.5},
        ),
        (
            is_table,
            "ChebNet",
            300,
            {"conv": "chebyshev", "n_layers": 3, "norm": "layer"} | light,
        ),
        (
            is_table,
            "SAGE",
            300,
            {"conv": "sage", "n_layers": 3, "norm": "layer"} | light,
        ),
        (True, "wide", 200, {"hidden_units": 256, "self_term": True}),
        (True, "SGC", 100, {"conv": "sgc", "n_layers": 1, "lr": 0.2}),
        (
            n_labels >= _MANY_LABELS and can_go_deep,
            "very deep",
            500,
            deep | {"n_layers": 12, "hidden_units": 48, "dropout": 0.1},
        ),
        (
            can_go_deep and has_classes and not is_table,
            "GCNII",
            200,
            gcnii | ({"consistency": 1.0, "input_dropout": 0.6} if is_sparse else {}),
        ),
    ]
    offers += for_plain * is_plain
    return [Candidate(*offer) for suits, *offer in offers if suits]  # type: ignore[arg-type]
