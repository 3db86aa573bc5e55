"""Each built-in layer's network with PyTorch Geometric, at two levels of effort.

Both use fused Adam, no input dropout, a normalisation that is done once, and a CSR
adjacency and sparse features wherever a layer takes them and gains by them.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg

from benchmarks import peers
from benchmarks.neural import node_pyg

Linear = partial(pyg.Linear, weight_initializer="glorot", bias_initializer="zeros")


class Stock(torch.nn.Module):
    """PyG's own layers on the whole graph."""

    def __init__(
        self, n_in, n_out, *, device, conv, n_layers=2, order=2, hidden_units=64
    ):
        super().__init__()
        self.conv, self.order, self.device = conv, order, device
        width = hidden_units
        if conv in ("gcnii", "agnn"):
            inner = [self.square(width, depth + 1) for depth in range(n_layers)]
            layers = [Linear(n_in, width), *inner, Linear(width, n_out)]
        elif n_layers == 1:
            layers = [self.layer(n_in, n_out, True)]
        else:
            layers = [self.layer(n_in, width, False), self.layer(width, n_out, True)]
        self.layers = torch.nn.ModuleList(layers)
        self.steps = pyg.APPNP(order, 0.1, normalize=False)

    def square(self, width, depth):
        if self.conv == "agnn":
            return pyg.AGNNConv(add_self_loops=False)
        return pyg.GCN2Conv(width, 0.1, 0.5, depth, normalize=False)

    def layer(self, n_in, n_out, is_last):
        match self.conv:
            case "gat":
                heads = 1 if is_last else 8
                return pyg.GATConv(n_in, n_out // heads, heads, add_self_loops=False)
            case "sgc":
                return pyg.SGConv(n_in, n_out, self.order, cached=True)
            case "gin":
                return pyg.GINConv(pyg.MLP([n_in, 64, n_out], norm=None))
            case "graphconv":
                return pyg.GraphConv(n_in, n_out)
            case "sage":
                return pyg.SAGEConv(n_in, n_out)
            case "arma":
                act = None if is_last else F.relu
                return pyg.ARMAConv(n_in, n_out, 2, self.order, act=act)
        return Linear(n_in, n_out)

    def prepare(self, features, adjacency, node_sets):
        if self.conv not in ("sgc", "gin", "sage"):  # those do it themselves
            adjacency = peers.operator(self.conv, adjacency)
        inputs = self.features(features), [self.graph(adjacency)] * len(self.layers)
        return [(inputs, torch.as_tensor(rows).to(self.device)) for rows in node_sets]

    def features(self, x):
        takes_sparse = isinstance(self.layers[0], pyg.Linear | pyg.GATConv)
        return (peers.faster_form if takes_sparse else peers.dense)(x, self.device)

    def graph(self, matrix):
        if self.conv in ("gat", "agnn", "arma", "sgc"):
            ends = np.array(matrix.tocoo().coords[::-1])
            return torch.tensor(ends, dtype=torch.long, device=self.device)
        return peers.csr(matrix, self.device)

    def forward(self, x, graphs):
        initial = None
        for depth, (layer, graph) in enumerate(zip(self.layers, graphs, strict=True)):
            if depth:
                x = x.relu()
                initial = x if initial is None else initial
                x = F.dropout(x, 0.5, self.training)
            if isinstance(layer, pyg.Linear | pyg.MLP):
                x = layer(x)
            elif isinstance(layer, pyg.GCN2Conv):
                x = layer(x, initial, graph)
            else:
                x = layer(x, graph)
        return self.steps(x, graphs[0]) if self.conv == "appnp" else x


class Restructured(Stock):
    """`Stock`, with skgraph's own savings rebuilt by hand from PyG's parts.

    It keeps only the wanted nodes' receptive field, and in each layer only the edges
    that matter there. What the first layer can propagate ahead is propagated once.
    """

    def __init__(self, n_in, n_out, **architecture):
        super().__init__(n_in, n_out, **architecture)
        conv, first = self.conv, self.layers[0]
        if conv == "gin":
            self.layers[0] = first.nn
        elif conv in ("sgc", "sage", "graphconv"):
            self.layers[0] = Linear(n_in * (1 + (conv != "sgc")), first.out_channels)

    def prepare(self, features, adjacency, node_sets):
        matrix = peers.operator(self.conv, adjacency)
        return [self.inputs(features, adjacency, matrix, rows) for rows in node_sets]

    def inputs(self, features, adjacency, matrix, rows):
        conv = self.conv
        hops = [int(isinstance(one, pyg.MessagePassing)) for one in self.layers]
        if conv == "arma":  # it normalises by itself; one more hop keeps degrees right
            hops = [self.order + 1] + [self.order] * (len(hops) - 1)
        elif conv == "appnp":
            hops[0] = self.order
        is_needed, needs = np.isin(np.arange(matrix.shape[0]), rows), []
        for count in reversed(hops):
            needs.insert(0, is_needed)
            for _ in range(count):
                is_needed = is_needed | (matrix.T @ is_needed != 0)
        nodes = np.flatnonzero(is_needed)
        inner = (adjacency if conv in ("gin", "sage") else matrix)[nodes][:, nodes]
        if conv in ("arma", "appnp"):
            graphs = [self.graph(inner)] * len(hops)
        else:
            masks = (sp.diags_array(1.0 * need[nodes]) for need in needs)
            graphs = [self.graph(sp.csr_array(mask @ inner)) for mask in masks]
        x = self.features(self.first_input(features, matrix, nodes))
        places = torch.as_tensor(np.searchsorted(nodes, rows), device=self.device)
        return (x, graphs), None if len(nodes) == len(rows) else places

    def first_input(self, x, matrix, nodes):
        if self.conv not in ("sgc", "gin", "sage", "graphconv"):
            return x[nodes]
        aggregated = x
        for _ in range(self.order - 1 if self.conv == "sgc" else 0):
            aggregated = matrix.astype(np.float32) @ aggregated
        aggregated = matrix[nodes].astype(np.float32) @ aggregated
        if self.conv in ("sgc", "gin"):
            return aggregated
        return (sp.hstack if sp.issparse(x) else np.hstack)([aggregated, x[nodes]])


def classify(network, data, *, conv, **settings):
    if conv in ("gcn", "chebyshev"):
        network = node_pyg.Tuned if network is Stock else node_pyg.Restructured
    return peers.classify_nodes(network, data, conv=conv, **settings)


stock = partial(classify, Stock)
restructured = partial(classify, Restructured)
