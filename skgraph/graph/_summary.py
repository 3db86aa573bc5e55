"""How a graph shows itself, in a terminal and in a notebook."""

from typing import Any


def as_text(graph: Any) -> str:
    facts = [f"{graph.n_nodes:,} nodes"]
    facts.append(f"{graph.n_edges:,} {'arcs' if graph.directed else 'edges'}")
    if (graph.adjacency.data != 1).any():
        facts.append("weighted")
    if graph.features is not None:
        facts.append(f"{graph.features.shape[1]:,} features")
    return f"Graph({', '.join(facts)})"


def as_html(graph: Any) -> str:
    return as_text(graph)
