"""Knowing the training rows of a table again, which have no ids."""

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._validation.samples import Nodes


def as_training_nodes(nodes: Nodes, n_known: int) -> Nodes:
    """Let a new row that equals a training row be that node.

    Otherwise it would be its own nearest neighbour, and see its label.
    """
    table: np.ndarray | sparse.csr_array | pd.DataFrame = nodes.graph.features
    if sparse.issparse(table):
        table = sparse.csr_array(table, copy=True)
        table.eliminate_zeros()
        table.sort_indices()
        parts = (np.split(a, table.indptr[1:-1]) for a in (table.indices, table.data))
        keys = [a.tobytes() + b.tobytes() for a, b in zip(*parts, strict=True)]
    else:
        keys = [row.tobytes() for row in np.asarray(table) + 0.0]
    groups = pd.factorize(np.array(keys, dtype=object))[0]
    first = np.unique(groups, return_index=True)[1][groups[nodes.rows]]
    return nodes.at(np.where(first < n_known, first, nodes.rows))
