"""Reading the attention weights of a fitted network."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._training.trainer import predicting
from skgraph.neural._nodes.inference import Inference
from skgraph.nn._ops.attention import has_attention
from skgraph.nn.conv.catalogue import CONVS, built_in


def attends(estimator: Any) -> bool:
    """Tell whether the layers have attention weights."""
    name, _ = built_in(estimator.conv)
    return name in CONVS and has_attention(CONVS[name][0])


def attention_table(model: Any, X: Any, layer: int) -> pd.DataFrame:
    """Return the weights of one attention layer for the nodes of ``X``."""
    layers = enumerate(model.net_.module_.layers)
    depths = [depth for depth, own in layers if has_attention(own.conv)]
    if layer not in range(-len(depths), len(depths)):
        raise ValueError(
            f"The network has {len(depths)} attention layers, counted from 0; got "
            f"layer={layer!r}."
        )
    nodes = model._parser.read(model, X)
    batcher = Inference(model).batcher(nodes, depths[layer] + 1)
    batcher.mapped = None  # the weights come from one batch
    batch = batcher.exact(pd.unique(nodes.rows))
    block = batch.blocks[-1]
    block.attention = []
    with predicting(model.net_, model.n_jobs):
        model.net_.evaluation_step((batch, None))

    hop = block.hops[0].csr.matrix
    parts = np.arange(hop.nnz), hop.indices, hop.indptr
    wanted = np.arange(len(batch)) if batch.rows is None else batch.rows.tolist()
    edges = sparse.csr_array(parts, shape=hop.shape)[wanted].tocoo()
    graph, neighbors = nodes.graph, batch.nodes[edges.col]
    if model.form_ == "table":  # number the rows of X from 0, not after those of fit
        owners = batch.nodes[wanted][edges.row] - nodes.rows[0]
    else:
        own = graph._node_set(nodes.node_type)
        owners = own.ids[batch.nodes[wanted][edges.row] - own.start].to_flat_index()
    index = pd.MultiIndex.from_arrays(
        [owners, graph.nodes[neighbors].to_flat_index()], names=["node", "neighbor"]
    )
    weights = block.attention[0].numpy(force=True)[edges.data]
    return pd.DataFrame(weights, index).rename_axis(columns="head")
