"""Giving ids to the new rows of a table, by their content."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._validation.samples import Nodes
from skgraph.graph._convert.tables import Table, stack_rows


def coordinates(owner: Any, X: Any) -> Table | None:
    """Return those of the training rows and of ``X``, if rows are linked by any."""
    parser = owner._parser
    if parser.neighbors.columns is None:
        return None
    tables = parser.training_rows, parser._check_table(owner, X, reset=False)
    return stack_rows(*map(parser.neighbors._points, tables))


def identified(nodes: Nodes, n_known: int, points: Table | None) -> Nodes:
    """Let equal rows be one node, whose id does not depend on the other new rows.

    A training row would otherwise be its own nearest neighbour, and see its label.
    """
    keys = np.array(_contents(nodes.graph.features), dtype=object)
    if points is not None:  # a preprocessor may have dropped them
        keys += np.array(_contents(points), dtype=object)
    groups = pd.factorize(keys)[0]
    rows = np.unique(groups, return_index=True)[1][groups[nodes.rows]]
    ids, new = np.arange(len(keys)), np.unique(rows[rows >= n_known])
    ids[new] = -1 - (pd.util.hash_array(keys[new]) >> np.uint64(1)).astype(np.int64)
    return replace(nodes, graph=nodes.graph._replace(nodes=pd.Index(ids)), rows=rows)


def _contents(table: Any) -> list[bytes]:
    # Single precision, so that a row is the same whichever type it comes in.
    if not sparse.issparse(table):
        return [row.tobytes() for row in np.asarray(table, np.float32) + np.float32(0)]
    table = sparse.csr_array(table, dtype=np.float32, copy=True)
    table.eliminate_zeros()
    table.sort_indices()
    arrays = table.indices.astype(np.int64), table.data
    parts = (np.split(array, table.indptr[1:-1]) for array in arrays)
    return [a.tobytes() + b.tobytes() for a, b in zip(*parts, strict=True)]
