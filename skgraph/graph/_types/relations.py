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

    def followed_by(self, other: Self) -> Self:
        """Return the rows of both, unsorted. They have the same columns."""
        pairs = {n: (getattr(self, n), getattr(other, n)) for n in _COLUMNS}
        return replace(self, **{n: _stack(*pair) for n, pair in pairs.items()})

    def among(self, source_numbers: np.ndarray, target_numbers: np.ndarray) -> Self:
        """Give the nodes new numbers, and drop the edges of those that get -1."""
        sources, targets = source_numbers[self.sources], target_numbers[self.targets]
        rows = np.flatnonzero((sources >= 0) & (targets >= 0))
        rows = rows[pair_order(sources[rows], targets[rows])]
        return replace(self, sources=sources, targets=targets).take(rows)


def _take(column: Any, rows: np.ndarray) -> Any:
    if isinstance(column, pd.DataFrame):
        return column.iloc[rows].reset_index(drop=True)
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


def by_key(keys: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort numbers below ``n_keys``, stably. Return the order, and each one's start."""
    order = _stable_order(keys)
    indptr = np.zeros(n_keys + 1, order.dtype)
    np.cumsum(np.bincount(keys, minlength=n_keys), out=indptr[1:])
    return order, indptr


def pair_order(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the stable order by source and then by target."""
    width = int(targets.max(initial=0)) + 1
    if int(sources.max(initial=0) + 1) * width < 2 ** (64 - len(sources).bit_length()):
        return _stable_order(sources * np.int64(width) + targets)
    order = _stable_order(targets)
    return order[_stable_order(sources[order])]


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Sorting keys with their places in the low bits is far quicker than argsort."""
    index_type = sparse.get_index_dtype(maxval=len(keys))
    if (keys[:-1] <= keys[1:]).all():
        return np.arange(len(keys), dtype=index_type)
    packed, n_bits = keys.astype(np.uint64), len(keys).bit_length()
    packed <<= n_bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= 2**n_bits - 1
    return packed.astype(index_type)


def run_starts(*columns: np.ndarray) -> np.ndarray:
    """Mark the rows that differ from the one before them."""
    is_first = np.zeros(len(columns[0]), bool)
    is_first[:1] = True
    for column in columns:
        is_first[1:] |= column[1:] != column[:-1]
    return is_first


def in_long_runs(is_first: np.ndarray) -> np.ndarray:
    """Mark the rows that are not alone in their run, given `run_starts`."""
    return ~(is_first & np.roll(is_first, -1))


def distinct_edges(edges: Relation) -> tuple[np.ndarray, np.ndarray]:
    """Return the order that sorts rows, and a mark on the first row of each edge.

    Rows between the same ends are one edge, unless their times or features differ.
    """
    order = pair_order(edges.sources, edges.targets)
    is_first = run_starts(edges.sources[order], edges.targets[order])
    if edges.times is not None:  # only the repeats of a pair need sorting by time
        repeats = np.flatnonzero(in_long_runs(is_first))
        pairs, times = is_first[repeats].cumsum(), edges.times[order[repeats]]
        within = times.argsort(kind="stable")
        within = within[_stable_order(pairs[within])]
        order[repeats] = order[repeats][within]
        is_first[repeats] |= run_starts(times[within])
    if edges.features is None or is_first.all():
        return order, is_first
    repeats = np.flatnonzero(in_long_runs(is_first))
    table = pd.DataFrame(_take(edges.features, order[repeats]))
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
    order[repeats], is_first[repeats] = (
        order[repeats][within],
        run_starts(kinds[within]),
    )
    return order, is_first


def adjacency_of(
    node_sets: dict[str, NodeSet], relations: Sequence[Relation]
) -> sparse.csr_array:
    """Add up all edges, whatever their relation and time.

    A relation between two types has no direction to speak of, and counts both ways.
    """
    size = sum(nodes.size for nodes in node_sets.values())
    n_rows = sum(len(r.sources) * (1 + r.is_bipartite) for r in relations)
    index_type = sparse.get_index_dtype(maxval=max(size, n_rows))
    is_weighted, parts = any(r.weights is not None for r in relations), []
    for r in relations:
        ends = [
            np.add(side, node_sets[name].start, dtype=index_type, casting="unsafe")
            for side, name in ((r.sources, r.source_type), (r.targets, r.target_type))
        ]
        ones = np.ones(len(r.sources) * is_weighted)
        weights = ones if r.weights is None else r.weights
        parts += [(*ends, weights), (*ends[::-1], weights)][: 1 + r.is_bipartite]
    sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    if len(parts) > 1:  # stably, so that both directions round their sums alike
        del parts, ends
        order = pair_order(sources, targets)
        sources, targets = sources[order], targets[order]
        weights = weights[order] if is_weighted else weights
    starts = np.flatnonzero(run_starts(sources, targets))
    if is_weighted and len(starts):
        weights = np.add.reduceat(weights, starts)
    else:
        weights = np.diff(starts, append=n_rows).astype(np.float64)
    indptr = sources[starts].searchsorted(np.arange(size + 1, dtype=index_type))
    arrays = weights, targets[starts], indptr.astype(index_type)
    return sparse.csr_array(arrays, shape=(size, size))
