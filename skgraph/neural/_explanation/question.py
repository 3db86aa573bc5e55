"""The rows that ``explain`` is asked about, in any form of ``X``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._validation.samples import Nodes
from skgraph.graph import Graph
from skgraph.graph._convert.ids import locate_some
from skgraph.graph._convert.tables import as_frame, stack_rows
from skgraph.neural._explanation.place import Place

_SAMPLE_SIZE = 200


@dataclass(frozen=True, eq=False)
class Question:
    """Some rows, as a fitted estimator reads them."""

    model: Any
    X: Any
    """Ids, with any times; or features, which are the training rows if None."""
    nodes: Nodes
    picks: np.ndarray
    """Which of the candidates are asked about; see `_candidates`."""
    is_bare: bool
    """Whether one id was given, outside any list."""

    @classmethod
    def of(cls, model: Any, node: Any, X: Any) -> Self:
        """Read the arguments of ``explain``."""
        is_one_row = isinstance(node, pd.Series) and _is_timed_row(node, model.graph_)
        node = node.to_frame().T.infer_objects() if is_one_row else node
        if model.form_ == "ids" and len(getattr(node, "columns", ())) > 1:
            nodes = _candidates(model, node)
            return cls(model, node, nodes, np.arange(len(nodes.rows)), is_one_row)
        candidates = _candidates(model, X)
        if node is None:
            picks = _sample(len(candidates.rows))
        elif model.form_ == "table":
            picks = _row_numbers(node, len(candidates.rows))
        elif candidates.times is not None:
            raise ValueError(
                "A node may occur at many times, so pass the timed rows themselves: "
                "explain(X), or explain(X.iloc[0]) for one."
            )
        else:
            if model.form_ == "ids":
                X, candidates = None, _candidates(model, None)
            ids = candidates.graph._node_set(candidates.node_type).ids
            picks = locate_some(node, ids, "node", _among(candidates))
        if not picks.size:
            raise ValueError("node is empty. Pass at least one id, or leave it out.")
        return cls(model, X, candidates[picks.ravel()], picks.ravel(), not picks.ndim)

    def __len__(self) -> int:
        return len(self.picks)

    def nodes_of(self, member: Any) -> Nodes:
        """Return the rows as a member of the ensemble reads them."""
        if member is self.model:
            return self.nodes
        return _candidates(member, self.X)[self.picks]

    def ask(self, method: Callable[[Any], np.ndarray]) -> np.ndarray:
        """Return what a method that takes an ``X`` gives for these rows."""
        X, nodes = self.X, self.nodes
        if self.model.form_ == "table":
            rows = self.model._parser.training_rows if X is None else X
            return method(rows)[self.picks]
        if self.model.form_ != "ids":
            return method(nodes.graph.features)[self.picks]
        if nodes.times is not None:
            return method(as_frame(X).iloc[self.picks])
        return method(self._ids.to_numpy()[:, None])

    @cached_property
    def places(self) -> list[Place]:
        """Where and when each row is."""
        nodes, graph = self.nodes, self._graph_with_given_columns()
        names = self.picks if self.model.form_ == "table" else self._ids
        ticks = [None] * len(self) if nodes.times is None else nodes.times
        rows = zip(names.tolist(), nodes.rows, ticks, strict=True)
        return [Place(graph, nodes.direction, *row) for row in rows]

    @property
    def _ids(self) -> pd.Index:
        own = self.nodes.graph._node_set(self.nodes.node_type)
        return own.ids[self.nodes.rows - own.start]

    def _graph_with_given_columns(self) -> Graph:
        graph, parser = self.nodes.graph, self.model._parser
        if self.nodes.is_preprocessed:
            table = parser._check_table(self.model, self.X, reset=False)
            graph = graph._replace(features=stack_rows(parser.training_rows, table))
        if self.model.preprocessor is None or hasattr(graph.features, "columns"):
            return graph
        # The positions of a preprocessor's outputs are not those of its inputs.
        return graph._replace(features=None)


def _candidates(model: Any, X: Any) -> Nodes:
    """Return the rows of ``X``; of a frame, all nodes that then have features."""
    nodes = model._parser.held(model) if X is None else model._parser.read(model, X)
    return nodes.at(np.arange(nodes.graph.n_nodes)) if model.form_ == "frame" else nodes


def _is_timed_row(row: pd.Series, graph: Graph) -> bool:
    return graph.time is not None and len(row) == 2 and graph.time in list(row.index)


def _among(nodes: Nodes) -> str:
    has_types = len(nodes.graph.node_types) > 1
    return f"the {nodes.node_type!r} nodes" if has_types else "the nodes with features"


def _sample(n_rows: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.sort(rng.choice(n_rows, min(n_rows, _SAMPLE_SIZE), replace=False))


def _row_numbers(node: Any, n_rows: int) -> np.ndarray:
    numbers = np.asarray(node)
    is_whole = numbers.dtype.kind in "iu" or not numbers.size
    if not (is_whole and ((numbers >= 0) & (numbers < n_rows)).all()):
        raise ValueError(
            "Under NeighborsGraph, node is the number of a row, from 0 to "
            f"{n_rows - 1}; got {node!r:.60}. Use X.index.get_loc(name)."
        )
    return numbers
