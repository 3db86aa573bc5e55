"""The ways to step from a node to its neighbours, and paths of such steps."""

from collections.abc import Callable, Hashable
from itertools import product
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from skgraph.graph import Graph
from skgraph.graph._cache import kept_for, per_graph
from skgraph.graph._operators import loopless_weights, transitions

Path = tuple[Any, ...]
"""The names of relations, or their `Step`s, from the described node outwards."""
Relations = dict[str, str]
"""The direction of each relation, by the name that it has in columns."""

_Result = TypeVar("_Result")


def relations_of(graph: Graph, direction: str) -> Relations:
    """Return the relations that ``direction`` asks for."""
    if not graph.directed or direction == "both":
        return {"neighbors": "both" if direction == "separate" else direction}
    names = ["in", "out"] if direction == "separate" else [direction]
    return {name: name for name in names}


def paths(relations: Relations, n_hops: int) -> list[Path]:
    """Return all paths of one or two steps, and the longer ones along one relation."""
    found: list[Path] = []
    for length in range(1, n_hops + 1):
        if length <= 2:
            found += product(relations, repeat=length)
        else:
            found += [(name,) * length for name in relations]
    return found


@per_graph
def steps(graph: Graph, direction: str) -> sparse.csr_array:
    """Return the operator of the mean over neighbours. No node is its own."""
    return transitions(loopless_weights(graph, direction), np.float32)


def shared(
    graph: Graph, name: Hashable, settings: Any, compute: Callable[[], _Result]
) -> _Result:
    """Return ``compute()``, which is kept with the graph for the latest settings."""
    kept = kept_for(graph)
    found = kept.get((shared, name))
    if found is None or found[0] != settings:
        found = kept[shared, name] = settings, compute()
    return found[1]
