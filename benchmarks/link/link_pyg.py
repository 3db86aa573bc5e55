"""`LinkPredictor`'s default model with PyTorch Geometric, at several levels of effort.

Folds, scaled features, non-edges and the features of every pair are handed over ready,
since PyG has nothing that computes them. Only the epochs are timed.
"""

import warnings
from functools import partial
from time import process_time

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import from_scipy_sparse_matrix

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


def _csr(matrix):
    matrix = sp.csr_array(matrix, dtype=np.float32).sorted_indices()
    index = partial(torch.tensor, dtype=torch.int32)
    parts = index(matrix.indptr), index(matrix.indices), torch.tensor(matrix.data)
    return torch.sparse_csr_tensor(*parts, matrix.shape)


def _operator(adjacency):
    edges = from_scipy_sparse_matrix(adjacency)[0]
    edges, weights = gcn_norm(edges, num_nodes=adjacency.shape[0])
    return sp.csr_array((weights.numpy(), tuple(edges.numpy())), adjacency.shape)


class Stock(torch.nn.Module):
    """`GCNConv` on a CSR adjacency that is normalised once."""

    def __init__(self, features, n_pair_features, width):
        super().__init__()
        self.features = features
        self.conv = GCNConv(features.shape[1], width, normalize=False)
        self.head = torch.nn.Sequential(
            torch.nn.Linear(n_pair_features, 16),
            torch.nn.ReLU(),
            torch.nn.Linear(16, 1),
        )

    def prepare(self, adjacency):
        # Sparse features win on Cora, 1% full, and lose on Pubmed, 10% full.
        is_sparse = self.features.nnz < 0.03 * np.prod(self.features.shape)
        x = _csr(self.features) if is_sparse else torch.tensor(self.features.toarray())
        return x, _csr(_operator(adjacency))

    def encode(self, x, operator):
        return self.conv(x, operator)

    def decode(self, z, pairs):
        # PyG's InnerProductDecoder indexes with brackets, whose gradient is slower.
        first, second = (z.index_select(0, ends) for ends in pairs.T.contiguous())
        return (first * second).sum(dim=1)

    def forward(self, graph, pairs, pair_features):
        return self.decode(self.encode(*graph), pairs) + self.head(pair_features)[:, 0]


class Spread(Stock):
    """The features are propagated ahead of training, which makes them dense."""

    def prepare(self, adjacency):
        return [torch.tensor((_operator(adjacency) @ self.features).toarray())]

    def encode(self, x):
        return F.linear(x, self.conv.lin.weight, self.conv.bias)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, matrix, transposed, x):
        ctx.transposed = transposed
        return matrix @ x.contiguous()

    @staticmethod
    def backward(ctx, grad):
        return None, None, ctx.transposed @ grad.contiguous()


class ByHand(Stock):
    """No PyG layer is left: sparse products whose transposes are kept for backward."""

    def __init__(self, features, *args):
        super().__init__(features, *args)
        self.x = _csr(features), _csr(features.T)
        self.weight = torch.nn.Parameter(self.conv.lin.weight.detach().T.contiguous())

    def prepare(self, adjacency):
        return [_csr(_operator(adjacency))]

    def encode(self, operator):
        projected = _Product.apply(*self.x, self.weight)
        return _Product.apply(operator, operator, projected) + self.conv.bias


def train(kind, data, *, max_epochs):
    """Return the seconds of each epoch, and the test AUC."""
    torch.manual_seed(0)
    model = kind(data.features, data.pool[1].shape[1], 32)
    graphs = [model.prepare(adjacency) for adjacency, *_ in data.folds]
    folds = [[*map(torch.tensor, fold[1:])] for fold in data.folds]
    pool = [*map(torch.tensor, data.pool)]
    optimizer = torch.optim.Adam(
        model.parameters(), lr=0.01, weight_decay=1e-5, fused=True
    )
    rng, seconds = np.random.default_rng(0), []
    for epoch in range(max_epochs):
        began = process_time()
        links, graph = folds[epoch % len(folds)], graphs[epoch % len(folds)]
        count = len(links[0])
        start = rng.integers(len(pool[0]) - count + 1)
        inputs = [
            torch.cat([positives, negatives[start : start + count]])
            for positives, negatives in zip(links, pool, strict=True)
        ]
        y = torch.cat([torch.ones(count), torch.zeros(count)])
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(model(graph, *inputs), y).backward()
        optimizer.step()
        seconds.append(process_time() - began)
    with torch.no_grad():
        logits = model(model.prepare(data.adjacency), *map(torch.tensor, data.test))
    return seconds, roc_auc_score(data.y, logits)


stock, spread, by_hand = (partial(train, kind) for kind in (Stock, Spread, ByHand))
