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
from sklearn.preprocessing import normalize

from benchmarks.neural import node_pyg

Linear = partial(pyg.Linear, weight_initializer="glorot", bias_initializer="zeros")


def operator(conv, adjacency):
    """Return the matrix whose row i holds what node i aggregates from."""
    if conv in ("graphconv", "arma", "linear"):
        return adjacency
    if conv == "sage":
        return normalize(adjacency, "l1")
    loops = sp.eye_array(adjacency.shape[0], format="csr")
    if conv == "gin":
        return adjacency + loops
    looped = adjacency.maximum(loops)
    roots = sp.diags_array(looped.sum(axis=1) ** -0.5)
    return sp.csr_array(roots @ looped @ roots)


class Stock(torch.nn.Module):
    """PyG's own layers on the whole graph."""

    def __init__(self, conv, data, device, *, n_layers=2, order=2, hidden_units=64):
        super().__init__()
        self.conv, self.order, self.device = conv, order, device
        n_in, n_out, width = data.features.shape[1], int(data.y.max()) + 1, hidden_units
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

    def prepare(self, data, rows):
        """Return features, a graph for each layer, and the places of ``rows``."""
        matrix = data.adjacency
        if self.conv not in ("sgc", "gin", "sage"):  # those do it themselves
            matrix = operator(self.conv, matrix)
        return self.features(data.features), [self.graph(matrix)] * 99, rows

    def features(self, x):
        takes_sparse = isinstance(self.layers[0], pyg.Linear | pyg.GATConv)
        if sp.issparse(x) and takes_sparse and x.nnz < 0.03 * np.prod(x.shape):
            return self.csr(x)
        return torch.as_tensor(x.toarray() if sp.issparse(x) else x).to(self.device)

    def graph(self, matrix):
        if self.conv in ("gat", "agnn", "arma", "sgc"):
            ends = np.array(matrix.tocoo().coords[::-1])
            return torch.tensor(ends, dtype=torch.long, device=self.device)
        return self.csr(matrix)

    def csr(self, matrix):
        matrix = sp.csr_array(matrix, dtype=np.float32).sorted_indices()
        parts = map(torch.tensor, (matrix.indptr, matrix.indices, matrix.data))
        return torch.sparse_csr_tensor(*parts, matrix.shape, device=self.device)

    def forward(self, x, graphs):
        initial = None
        for depth, (layer, graph) in enumerate(zip(self.layers, graphs, strict=False)):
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

    def __init__(self, conv, data, device, **sizes):
        super().__init__(conv, data, device, **sizes)
        n_in, first = data.features.shape[1], self.layers[0]
        if conv == "gin":
            self.layers[0] = first.nn
        elif conv in ("sgc", "sage", "graphconv"):
            self.layers[0] = Linear(n_in * (1 + (conv != "sgc")), first.out_channels)

    def prepare(self, data, rows):
        conv, matrix = self.conv, operator(self.conv, data.adjacency)
        hops = [int(isinstance(one, pyg.MessagePassing)) for one in self.layers]
        if conv == "arma":  # it normalises by itself; one more hop keeps degrees right
            hops = [self.order + 1] + [self.order] * (len(hops) - 1)
        elif conv == "appnp":
            hops[0] = self.order
        is_needed, needs = np.isin(np.arange(len(data.y)), rows), []
        for count in reversed(hops):
            needs.insert(0, is_needed)
            for _ in range(count):
                is_needed = is_needed | (matrix.T @ is_needed != 0)
        nodes = np.flatnonzero(is_needed)
        inner = (data.adjacency if conv in ("gin", "sage") else matrix)[nodes][:, nodes]
        if conv in ("arma", "appnp"):
            graphs = [self.graph(inner)] * len(hops)
        else:
            masks = (sp.diags_array(1.0 * need[nodes]) for need in needs)
            graphs = [self.graph(sp.csr_array(mask @ inner)) for mask in masks]
        x = self.features(self.first_input(data.features, matrix, nodes))
        return x, graphs, np.searchsorted(nodes, rows)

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


def fit_predict(network, data, *, conv, device, max_epochs, lr=0.01, **sizes):
    """Train, and return the accuracy on the test nodes."""
    decay = sizes.pop("weight_decay")
    if conv in ("gcn", "chebyshev"):
        run = node_pyg.tuned if network is Stock else node_pyg.restructured
        options = {"device": device, "max_epochs": max_epochs, "weight_decay": decay}
        return run(data, conv=conv[:4], **options)
    torch.manual_seed(0)
    model = network(conv, data, device, **sizes).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr, weight_decay=decay, fused=True)
    train, test = np.flatnonzero(data.train), np.flatnonzero(data.test)
    x, graphs, rows = model.prepare(data, train)
    rows = torch.as_tensor(rows, device=device)
    y = torch.as_tensor(data.y[train], dtype=torch.long, device=device)
    for _ in range(max_epochs):
        optimizer.zero_grad()
        out = model(x, graphs)
        F.cross_entropy(out if len(out) == len(y) else out[rows], y).backward()
        optimizer.step()
    with torch.inference_mode():
        x, graphs, rows = (
            (x, graphs, test) if network is Stock else model.prepare(data, test)
        )
        predicted = model.eval()(x, graphs).argmax(dim=1).cpu().numpy()
    return np.mean(predicted[rows] == data.y[test])


stock = partial(fit_predict, Stock)
restructured = partial(fit_predict, Restructured)
