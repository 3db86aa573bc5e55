"""Holding out edges, to see whether a model finds them again."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from skgraph._compat.sklearn import Interval, validate_parameter_constraints
from skgraph._memory import require_memory
from skgraph._typing import GraphLike, RandomStateLike
from skgraph.graph import Graph
from skgraph.graph._types.relations import EdgeType
from skgraph.link._links import Links
from skgraph.link._pairs import given_graph, ids_of_ends

_CONSTRAINTS = {
    "edge_type": [str, tuple, None],
    "test_size": [
        Interval(Real, 0, 1, closed="neither"),
        Interval(Integral, 1, None, closed="left"),
    ],
    "per_source": ["boolean"],
    "negative_ratio": [Interval(Real, 0, None, closed="left")],
    "random_state": ["random_state"],
}


def split_edges(
    graph: GraphLike,
    *,
    edge_type: str | EdgeType | None = None,
    test_size: float = 0.15,
    per_source: bool = False,
    negative_ratio: float = 1.0,
    random_state: RandomStateLike = None,
) -> tuple[Graph, np.ndarray | pd.DataFrame, np.ndarray]:
    """Take edges out of a graph, and mix them with pairs that have no edge.

    The edges are random ones. If they have times, they are those of the pairs that
    were joined last, and the training graph is the one before the first of them.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
        Opposite and parallel edges between two nodes count as one, and leave together.
    edge_type : str or tuple, optional
        The relation to split; needed only if there are several. Its links also leave
        any relation that joins no other pairs, such as its reverse.
    test_size : float or int, default=0.15
        The share of the edges to hold out, rounded up, or their number. Loops stay.
        Edges of one instant stay together.
    per_source : bool, default=False
        Whether ``test_size`` applies to each source node, such as each user, who keeps
        at least one edge. With times, each source loses its own latest links; later
        events of others stay, so the pairs come without a time.
    negative_ratio : float, default=1.0
        How many non-edges to draw for each held-out edge. They are uniform over the
        pairs that have no edge either way, and that the relation could join: in a
        bipartite graph, with or without types, a node from each side.
    random_state : int, RandomState or None, default=None
        What decides the split.

    Returns
    -------
    train_graph : Graph
        All nodes with their features, and the other edges with theirs.
    pairs : ndarray of shape (n_pairs, 2), or DataFrame
        Node ids, in random order. No pair occurs twice, in either order of its ends.
        A held-out directed edge runs from the first column to the second. A graph with
        types or times gives a DataFrame. With times it is sorted by a third column:
        when the pair was first joined, or for a non-edge the time of a held-out edge.
    y : ndarray of shape (n_pairs,)
        1 for a held-out edge and 0 for a non-edge.

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import split_edges
    >>> train_graph, pairs, y = split_edges(nx.cycle_graph(20), test_size=0.25)
    >>> train_graph, pairs.shape, int(y.sum())
    (Graph(20 nodes, 15 edges), (10, 2), 5)
    """
    validate_parameter_constraints(_CONSTRAINTS, locals(), "split_edges")
    graph = given_graph(graph)
    links = Links(graph, edge_type)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    edges, times = _first_edges(links, rng)
    if per_source:
        is_held_out = _last_of_each(edges[:, 0], times, test_size, rng)
    else:
        is_held_out = _last_of_all(len(links), times, test_size, rng)
    n_edges = int(is_held_out.sum())
    n_others = int(_rounded_up(negative_ratio * n_edges))
    if n_others > links.n_non_edges:
        raise ValueError(
            f"The split needs {n_others:,} pairs without an edge, and the graph has "
            f"{links.n_non_edges:,}. Lower negative_ratio or test_size."
        )
    require_memory(100 * n_others, f"{n_others:,} non-edges", "Lower negative_ratio.")

    pairs = np.concatenate([edges[is_held_out], links.sample_non_edges(n_others, rng)])
    order = rng.permutation(len(pairs))
    if times is None or per_source:
        train_graph, ticks = links.without(is_held_out), None
    else:
        ticks = times[is_held_out]
        ticks = np.concatenate([ticks, np.resize(rng.permutation(ticks), n_others)])
        order = order[ticks[order].argsort(kind="stable")]
        train_graph, ticks = _before(links, is_held_out, ticks.min()), ticks[order]
    y = (order < n_edges).astype(np.int64)
    return train_graph, _as_ids(links, pairs[order], ticks), y


def _first_edges(links: Links, rng: np.random.Generator) -> tuple[np.ndarray, Any]:
    """Return the earliest edge of each link, and its time if it has one."""
    # Either direction may stand for an edge, so the order of its ends tells nothing.
    places = np.arange(len(links.edges), dtype=links.link_of_edge.dtype)
    order, times = rng.permutation(places), links.relation.times
    if times is not None:
        order = order[times[links.rows[order]].argsort(kind="stable")]
    earliest = np.full(len(links), len(order), places.dtype)
    np.minimum.at(earliest, links.link_of_edge[order], places)
    firsts = order[earliest]
    edges = links.edges.take(firsts, axis=0)
    edges = edges if links.relation.directed else links.oriented(edges)
    return edges, None if times is None else times[links.rows[firsts]]


def _last_of_all(
    n_links: int, times: Any, test_size: float, rng: np.random.Generator
) -> np.ndarray:
    count = int(_count(test_size, n_links))
    if count >= n_links:
        raise ValueError(
            f"test_size={test_size} holds out {count:,} of the graph's "
            f"{n_links:,} edges between distinct nodes, and leaves none to learn "
            "from. Lower test_size, or pass a graph with more edges."
        )
    if times is None:
        is_held_out = np.arange(n_links) < count
        rng.shuffle(is_held_out)
        return is_held_out
    cut, start = np.partition(times, -count)[-count], times.min()
    if not (times > start).any():
        raise ValueError(
            "All pairs were first joined at one time, so none is later than the "
            "others. For a random split, build the graph without time=."
        )
    return (times >= cut) & (times > start)


def _last_of_each(
    sources: np.ndarray, times: Any, test_size: float, rng: np.random.Generator
) -> np.ndarray:
    keys = [rng.permutation(len(sources)), *([] if times is None else [times]), sources]
    order, counts = np.lexsort(keys), np.bincount(sources)
    n_held_out = np.minimum(_count(test_size, counts), counts - 1)
    is_held_out = np.empty(len(sources), bool)
    first_held_out = (counts.cumsum() - n_held_out)[sources[order]]
    is_held_out[order] = np.arange(len(sources)) >= first_held_out
    if not is_held_out.any():
        raise ValueError(
            "No source has two edges, of which it could keep one. Pass "
            "per_source=False."
        )
    return is_held_out


def _count(test_size: float, n_links: Any) -> Any:
    if isinstance(test_size, Integral):
        return test_size
    return np.maximum(_rounded_up(test_size * n_links), 1)


def _rounded_up(number: Any) -> Any:
    return np.ceil(np.round(number, 6))  # or 0.07 * 100 would become 8


def _before(links: Links, is_held_out: np.ndarray, tick: Any) -> Graph:
    """Return the events before a tick, without untimed copies of held-out links."""
    graph = links.without(is_held_out)
    return graph._with_relations(
        [r if r.times is None else r.take(r.times < tick) for r in graph._relations]
    )


def _as_ids(links: Links, pairs: np.ndarray, ticks: Any) -> np.ndarray | pd.DataFrame:
    graph, relation = links.graph, links.relation
    if not graph._is_typed and graph._clock is None:
        return graph.nodes.to_numpy()[pairs]
    names = relation.edge_type[::2] if relation.is_bipartite else ("source", "target")
    ids = ids_of_ends(graph, relation.edge_type, pairs)
    columns: dict[Any, Any] = dict(zip(names, ids, strict=True))
    if graph._clock and ticks is not None:
        columns[graph.time] = graph._clock.show(ticks)
    return pd.DataFrame(columns)
