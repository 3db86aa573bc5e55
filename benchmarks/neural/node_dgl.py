"""Node classification with DGL, at two levels of effort, without input dropout."""

from functools import partial
from itertools import pairwise

import dgl
import numpy as np
import torch
import torch.nn.functional as F
from dgl import nn

from benchmarks import peers


def _linear(n_in, n_out):
    linear = torch.nn.Linear(n_in, n_out)
    torch.nn.init.xavier_uniform_(linear.weight)
    torch.nn.init.zeros_(linear.bias)
    return linear


def _mlp(n_in, n_out):
    parts = torch.nn.Linear(n_in, 64), torch.nn.ReLU(), torch.nn.Linear(64, n_out)
    return torch.nn.Sequential(*parts)


class Stock(torch.nn.Module):
    """DGL's own layers on the whole graph."""

    def __init__(
        self, n_in, n_out, *, device, conv, n_layers=2, order=2, hidden_units=64
    ):
        super().__init__()
        self.device, self.conv, width = device, conv, hidden_units
        self.widths = [n_in, *[width] * (n_layers - 1), n_out]
        if conv in ("gcnii", "agnn"):
            inner = [self.square(width, depth + 1) for depth in range(n_layers)]
            layers = [_linear(n_in, width), *inner, _linear(width, n_out)]
        else:
            shapes = enumerate(pairwise(self.widths), 1)
            layers = [self.layer(*shape, depth == n_layers) for depth, shape in shapes]
        self.layers = torch.nn.ModuleList(layers)
        self.steps = nn.APPNPConv(order, 0.1)

    def square(self, width, depth):
        if self.conv == "agnn":
            return nn.AGNNConv(allow_zero_in_degree=True)
        return nn.GCN2Conv(width, depth, 0.1, 0.5, allow_zero_in_degree=True)

    def layer(self, n_in, n_out, is_last):
        match self.conv:
            case "gcn":
                return nn.GraphConv(n_in, n_out, allow_zero_in_degree=True)
            case "gat":
                heads = 1 if is_last else 8
                return nn.GATConv(
                    n_in, n_out // heads, heads, allow_zero_in_degree=True
                )
            case "sage":
                return nn.SAGEConv(n_in, n_out, "mean")
            case "gin":
                return nn.GINConv(_mlp(n_in, n_out))
        return _linear(n_in, n_out)

    def structure(self, adjacency):
        is_plain = self.conv in ("sage", "gin")
        return adjacency if is_plain else peers.operator("gcn", adjacency)

    def prepare(self, features, adjacency, node_sets):
        matrix = self.structure(adjacency)
        graph = dgl.graph(_csc(matrix), num_nodes=matrix.shape[0]).to(self.device)
        is_linear = isinstance(self.layers[0], torch.nn.Linear)
        x = (peers.faster_form if is_linear else peers.dense)(features, self.device)
        inputs = x, [graph] * len(self.layers)
        return [(inputs, torch.as_tensor(rows).to(self.device)) for rows in node_sets]

    def forward(self, x, graphs):
        initial = None
        for depth, (layer, graph) in enumerate(zip(self.layers, graphs, strict=True)):
            if depth:
                x = x.relu_() if self.conv == "gcn" else x.relu()
                initial = x if initial is None else initial
                x = F.dropout(x, 0.5, self.training)
            if isinstance(layer, torch.nn.Linear | torch.nn.Sequential):
                x = layer(x)
            elif isinstance(layer, nn.GCN2Conv):
                x = layer(graph, x, initial)
            else:
                x = layer(graph, x).flatten(1)
        return self.steps(graphs[0], x) if self.conv == "appnp" else x


class _GraphConv(torch.nn.Module):
    """`dgl.nn.GraphConv` for a block, with the degrees of the whole graph."""

    def __init__(self, n_in, n_out):
        super().__init__()
        self.linear = _linear(n_in, n_out)

    def forward(self, block, x):
        def aggregate(x):  # several times as fast as with weights on the edges
            first, second = (d["s"].to(x.dtype) for d in (block.srcdata, block.dstdata))
            with peers.autocast(x.device, False):
                return dgl.ops.copy_u_sum(block, x * first) * second

        weight, bias = self.linear.weight, self.linear.bias
        if len(weight) < x.shape[1]:
            return aggregate(F.linear(x, weight)) + bias
        return self.linear(aggregate(x))


class Restructured(Stock):
    """Each layer has a block of the edges that matter to it.

    What the first layer can propagate ahead is propagated once.
    """

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        n_in, width = self.widths[:2]
        if self.conv == "gin":
            self.layers[0] = self.layers[0].apply_func
        elif self.conv in ("gcn", "sage"):
            self.layers[0] = _linear(n_in * (1 + (self.conv == "sage")), width)

    def layer(self, n_in, n_out, is_last):
        if self.conv == "gcn":
            return _GraphConv(n_in, n_out)
        return super().layer(n_in, n_out, is_last)

    def prepare(self, features, adjacency, node_sets):
        if self.conv in ("appnp", "gcnii"):  # they take no blocks, and reach far
            return super().prepare(features, adjacency, node_sets)
        matrix = self.structure(adjacency)
        self.roots = torch.tensor(matrix.diagonal() ** 0.5)[:, None]
        ahead = matrix if self.conv == "gcn" else peers.operator(self.conv, adjacency)
        return [self._inputs(features, matrix, ahead, rows) for rows in node_sets]

    def _inputs(self, features, matrix, ahead, rows):
        plain = torch.nn.Linear | torch.nn.Sequential
        has_graph = [not isinstance(layer, plain) for layer in self.layers]
        parts, nodes = peers.blocks(matrix, rows, sum(has_graph))
        blocks = (self._block(part, nodes) for part in parts)
        graphs = [next(blocks) if has else None for has in has_graph]
        if self.conv in ("gat", "agnn"):
            form = peers.dense if self.conv == "gat" else peers.faster_form
            return (form(features[nodes], self.device), graphs), None
        x = peers.propagated(ahead[nodes], features, self.device)
        if self.conv == "sage":
            x = torch.hstack([x, peers.dense(features[nodes], self.device)])
        return (x, graphs), None

    def _block(self, matrix, nodes):
        block = dgl.create_block(_csc(matrix), *matrix.shape[::-1])
        block.srcdata["s"] = self.roots[nodes[: matrix.shape[1]]]
        block.dstdata["s"] = self.roots[nodes[: matrix.shape[0]]]
        return block.to(self.device)


def _csc(matrix):
    """Name a matrix whose rows are the targets in DGL's way."""
    parts = (torch.tensor(a.astype(np.int32)) for a in (matrix.indptr, matrix.indices))
    return "csc", (*parts, torch.arange(matrix.nnz, dtype=torch.int32))


stock = partial(peers.classify_nodes, Stock)
restructured = partial(peers.classify_nodes, Restructured)
restructured_bfloat16 = partial(restructured, bfloat16=True)
