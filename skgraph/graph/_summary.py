"""How a graph shows itself, in a terminal and in a notebook."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skgraph.graph._convert.tables import read_only

# Searching this many nodes and edges takes about a tenth of a second.
_MOST_SEARCHED = 2_000_000
_MOST_NAMES = 6
_MOST_TYPES = 12
_MOST_LETTERS = 30

# No colours, so that the page's theme decides them.
_CELL = "text-align: left; vertical-align: top; padding: 0.2em 0.7em"


def facts_of(adjacency: sparse.csr_array, relations: Any) -> dict[str, Any]:
    """Return what takes a pass over all edges. A graph notes it when it is built."""
    from skgraph._compiled.graph.edges import is_symmetric  # numba is slow to import

    adjacency = read_only(adjacency)  # so that all callers share one compilation
    weights, n_edges = adjacency.data, adjacency.nnz
    directed = not is_symmetric(adjacency.indptr, adjacency.indices, weights)
    if relations:
        n_edges = sum(relation.n_edges for relation in relations)
    elif not directed:
        n_edges = (n_edges + int(np.count_nonzero(adjacency.diagonal()))) // 2
    weighted = bool(len(weights) and not weights.min() == weights.max() == 1)
    return {"n_edges": n_edges, "directed": directed, "weighted": weighted}


def as_text(graph: Any) -> str:
    """Return one line. Estimators show it too, so it reads none of the arrays."""
    facts = [_nodes(graph), _edges(graph)]
    if (features := graph._parts["features"]) is not None:
        facts.append(_count(features.shape[1], "feature"))
    return f"Graph({', '.join(facts)})"


def as_html(graph: Any) -> str:
    """Return a small table, in a time that is bounded for any graph."""
    rows = {"size": f"{_nodes(graph)}, {_edges(graph)}"}
    if graph._is_typed:
        rows |= _types(graph) | _connections(graph)
    else:
        rows |= {"ids": _first(graph.nodes), **_connections(graph)}
        rows["features"] = _columns(graph.features)
        held = graph._parts["relations"]
        table = held[0].features if held else graph._parts["edge_features"]
        extras = {"edge features": table, "coordinates": graph.coords}
        rows |= {n: _columns(part) for n, part in extras.items() if part is not None}
    if graph._clock:
        rows["time"] = _first(pd.Index([graph.time]))
    body = "".join(
        f'<tr><th style="{_CELL}">{_as_is(name)}</th>'
        f'<td style="{_CELL}">{_as_is(text)}</td></tr>'
        for name, text in rows.items()
    )
    title = "Directed graph" if graph.directed else "Graph"
    head = f'<tr><th colspan="2" style="{_CELL}">{title}</th></tr>'
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _nodes(graph: Any) -> str:
    return _count(graph.n_nodes, "node") + _of_types(graph.node_types)


def _edges(graph: Any) -> str:
    relations, is_weighted = graph._parts["relations"], graph._facts["weighted"]
    is_directed = graph.directed
    if relations:
        is_weighted = any(r.weights is not None for r in relations)
        is_directed = all(r.directed and not r.is_bipartite for r in relations)
    noun = "directed " * is_directed + ("event" if graph._clock else "edge")
    edges = _count(graph.n_edges, noun) + _of_types(graph.edge_types)
    return f"{edges}, weighted" if is_weighted else edges


def _of_types(types: list[Any]) -> str:
    return f" of {len(types):,} types" if len(types) > 1 else ""


def _types(graph: Any) -> dict[str, str]:
    rows = {}
    for nodes in list(graph._node_sets.values())[:_MOST_TYPES]:
        size = f"{_count(nodes.size, 'node')}: {_first(nodes.ids)}"
        rows[f"{nodes.name} nodes"] = f"{size}; features: {_columns(nodes.features)}"
    for relation in graph._relations[:_MOST_TYPES]:
        size = _count(relation.n_edges, "edge" if relation.times is None else "event")
        features = _columns(relation.features)
        rows[" → ".join(relation.edge_type)] = f"{size}; features: {features}"
    if n_more := len(graph.node_types) + len(graph.edge_types) - len(rows):
        rows["…"] = f"and {_count(n_more, 'further type')}"
    return rows


def _connections(graph: Any) -> dict[str, str]:
    if graph.n_nodes + graph.adjacency.nnz > _MOST_SEARCHED:
        return dict.fromkeys(
            ["components", "isolated nodes"], "not counted in a graph this large"
        )
    count, owners = connected_components(graph.adjacency, connection="weak")
    sizes = np.bincount(owners)
    components = f"{count:,}" + (", ignoring direction" if graph.directed else "")
    if count > 1:
        components += f"; the largest has {_count(sizes.max(), 'node')}"
    alone = graph.nodes[sizes[owners] == 1]
    isolated = f"{len(alone):,}: {_first(alone)}" if len(alone) else "none"
    return {"components": components, "isolated nodes": isolated}


def _columns(table: Any) -> str:
    if table is None:
        return "none"
    columns = _count(table.shape[1], "column")
    if isinstance(table, pd.DataFrame):
        return f"{columns}: {_first(table.columns)}"
    return f"{columns}, {'sparse' if sparse.issparse(table) else 'dense'} {table.dtype}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _first(names: pd.Index) -> str:
    texts = [str(name) for name in names[:_MOST_NAMES]]
    texts = [t if len(t) <= _MOST_LETTERS else f"{t[:_MOST_LETTERS]}…" for t in texts]
    return ", ".join(texts + ["…"] * (len(names) > _MOST_NAMES))


def _as_is(text: str) -> str:
    """Keep text from being read as markup, or as a formula between dollar signs."""
    # MathJax looks for both ends of a formula within one element.
    return escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
