"""Many graphs as the components of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.graph._convert.tables import as_named
from skgraph.graph._graph import Graph
from skgraph.graph._types.node_sets import PLAIN_TYPE
from skgraph.graph._types.relations import Relation


def disjoint_union(graphs: Sequence[Graph]) -> tuple[Graph, np.ndarray]:
    """Return the union, and where each graph's nodes start, and the last ones end.

    The graphs have one node type, and features with the same columns. Edge features
    and coordinates are kept if all graphs have them in equal numbers. Relations are
    matched by name, and the one with the most edges comes first.
    """
    # The public properties would make a read-only view of each of thousands of parts.
    parts = [graph._parts for graph in graphs]
    blocks = [part["adjacency"] for part in parts]
    bounds = np.cumsum([0, *(block.shape[0] for block in blocks)])
    counts = [len(block.data) for block in blocks]
    ends = np.concatenate([block.indptr[1:] for block in blocks], dtype=np.int64)
    ends += np.repeat(np.cumsum(counts) - counts, np.diff(bounds))
    indices = np.concatenate([block.indices for block in blocks], dtype=np.int64)
    indices += np.repeat(bounds[:-1], counts)
    weights = np.concatenate([block.data for block in blocks])
    arrays = weights, indices, np.concatenate([[0], ends])
    union = Graph(sparse.csr_array(arrays, shape=(bounds[-1], bounds[-1])))._replace(
        features=_stacked([part["features"] for part in parts]),
        coords=_stacked([part["coords"] for part in parts]),
    )
    linked = [part for part, count in zip(parts, counts, strict=True) if count]
    if not any(part["relations"] for part in linked):
        tables = [part["edge_features"] for part in linked]
        return union._replace(edge_features=_stacked(tables)), bounds
    by_name: dict[str, list[tuple[Relation, int]]] = {}
    for graph, start in zip(graphs, bounds, strict=False):
        for relation in graph._relations:
            if len(relation.sources):
                by_name.setdefault(relation.name, []).append((relation, start))
    relations = [_joined(*zip(*own, strict=True)) for own in by_name.values()]
    relations.sort(key=lambda relation: (-len(relation.sources), relation.name))
    return Graph._of(union._parts | {"relations": relations}), bounds


def with_one_type(graph: Graph) -> Graph:
    """Return a heterogeneous graph with each node's type as a feature."""
    if graph._parts["node_sets"] is None:
        return graph
    node_sets, frames, relations = graph._node_sets, [], []
    for name in sorted(node_sets):
        nodes = node_sets[name]
        rows = pd.RangeIndex(nodes.start, nodes.stop)
        table: Any = nodes.features
        frame = pd.DataFrame(table.toarray() if sparse.issparse(table) else table)
        frame = frame.add_prefix(f"{name}.").reset_index(drop=True)
        frames.append(frame.reindex(range(nodes.size)).set_axis(rows))
        frames[-1].insert(0, "type", name)
    features = pd.concat(frames).sort_index()
    categories = [name for frame in frames for name in frame.select_dtypes("category")]
    features = features.astype(dict.fromkeys(["type", *categories], "category"))
    for relation in graph._relations:
        first, second = (node_sets[name].start for name in relation.edge_type[::2])
        ends = relation.sources + first, relation.targets + second
        edge_type = PLAIN_TYPE, ".".join(relation.edge_type), PLAIN_TYPE
        others = relation.weights, relation.features, relation.times, relation.directed
        relations.append(Relation(*edge_type, *ends, *others))
    parts = {"nodes": features.index, "features": features, "relations": relations}
    return Graph._of(graph._parts | parts | {"node_sets": None})


def components(
    matrix: sparse.csr_array, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """Cut blocks from a block-diagonal matrix: their nodes, matrix and entries."""
    nodes, moves = ranges(starts, stops)
    first, last = matrix.indptr[starts], matrix.indptr[stops]
    entries, entry_moves = ranges(first, last)
    indices = matrix.indices[entries] - np.repeat(moves, last - first)
    indptr = matrix.indptr[nodes] - np.repeat(entry_moves, stops - starts)
    arrays = matrix.data[entries], indices, np.append(indptr, len(entries))
    return nodes, sparse.csr_array(arrays, shape=(len(nodes), len(nodes))), entries


def named_or_first(tables: Sequence[Any]) -> Any:
    """Return the table that says most about the columns of all."""
    return next((t for t in tables if isinstance(t, pd.DataFrame)), tables[0])


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ranges one after another, and how far each has moved to the front."""
    sizes = stops - starts
    moves = stops - np.cumsum(sizes)
    return np.arange(sizes.sum()) + np.repeat(moves, sizes), moves


def _joined(relations: Sequence[Relation], starts: Sequence[int]) -> Relation:
    """Return the rows of the relations of one name, with the union's positions."""
    sizes = [len(relation.sources) for relation in relations]
    moves, weights, times = np.repeat(starts, sizes), None, None
    if any(relation.weights is not None for relation in relations):
        weights = np.concatenate(
            [
                np.ones(len(r.sources)) if r.weights is None else r.weights
                for r in relations
            ]
        )
    if all(relation.times is not None for relation in relations):
        times = np.concatenate([relation.times for relation in relations])
    return Relation(
        PLAIN_TYPE,
        relations[0].name,
        PLAIN_TYPE,
        np.concatenate([relation.sources for relation in relations]) + moves,
        np.concatenate([relation.targets for relation in relations]) + moves,
        weights,
        _stacked([relation.features for relation in relations]),
        times,
        any(relation.directed for relation in relations),
    )


def _stacked(tables: list[Any]) -> Any:
    widths = {None if table is None else table.shape[1] for table in tables}
    if len(widths) != 1 or None in widths:
        return None
    if isinstance(model := named_or_first(tables), pd.DataFrame):
        frames = [
            table if isinstance(table, pd.DataFrame) else as_named(table, model.columns)
            for table in tables
        ]
        joined = pd.concat(frames, ignore_index=True)
        # pandas drops the dtype where the graphs have different categories.
        return joined.astype(dict.fromkeys(model.select_dtypes("category"), "category"))
    if sparse.csr_array in set(map(type, tables)):
        return sparse.vstack([sparse.csr_array(table) for table in tables], "csr")
    return np.concatenate(tables)
