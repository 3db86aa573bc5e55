"""`GraphClassifier`'s default network with PyG, at two levels of effort."""

from functools import partial

import numpy as np
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GINConv, global_add_pool

from benchmarks.neural import graph_peers


class GIN(graph_peers.GIN):
    conv, pool = GINConv, staticmethod(global_add_pool)

    def convolve(self, conv, x, edge_index):
        return conv(x, edge_index)


def collated(data):
    """As PyG's loader, which joins the graphs of each batch anew."""
    ends = (np.array(one.tocoo().coords[::-1], np.int64) for one in data.adjacencies)
    graphs = [
        Data(x=torch.tensor(x), edge_index=torch.tensor(edges))
        for x, edges in zip(data.features, ends, strict=True)
    ]

    def batch(chosen):
        joined = Batch.from_data_list([graphs[number] for number in chosen])
        return joined.x, joined.edge_index, joined.batch

    return batch


def cut(data):
    cut = graph_peers.cutter(data)

    def batch(chosen):
        x, degrees, sources, sizes = cut(chosen)
        edge_index = torch.stack([sources, torch.repeat_interleave(degrees.long())])
        return x, edge_index, torch.repeat_interleave(sizes)

    return batch


stock = partial(graph_peers.classify, GIN, collated)
by_hand = partial(graph_peers.classify, GIN, cut)
