"""Sampled GraphSAGE with PyTorch Geometric and pyg-lib."""

from functools import partial

import numpy as np
import pyg_lib
import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import trim_to_layer

from benchmarks import peers
from benchmarks.neural.sage_peers import supervised, unsupervised


class Trimmed(torch.nn.Module):
    """As in PyG's guide to sampling: each layer leaves out the rings it cannot need."""

    def __init__(self, data, widths, dropout, *, fanout, device, bfloat16=False):
        super().__init__()
        self.first, self.second = SAGEConv(*widths[:2]), SAGEConv(*widths[1:])
        self.dropout, self.device = torch.nn.Dropout(dropout), device
        edges, self.bfloat16 = data.adjacency.tocoo(), bfloat16
        edge_index = torch.tensor(np.array([edges.col, edges.row]), dtype=torch.long)
        self.csr = torch.tensor(data.adjacency.indptr).long(), edge_index[0]
        x = peers.dense(data.features, device)
        graph = Data(x=x.bfloat16() if bfloat16 else x, edge_index=edge_index)
        self.sample = NeighborLoader(graph, list(fanout), is_sorted=True)

    def walks(self, starts, length):
        return pyg_lib.sampler.random_walk(*self.csr, starts, length)

    def forward(self, nodes):
        with peers.autocast(self.device, self.bfloat16):
            return self.layers(self.sample(nodes).to(self.device)).float()

    def layers(self, batch):
        counts = batch.num_sampled_nodes, batch.num_sampled_edges
        x = self.dropout(self.first(batch.x, batch.edge_index).relu_())
        x, edges, _ = trim_to_layer(1, *counts, x, batch.edge_index)
        return self.second(x, edges)[: batch.batch_size]


class Bipartite(Trimmed):
    """Rebuilt by hand: CSR blocks, and outputs for their targets alone."""

    def layers(self, batch):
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


supervised_stock = partial(supervised, Trimmed)
supervised_by_hand = partial(supervised, Bipartite, bfloat16=True)
unsupervised_stock = partial(unsupervised, Trimmed)
unsupervised_by_hand = partial(unsupervised, Bipartite, bfloat16=True)
