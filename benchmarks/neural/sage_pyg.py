"""Sampled GraphSAGE with PyTorch Geometric and pyg-lib."""

import warnings
from functools import partial

import numpy as np
import pyg_lib
import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import trim_to_layer

from benchmarks.neural.sage_speed import N_CHECKED, probe

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


class Trimmed(torch.nn.Module):
    """As in PyG's guide to sampling: each layer leaves out the rings it cannot need."""

    def __init__(self, widths, dropout):
        super().__init__()
        self.first, self.second = SAGEConv(*widths[:2]), SAGEConv(*widths[1:])
        self.dropout = torch.nn.Dropout(dropout)

    def forward(self, batch):
        counts = batch.num_sampled_nodes, batch.num_sampled_edges
        x = self.dropout(self.first(batch.x, batch.edge_index).relu_())
        x, edges, _ = trim_to_layer(1, *counts, x, batch.edge_index)
        return self.second(x, edges)[: batch.batch_size]


class Bipartite(Trimmed):
    """Rebuilt by hand: CSR blocks, and outputs for their targets alone."""

    def forward(self, batch):
        n_seeds, n_near = np.cumsum(batch.num_sampled_nodes)[:2].tolist()
        sources, targets = batch.edge_index  # which come sorted by target
        bounds = torch.searchsorted(targets, torch.arange(n_near + 1).to(targets))

        def layer(conv, x, n_targets):
            columns = sources[: bounds[n_targets]]
            parts = bounds[: n_targets + 1], columns, x.new_ones(len(columns))
            block = torch.sparse_csr_tensor(*parts, (n_targets, len(x)))
            return conv((x, x[:n_targets]), block)

        x = self.dropout(layer(self.first, batch.x, n_near).relu_())
        return layer(self.second, x, n_seeds)


def _sampler(data, fanout, device):
    """Return the function by which PyG's loader makes a batch of some nodes."""
    edges = data.adjacency.tocoo()
    edge_index = torch.tensor(np.array([edges.col, edges.row]), dtype=torch.long)
    graph = Data(x=torch.as_tensor(data.features, device=device), edge_index=edge_index)
    return NeighborLoader(graph, list(fanout), is_sorted=True)


@torch.no_grad()
def _outputs(model, sample, rows, device):
    parts = torch.tensor(rows).split(512)
    return torch.cat([model.eval()(sample(part).to(device)) for part in parts]).cpu()


def supervised(network, data, *, n_seeds, hidden_units, fanout, batch_size, device):
    torch.manual_seed(0)
    sample, y = _sampler(data, fanout, device), torch.tensor(data.y, device=device)
    widths = data.features.shape[1], hidden_units, int(y.max()) + 1
    model = network(widths, 0.5).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
    seeds = torch.tensor(np.flatnonzero(data.train)[:n_seeds])
    for part in seeds[torch.randperm(len(seeds))].split(batch_size):
        optimizer.zero_grad()
        F.cross_entropy(model(sample(part).to(device)), y[part]).backward()
        optimizer.step()
    rows = np.flatnonzero(data.test)[:N_CHECKED]
    found = _outputs(model, sample, rows, device).argmax(dim=1).numpy()
    return np.mean(found == data.y[rows])


def unsupervised(network, data, *, n_nodes, hidden_units, fanout, batch_size, device):
    """The same loss as skgraph's, with the paper's 20 negatives shared by a batch."""
    torch.manual_seed(0)
    data = data.first(n_nodes)
    sample, adjacency = _sampler(data, fanout, device), data.adjacency
    csr = [torch.tensor(a).long() for a in (adjacency.indptr, adjacency.indices)]
    probabilities = csr[0].diff() ** 0.75
    model = network((data.features.shape[1], hidden_units, hidden_units), 0).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.002, fused=True)
    for anchors in torch.randperm(n_nodes).split(batch_size):
        size = len(anchors)
        walks = pyg_lib.sampler.random_walk(*csr, anchors, 5)
        partners = walks[torch.arange(size), torch.randint(1, 6, (size,))]
        negatives = torch.multinomial(probabilities, 20, replacement=True)
        rows, picks = torch.cat([anchors, partners, negatives]).unique(
            return_inverse=True
        )
        z = F.normalize(model(sample(rows).to(device)))[picks]
        u, v, w = z.split([size, size, 20])
        near, far = (u * v).sum(dim=1) - np.log(20), u @ w.T - np.log(20)
        optimizer.zero_grad()
        ((F.softplus(-near).sum() + F.softplus(far).sum()) / size).backward()
        optimizer.step()
    z = _outputs(model, sample, np.arange(N_CHECKED), device)
    return probe(F.normalize(z).numpy(), data.y)


supervised_trimmed = partial(supervised, Trimmed)
supervised_bipartite = partial(supervised, Bipartite)
unsupervised_trimmed = partial(unsupervised, Trimmed)
unsupervised_bipartite = partial(unsupervised, Bipartite)
