"""What ``X`` and ``y`` mean when a sample is a pair of nodes."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from skgraph._io.storage import stored_part
from skgraph._validation.nodes import OTHER_INPUTS
from skgraph._validation.pairs import read_pair_rows
from skgraph._validation.samples import Samples
from skgraph._validation.schema import check_same_features, difference, with_columns_of
from skgraph._validation.targets import Targets
from skgraph.graph import Graph, NeighborsGraph, as_graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.ids import examples
from skgraph.graph._samplers.negatives import pair_keys
from skgraph.link._links import are_linked, with_links


@dataclass(frozen=True)
class Pairs(Samples):
    """Samples that are pairs of nodes. A row has the positions of both ends."""

    edge_type: Any = None
    is_timed: bool = False
    """Whether the rows had times. Those follow all events, so nothing is cut."""
    noun = "pair"


@stored_part
@dataclass(eq=False)
class PairParser:
    """The sample parser for pairs of node ids."""

    graph: Graph
    direction: str
    edge_type: Any = None

    def fit(self, owner: Any, X: Any) -> Pairs:
        owner.graph_ = self.graph
        note_columns(owner, X)
        pairs = self.read(owner, np.empty((0, 2), np.int64) if X is None else X)
        refuse_repeats(pairs)
        return pairs

    def resume(self, owner: Any, X: Any, fitted: Self, same_nodes: bool) -> Pairs:
        old, new = fitted.graph, self.graph
        if difference(old, new) or (same_nodes and not old.nodes.equals(new.nodes)):
            raise ValueError(OTHER_INPUTS)
        self.graph = with_columns_of(old, new)
        return self.fit(owner, X)

    def read(self, owner: Any, X: Any, name: str = "X") -> Pairs:
        pairs = read_pairs(owner, X, self.graph, self.edge_type, name)
        return replace(pairs, direction=self.direction)

    def locate(self, owner: Any, X: Any, n_rows: int) -> Pairs:
        return Pairs(self.graph, np.arange(n_rows), self.direction)

    def why_bound_to_graph(self) -> None:
        return None

    def move_to(self, owner: Any, graph: Graph) -> None:
        check_same_features(owner, self.graph, graph)
        graph._relation(self.edge_type)  # refuses a graph that lacks it
        self.graph = with_columns_of(self.graph, graph)


@stored_part
@dataclass(eq=False)
class LinkEncoder:
    """The target encoder for pairs: 1 for a link, and 0 for none."""

    classes: Any = None
    task: ClassVar[str] = "links"

    @property
    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        return {"classes_": self.classes}

    def fit(self, pairs: Pairs, y: Any, sample_weight: Any, fitted: Any) -> Targets:
        """Return the pairs that count, on the graph with their links added.

        Timed links are not added: other timed rows would see them before their time.
        """
        y = np.empty(0) if y is None and not len(pairs.rows) else y
        self.classes = np.array(
            [0, 1], bool if np.asarray(y).dtype == bool else np.int64
        )
        known = self.transform(pairs, y, "y", sample_weight)
        graph = with_links(pairs.graph, new_links(known), pairs.edge_type)
        return replace(known, samples=replace(known.samples, graph=graph))

    def transform(
        self, pairs: Pairs, y: Any, name: str, sample_weight: Any = None
    ) -> Targets:
        answers = read_answers(y, len(pairs.rows), name)
        denied = pairs[answers == 0]
        refuse(
            denied[are_linked(denied.rows, pairs.graph, pairs.edge_type)],
            f"in {name.replace('y', 'X')} have the label 0, though the graph "
            "joins them",
            "Drop those rows, or those edges.",
        )
        weights = np.ones(len(answers))
        if sample_weight is not None:
            weights = pairs.weights(sample_weight).astype(np.float64)
        known = Targets.known(pairs, answers, weights)
        return known[known.weights > 0]

    def activate(self, logits: np.ndarray) -> np.ndarray:
        """Return the probabilities of no link and of a link."""
        return expit(np.column_stack([-logits, logits]))

    def decode(self, probabilities: np.ndarray) -> np.ndarray:
        return self.classes[probabilities.argmax(axis=1)]

    def score(
        self, pairs: Pairs, y: Any, predicted: np.ndarray, sample_weight: Any
    ) -> float:
        truth = read_answers(y, len(predicted))
        known = ~np.isnan(truth)
        weights = pairs.weights(sample_weight)[known]
        return accuracy_score(truth[known], predicted[known], sample_weight=weights)


def given_graph(graph: Any) -> Graph:
    """Return a `Graph`; pairs have no rows of features to build one from."""
    if graph is None or isinstance(graph, NeighborsGraph):
        raise ValueError(
            f"Links need a given graph; got graph={graph!r}. Pass graph=train_graph, "
            "from train_graph, pairs, y = split_edges(Graph.from_edges(edges))."
        )
    return as_graph(graph)


def new_links(known: Targets) -> np.ndarray:
    """Return the pairs that count as edges of the graph from now on."""
    pairs: Any = known.samples
    return pairs.rows[(known.values == 1) & (not pairs.is_timed)]


def read_pairs(
    owner: Any, X: Any, graph: Graph, edge_type: Any, name: str = "X"
) -> Pairs:
    """Return the pairs of ``X``, and refuse those of which the graph tells too much."""
    rows, times = read_pair_rows(X, graph, edge_type, name)
    pairs = Pairs(graph, rows, "both", edge_type, times is not None)
    if times is not None:
        _refuse_earlier(owner, graph, times, name)
    refuse(
        pairs[rows[:, 0] == rows[:, 1]],
        f"in {name} join a node to itself",
        "A link has two distinct ends, so drop those rows.",
    )
    if not owner.allow_edges:
        refuse(
            pairs[are_linked(rows, graph, edge_type)],
            f"in {name} are already joined in the graph, in one direction or both",
            "A model that sees an edge finds it, even in a random graph. Use "
            "train_graph, pairs, y = split_edges(graph) with graph=train_graph; or, "
            "if the scores measure no accuracy, allow_edges=True.",
        )
    return pairs


def _refuse_earlier(owner: Any, graph: Graph, times: np.ndarray, name: str) -> None:
    """Refuse timed rows for which some events of the graph are not yet the past."""
    kept = kept_for(graph)
    if _refuse_earlier not in kept:
        timed = [r.times for r in graph._relations if r.times is not None]
        kept[_refuse_earlier] = [ticks.max() for ticks in timed if len(ticks)]
    if (latest := kept[_refuse_earlier]) and (count := (times <= max(latest)).sum()):
        raise ValueError(
            f"{type(owner).__name__} reads all events of its graph at once, and for "
            f"{count:,} rows of {name} some of those are not yet the past. Pass "
            f"graph=graph.before({name}[{graph.time!r}].min()); or use PairFeatures, "
            "which sees only each row's past."
        )
    if len(times) and len(getattr(owner, "_new_links", ())):
        raise ValueError(
            f"{type(owner).__name__} was fitted on links without a time, which may "
            f"lie in the future of the rows of {name}. Keep the column "
            f"{graph.time!r} in the X of fit too, or call fit() without pairs."
        )


def ids_of_ends(graph: Graph, edge_type: Any, rows: np.ndarray) -> list[pd.Index]:
    """Return the ids of the first ends and of the second, each within its type."""
    types = graph._relation(edge_type).edge_type[::2]
    node_sets = (graph._node_sets[name] for name in types)
    return [n.ids[ends - n.start] for n, ends in zip(node_sets, rows.T, strict=True)]


def note_columns(estimator: Any, X: Any) -> None:
    """Set ``n_features_in_``, and ``feature_names_in_`` if ``X`` names its columns."""
    estimator.n_features_in_ = max(len(getattr(X, "columns", ())), 2)
    vars(estimator).pop("feature_names_in_", None)
    names = list(getattr(X, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, dtype=object)


def refuse_swapped(estimator: Any, X: Any, name: str = "X") -> None:
    """Refuse the fitted columns in the other order, which would reverse every pair."""
    fitted, given = (
        [column for column in columns if column != estimator.graph_.time]
        for columns in (
            getattr(estimator, "feature_names_in_", ()),
            getattr(X, "columns", ()),
        )
    )
    if len(set(fitted)) == 2 and given == fitted[::-1]:
        raise ValueError(
            f"{name} has the columns {fitted[::-1]}, but fit had {fitted}, and the "
            f"order of the ends matters here. Pass {name}[{fitted}]; or, to ask about "
            f"the reversed pairs, {name}.to_numpy()."
        )


def refuse_repeats(pairs: Pairs, name: str = "X") -> None:
    """Refuse a pair that occurs twice, since a split may put one copy on each side."""
    refuse(
        pairs[pd.Index(pair_keys(pairs.rows)).duplicated()],
        f"in {name} repeat or mirror an earlier one",
        "Cross-validation would train on one copy and test on the other. Keep one "
        "row for each: keep = ~pd.Series(map(frozenset, np.asarray(X))).duplicated().",
    )


def refuse_shared(pairs: Any, others: np.ndarray) -> None:
    """Refuse validation pairs that are among the ``others``, which are trained on."""
    refuse(
        pairs[np.isin(pair_keys(pairs.rows), pair_keys(others))],
        "in X_val repeat or mirror one in X",
        "Two calls of split_edges may draw the same non-edge, so divide the pairs of "
        "one call: X, X_val, y, y_val = train_test_split(pairs, y).",
    )


def refuse(pairs: Pairs, fault: str, remedy: str) -> None:
    """Raise `ValueError` if there are any pairs, and show the first by their ids."""
    if count := len(pairs.rows):
        first, second = ids_of_ends(pairs.graph, pairs.edge_type, pairs.rows)
        shown = examples(zip(first, second, strict=True))
        raise ValueError(f"{count:,} of the pairs {fault}: {shown}. {remedy}")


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
