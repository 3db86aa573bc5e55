"""The nodes of one type. All types share one numbering, in which each is a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._io.storage import stored_part
from skgraph.graph._convert.ids import as_index, examples, locate
from skgraph.graph._convert.tables import Table, take_rows

PLAIN_TYPE = "node"


@stored_part
@dataclass(frozen=True, eq=False)
class NodeSet:
    """The ids and features of one node type, whose positions begin at ``start``."""

    name: str
    ids: pd.Index
    features: Table | None = None
    start: int = 0

    @property
    def size(self) -> int:
        return len(self.ids)

    @property
    def stop(self) -> int:
        return self.start + len(self.ids)

    def take(self, rows: np.ndarray) -> Self:
        """Return the nodes at these positions within the type."""
        return replace(
            self, ids=self.ids[rows], features=take_rows(self.features, rows)
        )

    def locate(self, ids: pd.Index, origin: str) -> np.ndarray:
        """Return the graph's position for each id, or refuse those that it lacks."""
        if self.name == PLAIN_TYPE:
            return self.start + locate(ids, self.ids, origin, "the graph")
        remedy = (
            f"Keep those in graph.ids(node_type={self.name!r}); or add them with "
            f"graph.extend(nodes={{{self.name!r}: ids}}), and move a fitted model "
            "there with with_graph(model, new_graph)."
        )
        among = f"the {self.name!r} nodes"
        return self.start + locate(ids, self.ids, origin, among, remedy)


def numbered(node_sets: Iterable[NodeSet]) -> dict[str, NodeSet]:
    """Return the sets by name, each starting where the one before it stops."""
    found, start = {}, 0
    for nodes in node_sets:
        found[nodes.name], start = replace(nodes, start=start), start + nodes.size
    return found


def select(node_sets: dict[str, NodeSet], node_type: str | None) -> NodeSet:
    """Return the nodes of a type, which needs no name if it is the only one."""
    if node_type is None and len(node_sets) == 1:
        return next(iter(node_sets.values()))
    if node_type in node_sets:
        return node_sets[node_type]
    fault = "so an id alone is ambiguous" if node_type is None else f"not {node_type!r}"
    raise ValueError(
        f"The graph has the node types {examples(node_sets, 8)}, {fault}. Say which "
        f"you mean, as in node_type={next(iter(node_sets))!r}."
    )


def typed_index(node_sets: Sequence[NodeSet]) -> pd.MultiIndex:
    """Return the type and the id of every node."""
    ids = [nodes.ids for nodes in node_sets]
    if len({part.dtype for part in ids}) > 1:  # or integers might turn into floats
        ids = [part.astype(object) for part in ids]
    codes, distinct = ids[0].append(ids[1:]).factorize()
    types = np.repeat(np.arange(len(ids)), [len(part) for part in ids])
    return pd.MultiIndex(
        [[nodes.name for nodes in node_sets], distinct],
        [types, codes],
        names=["type", "node"],
        verify_integrity=False,
    )


def typed_positions(node_sets: dict[str, NodeSet], ids: Any) -> np.ndarray:
    """Return the positions of pairs of a type and an id."""
    pairs = as_index(ids).tolist()
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        select(node_sets, None)
    table = pd.DataFrame(pairs, columns=["type", "id"], dtype=object)
    positions = np.empty(len(table), np.intp)
    for name, rows in table.groupby("type", dropna=False).indices.items():
        own = as_index(table["id"].iloc[rows])
        positions[rows] = select(node_sets, name).locate(own, "the input")
    return positions
