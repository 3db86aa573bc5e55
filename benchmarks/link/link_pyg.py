"""`LinkPredictor`'s default model with PyTorch Geometric and SciPy."""

from functools import cache, partial
from itertools import count

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import GCNConv

from benchmarks import peers

N_FOLDS = 5
GAINS = 4, 8, 30, 2, 300  # skgraph's, which bring the sums over paths to one size


class Stock(torch.nn.Module):
    """`GCNConv` on a CSR adjacency that is normalised once."""

    def __init__(self, features):
        super().__init__()
        self.conv = GCNConv(features.shape[1], 32, normalize=False)
        parts = torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1)
        self.head = torch.nn.Sequential(*parts)
        self.take(features)

    def take(self, features):
        self.x = peers.faster_form(features, "cpu")

    def encode(self, operator):
        return self.conv(self.x, operator)

    def forward(self, operator, pairs, pair_features):
        z = self.encode(operator)
        # PyG's InnerProductDecoder indexes with brackets, whose gradient is slower.
        first, second = (z.index_select(0, ends) for ends in pairs.T.contiguous())
        return (first * second).sum(dim=1) + self.head(pair_features)[:, 0]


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

    def take(self, features):
        self.x = peers.csr(features), peers.csr(features.T)
        self.weight = torch.nn.Parameter(self.conv.lin.weight.detach().T.contiguous())

    def encode(self, operator):
        projected = _Product.apply(*self.x, self.weight)
        return _Product.apply(operator, operator, projected) + self.conv.bias


def _describer(adjacency, features):
    """Return what gives pairs their features, which leave a pair's own edge out."""
    degrees = adjacency.sum(axis=1)
    share = 1 / degrees.clip(1)
    by_middle = np.column_stack([degrees**0, 1 / np.log1p(1 / share), share])
    shared, around = sp.csr_array(adjacency * share), adjacency @ share
    two_hops = adjacency @ adjacency, shared @ shared

    def describe(pairs):
        u, v = pairs.T
        there, near = adjacency[u, v], adjacency[v]
        own = share[u] * around[u] + share[v] * around[v] - share[u] * share[v]
        paths = [adjacency[u].multiply(near) @ by_middle]
        for hops, back in zip(
            two_hops, (degrees[u] + degrees[v] - 1, own), strict=True
        ):
            paths.append(hops[u].multiply(near).sum(axis=1) - there * back)
        columns = [
            np.log1p(np.column_stack(paths).clip(0) * GAINS),
            5 * features[u].multiply(features[v]).sum(axis=1),
            np.log1p(np.sort(degrees[pairs] - there[:, None])) - 1,
        ]
        return torch.tensor(pairs), torch.tensor(np.column_stack(columns)).float()

    return describe


def train(kind, data, *, device, max_epochs, random_state, watch=None):
    """An epoch hides a fold of the links, and tells them from as many random pairs."""
    torch.manual_seed(random_state)
    rng, adjacency = np.random.default_rng(random_state), data.adjacency
    features = sp.csr_array(TfidfTransformer().fit_transform(data.features))
    model, describe = kind(features), _describer(adjacency, features)
    optimizer = peers.adam(model.parameters(), weight_decay=1e-5)
    links = np.column_stack(sp.triu(adjacency, 1).nonzero()).astype(np.int64)
    folds, epochs = np.array_split(rng.permutation(links), N_FOLDS), count()

    @cache
    def fold(number):
        ends = tuple(folds[number].T)
        hidden = sp.csr_array((np.ones(len(ends[0]), "f"), ends), adjacency.shape)
        rest = peers.operator("gcn", adjacency - hidden - hidden.T)
        return peers.csr(rest), describe(folds[number])

    def epoch():
        operator, positives = fold(next(epochs) % N_FOLDS)
        size = len(positives[0])
        negatives = describe(rng.integers(adjacency.shape[0], size=(size, 2)))
        logits = model(
            operator, *map(torch.cat, zip(positives, negatives, strict=True))
        )
        y = torch.cat([torch.ones(size), torch.zeros(size)])
        peers.step(optimizer, F.binary_cross_entropy_with_logits(logits, y))

    held_out = peers.csr(peers.operator("gcn", adjacency)), *describe(data.pairs)
    return peers.train(
        epoch, lambda: roc_auc_score(data.y, model(*held_out)), max_epochs, watch
    )


stock, by_hand = partial(train, Stock), partial(train, ByHand)
