"""The edges of one relation, as a table, and the adjacency of several relations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._io.storage import stored_part
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.tables import as_named, stack_tables
from skgraph.graph._sorting import in_long_runs, key_starts, run_starts, sort_rows
from skgraph.graph._types.node_sets import PLAIN_TYPE, NodeSet

PLAIN_RELATION = "to"
PLAIN = PLAIN_TYPE, PLAIN_RELATION, PLAIN_TYPE
EdgeType: TypeAlias = tuple[str, str, str]
_COLUMNS = "sources", "targets", "weights", "features", "times"


@stored_part
@dataclass(frozen=True, eq=False)
class Relation:
    """A row for each edge. A graph's rows are sorted by source, target and time."""

    source_type: str
    name: str
    target_type: str
    sources: np.ndarray
    """Positions within the type, as are the targets."""
    targets: np.ndarray
    weights: Any = None
    features: Any = None
    """An array, or a DataFrame with the user's columns."""
    times: Any = None
    """In the ticks of the graph's `Clock`. Without them the edges always hold."""
    directed: bool = True
    """If not, each edge has a row for either direction."""

    @property
    def edge_type(self) -> EdgeType:
        return self.source_type, self.name, self.target_type

    @property
    def is_bipartite(self) -> bool:
        return self.source_type != self.target_type

    @property
    def n_edges(self) -> int:
        if self.directed:
            return len(self.sources)
        return int(np.count_nonzero(self.sources <= self.targets))

    def take(self, rows: np.ndarray) -> Self:
        """Return the rows with these numbers, or those of a mask."""
        return replace(self, **{n: _take(getattr(self, n), rows) for n in _COLUMNS})

    def take_sorted(self, order: np.ndarray, sources: Any, targets: Any) -> Self:
        """Do as `take`, given the ends of those rows."""
        columns = {n: _take(getattr(self, n), order) for n in _COLUMNS[2:]}
        return replace(self, sources=sources, targets=targets, **columns)

    def sorted(self) -> Self:
        """Return the rows in their stable order by source and target."""
        return self.take_sorted(*sort_rows(self.sources, self.targets))

    def reversed(self) -> Self:
        """Return the rows with their ends swapped, and the types' names as they are."""
        return replace(self, sources=self.targets, targets=self.sources)

    def followed_by(self, other: Self) -> Self:
        """Return the rows of both, unsorted. They have the same columns."""
        pairs = {n: (getattr(self, n), getattr(other, n)) for n in _COLUMNS}
        return replace(self, **{n: _stack(*pair) for n, pair in pairs.items()})

    def among(self, source_numbers: np.ndarray, target_numbers: np.ndarray) -> Self:
        """Give the nodes new numbers, and drop the edges of those that get -1."""
        sources, targets = source_numbers[self.sources], target_numbers[self.targets]
        rows = np.flatnonzero((sources >= 0) & (targets >= 0))
        order, *ends = sort_rows(sources[rows], targets[rows])
        return self.take_sorted(rows[order], *ends)


def _take(column: Any, rows: np.ndarray) -> Any:
    if isinstance(column, pd.DataFrame):
        column = column.iloc[rows]
        column.index = pd.RangeIndex(len(column))
        return column
    return None if column is None else column[rows]


def _stack(top: Any, bottom: Any) -> Any:
    if isinstance(top, pd.DataFrame) and top.empty:  # its types were only a guess
        return as_named(bottom, top.columns)
    if isinstance(top, pd.DataFrame):
        return pd.DataFrame(stack_tables(top, bottom)).reset_index(drop=True)
    return None if top is None else np.concatenate([top, np.asarray(bottom)])


def select(relations: Sequence[Relation], edge_type: Any) -> Relation:
    """Return the relation with this name or triple; the only one needs neither."""
    wanted = tuple(edge_type) if isinstance(edge_type, list | tuple) else str(edge_type)
    found = [
        r for r in relations if edge_type is None or wanted in (r.name, r.edge_type)
    ]
    if len(found) == 1:
        return found[0]
    names = [r.name for r in relations]
    known = [
        r.name if names.count(r.name) == 1 else r.edge_type for r in found or relations
    ]
    fault = "so a pair alone is ambiguous" if found else f"not {edge_type!r}"
    raise ValueError(
        f"The graph has the relations {examples(known, 8)}, {fault}. Say which you "
        f"mean, as in edge_type={known[0]!r}."
    )


def distinct_edges(edges: Relation) -> tuple[Relation, np.ndarray, np.ndarray]:
    """Return the sorted rows, their order, and a mark on the first row of each edge.

    Rows between the same ends are one edge, unless their times or features differ.
    """
    order, *ends = sort_rows(edges.sources, edges.targets)
    is_first, times = run_starts(*ends), _take(edges.times, order)
    if times is not None:
        if ((times[1:] < times[:-1]) & ~is_first[1:]).any():
            repeats = np.flatnonzero(in_long_runs(is_first))
            within = times[repeats].argsort(kind="stable")
            within = repeats[within[sort_rows(is_first[repeats].cumsum()[within])[0]]]
            order[repeats], times[repeats] = order[within], times[within]
        is_first |= run_starts(times)
    if edges.features is not None and not is_first.all():
        _part_by_features(edges.features, order, is_first)
    rows = replace(edges, times=None).take_sorted(order, *ends)
    return replace(rows, times=times), order, is_first


def _part_by_features(features: Any, order: np.ndarray, is_first: np.ndarray) -> None:
    """Split each run of rows into runs of equal features, in place."""
    repeats = np.flatnonzero(in_long_runs(is_first))
    table = pd.DataFrame(_take(features, order[repeats]))
    kinds = is_first.cumsum()[repeats]
    for name, column in table.items():  # numbers the rows in order of first appearance
        if isinstance(next(iter(column.dropna()), None), list | dict | np.ndarray):
            raise ValueError(
                f"The edge feature {name!r} holds several values in a cell. Give each "
                f"a column: edges.join(pd.DataFrame(edges.pop({name!r}).tolist()))."
            )
        codes = pd.factorize(column)[0] + 1
        kinds = pd.factorize(kinds * (codes.max() + 1) + codes)[0]
    within = kinds.argsort(kind="stable")
    order[repeats] = order[repeats[within]]
    is_first[repeats] = run_starts(kinds[within])


def adjacency_of(
    node_sets: dict[str, NodeSet], relations: Sequence[Relation]
) -> sparse.csr_array:
    """Add up all edges, whatever their relation and time.

    A relation between two types has no direction to speak of, and counts both ways.
    """
    within = [r for r in relations if not r.is_bipartite]
    across = [r for r in relations if r.is_bipartite]
    if not across or any(r.weights is not None for r in relations):
        # A checkpoint knows its graph by these sums, so the order of terms is fixed.
        ways = ([r, _mirrored(r)] if r.is_bipartite else [r] for r in relations)
        return _summed(node_sets, [way for both in ways for way in both])
    one_way = _summed(node_sets, across)
    both_ways = one_way + one_way.T
    return both_ways + _summed(node_sets, within) if within else both_ways


def _mirrored(relation: Relation) -> Relation:
    source, target = relation.source_type, relation.target_type
    return replace(relation.reversed(), source_type=target, target_type=source)


def _summed(
    node_sets: dict[str, NodeSet], relations: Sequence[Relation]
) -> sparse.csr_array:
    size = sum(nodes.size for nodes in node_sets.values())
    bounds = np.cumsum([0, *(len(r.sources) for r in relations)])
    index_type = sparse.get_index_dtype(maxval=max(size, bounds[-1]))
    sources, targets = (np.empty(bounds[-1], index_type) for _ in range(2))
    weights = np.empty(bounds[-1])
    for r, own in zip(relations, map(slice, bounds, bounds[1:]), strict=True):
        sources[own], targets[own] = r.sources, r.targets
        sources[own] += node_sets[r.source_type].start
        targets[own] += node_sets[r.target_type].start
        weights[own] = 1 if r.weights is None else r.weights
    if len(relations) > 1:  # stably, so that both directions round their sums alike
        order, sources, targets = sort_rows(sources, targets)
        weights = weights[order]
    if not (is_first := run_starts(sources, targets)).all():
        starts = np.flatnonzero(is_first)
        weights = np.add.reduceat(weights, starts)
        sources, targets = sources[starts], targets[starts]
    arrays = weights, targets, key_starts(sources, size).astype(index_type)
    return sparse.csr_array(arrays, shape=(size, size))
