"""Node classification with PyTorch Geometric, at several levels of effort.

The networks compute the same function of their weights. They were tuned on a CPU.
"""

import warnings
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

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


class Tutorial(torch.nn.Module):
    """As in PyG's introduction: dense features, ``edge_index``, input dropout."""

    fused = False

    def __init__(self, conv, widths, order, dropout):
        super().__init__()
        self.conv, self.order, self.dropout = conv, order, dropout
        self.layers = torch.nn.ModuleList(self.layer(*w) for w in pairwise(widths))

    def layer(self, n_in, n_out):
        if self.conv == "cheb":
            return ChebConv(n_in, n_out, K=self.order + 1)
        return (SAGEConv if self.conv == "sage" else GCNConv)(n_in, n_out)

    def prepare(self, features, edge_index):
        """Return the inputs of `forward` for the whole graph."""
        return _dense(features, edge_index.device), edge_index

    def restrict(self, inputs, rows):
        """Return the inputs to train on, and where ``rows`` are in their output."""
        return inputs, rows

    def first_layer(self, x, graph):
        return self.layers[0](F.dropout(x, self.dropout, self.training), graph)

    def forward(self, x, graph):
        x = self.first_layer(x, graph)
        for layer in self.layers[1:]:
            x = layer(F.dropout(x.relu_(), self.dropout, self.training), graph)
        return x


class Tuned(Tutorial):
    """The stock layers with their fastest inputs, fused Adam and no input dropout."""

    fused = True

    def layer(self, n_in, n_out):
        if self.conv != "gcn":
            return super().layer(n_in, n_out)
        return GCNConv(n_in, n_out, normalize=False)

    def first_layer(self, x, graph):
        return self.layers[0](x, graph)

    def prepare(self, features, edge_index):
        if self.conv == "cheb":  # takes neither sparse features nor a CSR adjacency
            return super().prepare(features, edge_index)
        n_nodes, n_features = features.shape
        if self.conv == "sage":
            return _dense(features, edge_index.device), _csr(edge_index, None, n_nodes)
        graph = _csr(*gcn_norm(edge_index, num_nodes=n_nodes), n_nodes)
        # Sparse features win on Cora, 1% full, and lose on Pubmed, 10% full.
        if graph.is_cpu and features.size < 0.03 * n_nodes * n_features:
            parts = features.indptr, features.indices, features.data
            x = torch.sparse_csr_tensor(*map(torch.tensor, parts), features.shape)
            return x, graph
        return _dense(features, graph.device), graph


class Compiled(Tuned):
    """`Tuned` under ``torch.compile``, which halves ChebConv's time and slows GCNConv.

    Compilation falls in the warm-up, as skgraph's does. It needs a C++ compiler;
    without one torch logs a warning and this is `Tuned` again.
    """

    mode = None

    def __init__(self, *args):
        super().__init__(*args)
        self.compile(dynamic=False, mode=self.mode)
        torch._dynamo.config.recompile_limit = 64  # a search has many architectures
        torch._dynamo.config.suppress_errors = True

    def __call__(self, *inputs):
        # One prediction is not worth a second compilation.
        return super().__call__(*inputs) if self.training else self.forward(*inputs)


class Graphed(Compiled):
    """Compiled whole, which sparse tensors prevent, and replayed as CUDA graphs."""

    mode = "reduce-overhead"

    def prepare(self, features, edge_index):
        x = _dense(features, edge_index.device)
        is_gcn = self.conv == "gcn"
        return x, gcn_norm(edge_index, num_nodes=len(x)) if is_gcn else (edge_index,)

    def forward(self, x, graph):
        x = self.layers[0](x, *graph)
        for layer in self.layers[1:]:
            x = layer(F.dropout(x.relu_(), self.dropout, self.training), *graph)
        return x


class Restructured(Tuned):
    """`Tuned`, with two of skgraph's own savings rebuilt by hand from PyG's parts.

    The first layer's propagation is done once, which leaves a `Linear`, and training
    runs on the subgraph that the labelled nodes can see.
    """

    def __init__(self, conv, widths, order, dropout):
        super().__init__(conv, widths, order, dropout)
        n_terms = order + 1 if conv == "cheb" else 1
        self.layers[0] = Linear(
            n_terms * widths[0],
            widths[1],
            weight_initializer="glorot",
            bias_initializer="zeros",
        )

    def first_layer(self, x, graph):
        return self.layers[0](x)

    def prepare(self, features, edge_index):
        x, propagate = _dense(features, edge_index.device), SimpleConv()
        if self.conv == "gcn":
            self.edges = gcn_norm(edge_index, num_nodes=len(x))
            graph = _csr(*self.edges, len(x))
            return propagate(x, graph), graph
        edge_index, _ = remove_self_loops(edge_index)
        edges, weights = gcn_norm(edge_index, num_nodes=len(x), add_self_loops=False)
        laplacian = _csr(edges, -weights, len(x))
        terms = [x, propagate(x, laplacian)]
        while len(terms) <= self.order:
            terms.append(2 * propagate(terms[-1], laplacian) - terms[-2])
        return torch.cat(terms, dim=1), edge_index

    def restrict(self, inputs, rows):
        x, graph = inputs
        hops = len(self.layers) - 1
        subgraph = partial(k_hop_subgraph, rows, relabel_nodes=True, num_nodes=len(x))
        if self.conv == "cheb":
            # ChebConv normalises by itself; one more hop keeps the degrees right.
            nodes, graph, rows, _ = subgraph(hops and hops * self.order + 1, graph)
            return (x[nodes], graph), rows
        edge_index, weights = self.edges
        nodes, edge_index, rows_within, kept = subgraph(hops, edge_index, directed=True)
        if len(nodes) > 0.9 * len(x):  # not worth a copy of the features
            return inputs, rows
        return (x[nodes], _csr(edge_index, weights[kept], len(nodes))), rows_within


def _dense(features, device):
    array = features.toarray() if sp.issparse(features) else features
    return torch.as_tensor(array, device=device)


def _csr(edge_index, weights, n_nodes):
    return to_torch_csr_tensor(edge_index.flip(0), weights, n_nodes)


def _fit_score(
    network,
    data,
    train,
    test,
    *,
    device,
    conv,
    weight_decay,
    n_layers=2,
    order=2,
    hidden_units=64,
    dropout=0.5,
    max_epochs=200,
):
    """Train on the nodes ``train`` and return the accuracy on the nodes ``test``."""
    torch.manual_seed(0)
    widths = [
        data.features.shape[1],
        *[hidden_units] * (n_layers - 1),
        int(data.y.max()) + 1,
    ]
    model = network(conv, widths, order, dropout).to(device)
    decays = np.broadcast_to(weight_decay, n_layers).tolist()
    groups = {decay: [] for decay in decays}
    for layer, decay in zip(model.layers, decays, strict=True):
        groups[decay] += layer.parameters()
    optimizer = torch.optim.Adam(
        [{"params": params, "weight_decay": decay} for decay, params in groups.items()],
        lr=0.01,
        fused=model.fused,
    )

    edge_index, _ = from_scipy_sparse_matrix(data.adjacency)
    inputs = model.prepare(data.features, edge_index.to(device))
    seen, rows = model.restrict(inputs, torch.as_tensor(train, device=device))
    y = torch.as_tensor(data.y[train], dtype=torch.long, device=device)
    for _ in range(max_epochs):
        optimizer.zero_grad()
        F.cross_entropy(model(*seen)[rows], y).backward()
        optimizer.step()
    with torch.inference_mode():
        predicted = model.eval()(*inputs).argmax(dim=1).cpu().numpy()
    return np.mean(predicted[test] == data.y[test])


def fit_predict(network, data, **settings):
    train, test = np.flatnonzero(data.train), np.flatnonzero(data.test)
    return _fit_score(network, data, train, test, **settings)


def _decay(data, train, n_layers):
    decay = min(0.5 / len(train), 5e-5 * len(train), 0.03 / (data.y.max() + 1))
    return decay / 10 if n_layers == 1 else decay


def search(network, data, *, grid, cv, **settings):
    """Cross-validate, refit and predict, scaling and decaying as skgraph does."""
    rarity = np.sqrt(TfidfTransformer().fit(data.features).idf_, dtype=np.float32)
    data = replace(data, features=normalize(data.features @ sp.diags_array(rarity)))

    def score(params, train, test):
        recipe = {
            "conv": "cheb",
            "weight_decay": _decay(data, train, params["n_layers"]),
            **settings,
            **params,
        }
        return _fit_score(network, data, train, test, **recipe)

    labelled = np.flatnonzero(data.train)
    splits = StratifiedKFold(cv).split(labelled, data.y[labelled])
    folds = [(labelled[train], labelled[test]) for train, test in splits]
    best = max(ParameterGrid(grid), key=lambda p: sum(score(p, *f) for f in folds))
    return score(best, labelled, np.flatnonzero(data.test))


tutorial = partial(fit_predict, Tutorial)
tuned = partial(fit_predict, Tuned)
compiled = partial(fit_predict, Compiled)
graphed = partial(fit_predict, Graphed)
restructured = partial(fit_predict, Restructured)
tuned_search = partial(search, Tuned)
compiled_search = partial(search, Compiled)
restructured_search = partial(search, Restructured)
