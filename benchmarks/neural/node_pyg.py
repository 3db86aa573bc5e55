"""GCN, ChebNet and SAGE with PyTorch Geometric, at several levels of effort.

The networks compute the same function of their weights. They were tuned on a CPU.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import ParameterGrid, StratifiedKFold
from sklearn.preprocessing import normalize
from torch_geometric.nn import ChebConv, GCNConv, Linear, SAGEConv, SimpleConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import (
    from_scipy_sparse_matrix,
    k_hop_subgraph,
    remove_self_loops,
    to_torch_csr_tensor,
)

from benchmarks import peers


class Tutorial(torch.nn.Module):
    """As in PyG's introduction: dense features, ``edge_index``, input dropout."""

    def __init__(
        self, n_in, n_out, *, device, conv, n_layers=2, order=2, hidden_units=64
    ):
        super().__init__()
        self.device, self.conv, self.order = device, conv, order
        self.widths = [n_in, *[hidden_units] * (n_layers - 1), n_out]
        self.layers = torch.nn.ModuleList(self.layer(*w) for w in pairwise(self.widths))

    def layer(self, n_in, n_out):
        if self.conv == "chebyshev":
            return ChebConv(n_in, n_out, K=self.order + 1)
        return (SAGEConv if self.conv == "sage" else GCNConv)(n_in, n_out)

    def prepare(self, features, adjacency, node_sets):
        inputs = self.inputs(features, adjacency)
        return [(inputs, torch.as_tensor(rows).to(self.device)) for rows in node_sets]

    def inputs(self, features, adjacency):
        """Return the arguments of `forward` for the whole graph."""
        edge_index, _ = from_scipy_sparse_matrix(adjacency)
        return peers.dense(features, self.device), edge_index.to(self.device)

    def first_layer(self, x, graph):
        return self.layers[0](F.dropout(x, 0.5, self.training), graph)

    def forward(self, x, graph):
        x = self.first_layer(x, graph)
        for layer in self.layers[1:]:
            x = layer(F.dropout(x.relu_(), 0.5, self.training), graph)
        return x


class Tuned(Tutorial):
    """The stock layers with their fastest inputs, and no input dropout."""

    def layer(self, n_in, n_out):
        if self.conv != "gcn":
            return super().layer(n_in, n_out)
        return GCNConv(n_in, n_out, normalize=False)

    def first_layer(self, x, graph):
        return self.layers[0](x, graph)

    def inputs(self, features, adjacency):
        if self.conv == "chebyshev":  # takes neither sparse features nor CSR
            return super().inputs(features, adjacency)
        if self.conv == "sage":
            return peers.dense(features, self.device), peers.csr(adjacency, self.device)
        form = peers.faster_form if self.device == "cpu" else peers.dense
        graph = peers.csr(peers.operator("gcn", adjacency), self.device)
        return form(features, self.device), graph


class Compiled(Tuned):
    """`Tuned` under ``torch.compile``, which halves ChebConv's time and slows GCNConv.

    Compilation falls in the warm-up, as skgraph's does. It needs a C++ compiler;
    without one torch logs a warning and this is `Tuned` again.
    """

    mode = None

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.compile(dynamic=False, mode=self.mode)
        torch._dynamo.config.recompile_limit = 64  # a search has many architectures
        torch._dynamo.config.suppress_errors = True

    def __call__(self, *inputs):
        # One prediction is not worth a second compilation.
        return super().__call__(*inputs) if self.training else self.forward(*inputs)


class Graphed(Compiled):
    """Compiled whole, which sparse tensors prevent, and replayed as CUDA graphs."""

    mode = "reduce-overhead"

    def inputs(self, features, adjacency):
        x, edge_index = Tutorial.inputs(self, features, adjacency)
        is_gcn = self.conv == "gcn"
        return x, gcn_norm(edge_index, num_nodes=len(x)) if is_gcn else (edge_index,)

    def forward(self, x, graph):
        x = self.layers[0](x, *graph)
        for layer in self.layers[1:]:
            x = layer(F.dropout(x.relu_(), 0.5, self.training), *graph)
        return x


class _GCNConv(GCNConv):
    """Aggregates in float32 under autocast, since MKL has no sparse bfloat16."""

    def message_and_aggregate(self, adj_t, x):
        with peers.autocast(x.device, False):
            return (adj_t @ x.float()).to(x.dtype)


class Restructured(Tuned):
    """`Tuned`, with two of skgraph's own savings rebuilt by hand from PyG's parts.

    The first layer's propagation is done once, which leaves a `Linear`, and the others
    run on the receptive field of the nodes that are asked for.
    """

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        n_terms = self.order + 1 if self.conv == "chebyshev" else 1
        self.layers[0] = Linear(
            n_terms * self.widths[0],
            self.widths[1],
            weight_initializer="glorot",
            bias_initializer="zeros",
        )

    def layer(self, n_in, n_out):
        if self.conv == "gcn":
            return _GCNConv(n_in, n_out, normalize=False)
        return super().layer(n_in, n_out)

    def prepare(self, features, adjacency, node_sets):
        if self.conv == "chebyshev":
            return self._chebyshev(*self.inputs(features, adjacency), node_sets)
        matrix = peers.operator("gcn", adjacency)
        return [self._gcn(features, matrix, rows) for rows in node_sets]

    def _gcn(self, features, matrix, rows):
        blocks, nodes = peers.blocks(matrix, rows, len(self.layers) - 1)
        x = peers.propagated(matrix[nodes], features, self.device)
        return (x, *(peers.csr(block, self.device) for block in blocks)), None

    def _chebyshev(self, x, edge_index, node_sets):
        edge_index, propagate = remove_self_loops(edge_index)[0], SimpleConv()
        edges, weights = gcn_norm(edge_index, num_nodes=len(x), add_self_loops=False)
        laplacian = to_torch_csr_tensor(edges.flip(0), -weights, len(x))
        terms = [x, propagate(x, laplacian)]
        while len(terms) <= self.order:
            terms.append(2 * propagate(terms[-1], laplacian) - terms[-2])
        # ChebConv normalises by itself; one more hop keeps the degrees right.
        depth = len(self.layers) - 1
        for rows in node_sets:
            nodes, graph, places, _ = k_hop_subgraph(
                torch.as_tensor(rows, device=self.device),
                depth and depth * self.order + 1,
                edge_index,
                relabel_nodes=True,
                num_nodes=len(x),
            )
            inputs = torch.cat([term[nodes] for term in terms], dim=1)
            yield (inputs, *[graph] * depth), places

    def forward(self, x, *graphs):
        x = self.layers[0](x)
        for layer, graph in zip(self.layers[1:], graphs, strict=True):
            x = layer(F.dropout(x.relu_(), 0.5, self.training), graph)
        return x


def _decay(data, n_layers):
    n_labels = data.train.sum()
    decay = min(0.5 / n_labels, 5e-5 * n_labels, 0.03 / (data.y.max() + 1))
    return decay / 10 if n_layers == 1 else decay


def search(network, data, *, grid, cv, **settings):
    """Cross-validate, refit and predict, scaling and decaying as skgraph does."""
    rarity = np.sqrt(TfidfTransformer().fit(data.features).idf_, dtype=np.float32)
    data = replace(data, features=normalize(data.features @ sp.diags_array(rarity)))

    def score(params, split):
        own = {"conv": "chebyshev", "weight_decay": _decay(split, params["n_layers"])}
        return peers.classify_nodes(network, split, **own, **settings, **params)

    labelled, folds = np.flatnonzero(data.train), []
    for parts in StratifiedKFold(cv).split(labelled, data.y[labelled]):
        train, val = (np.isin(np.arange(len(data.y)), labelled[p]) for p in parts)
        folds.append(replace(data, train=train, val=val))
    best = max(ParameterGrid(grid), key=lambda p: sum(score(p, f) for f in folds))
    return score(best, data)


tutorial = partial(peers.classify_nodes, Tutorial)
tuned = partial(peers.classify_nodes, Tuned)
compiled = partial(peers.classify_nodes, Compiled)
graphed = partial(peers.classify_nodes, Graphed)
restructured = partial(peers.classify_nodes, Restructured)
restructured_bfloat16 = partial(restructured, bfloat16=True)
compiled_search = partial(search, Compiled)
restructured_search = partial(search, Restructured)
