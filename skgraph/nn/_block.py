"""The part of a graph that one layer works on."""

from dataclasses import dataclass

from skgraph.nn._sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class Block:
    """The sparse products that take a layer from its sources to its targets.

    The targets are the first ``n_targets`` of the sources, so a node's own row is
    found by slicing. `Conv.block` makes the block for a whole graph.
    """

    hops: list[SparseMatrix]
    """The layer's operator for each hop, first hop first."""
    n_targets: int
    """The number of rows that the layer returns."""
