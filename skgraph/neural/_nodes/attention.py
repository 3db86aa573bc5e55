"""Reading the attention weights of a fitted network."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skgraph.nn.conv.catalogue import CONVS, built_in


def _attends(estimator: Any) -> bool:
    name, _ = built_in(estimator.conv)
    return name in CONVS and CONVS[name][0].attends


class AttentionMixin:
    """Gives `attention` to a `NetworkEstimator` with GAT or AGNN layers."""

    @available_if(_attends)
    def attention(self: Any, X: Any, layer: int = 0) -> pd.DataFrame:
        """Return how much each node of ``X`` attends to each node that it hears.

        Parameters
        ----------
        X : node ids, DataFrame indexed by node, or matrix
            As for ``predict``.
        layer : int, default=0
            Which of the attention layers; -1 is the last.

        Returns
        -------
        DataFrame
            Indexed by ``node`` and ``neighbor``, with a column for each ``head``. A
            node's weights sum to 1 in each column. Under `NeighborsGraph`, nodes are
            numbers of rows of ``X``, and neighbours those of the training rows, which
            the rows of ``X`` follow.
        """
        check_is_fitted(self)
        layers = enumerate(self.net_.module_.layers)
        depths = [depth for depth, own in layers if own.conv.attends]
        if layer not in range(-len(depths), len(depths)):
            raise ValueError(
                f"The network has {len(depths)} attention layers, counted from 0; got "
                f"layer={layer!r}."
            )
        nodes = self._read_nodes(X, reset=False)
        features = self._features(nodes.graph)
        batcher = self._batcher(nodes, features, n_layers=depths[layer] + 1)
        batcher.mapped = None  # the weights come from one batch
        batch = batcher.exact(pd.unique(nodes.rows))
        block = batch.blocks[-1]
        block.attention = []
        with self._predicting():
            self.net_.evaluation_step((batch, None))

        hop = block.hops[0].csr.matrix
        parts = np.arange(hop.nnz), hop.indices, hop.indptr
        wanted = np.arange(len(batch)) if batch.rows is None else batch.rows.tolist()
        arcs = sparse.csr_array(parts, shape=hop.shape)[wanted].tocoo()
        ends = batch.nodes[wanted][arcs.row], batch.nodes[arcs.col]
        if self.form_ == "table":  # number the rows of X from 0, not after those of fit
            ends = ends[0] - nodes.rows[0], ends[1]
        index = pd.MultiIndex.from_arrays(
            [nodes.graph.nodes[end].to_flat_index() for end in ends],
            names=["node", "neighbor"],
        )
        weights = block.attention[0].numpy(force=True)[arcs.data]
        return pd.DataFrame(weights, index).rename_axis(columns="head")
