"""`GraphClassifier`'s default network with DGL, on batches that are cut by hand."""

from functools import partial

import dgl
import torch
import torch.nn.functional as F

from benchmarks.neural import graph_peers


class GIN(graph_peers.GIN):
    conv = dgl.nn.GINConv

    def convolve(self, conv, x, graph):
        return conv.apply_func(x + dgl.ops.copy_u_sum(graph, x))

    def pool(self, x, sizes):
        return dgl.ops.segment_reduce(sizes, x)


def cut(data):
    cut = graph_peers.cutter(data)

    def batch(chosen):
        x, degrees, sources, sizes = cut(chosen)
        csc = F.pad(degrees.cumsum(0), (1, 0)), sources, torch.empty(0).long()
        return x, dgl.graph(("csc", csc), num_nodes=len(x)), sizes

    return batch


by_hand = partial(graph_peers.classify, GIN, cut)
