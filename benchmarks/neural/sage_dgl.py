"""Sampled GraphSAGE with DGL."""

from functools import partial

import dgl
import torch
from dgl.nn import SAGEConv

from benchmarks import peers
from benchmarks.neural.sage_peers import supervised, unsupervised


class Stock(torch.nn.Module):
    """`NeighborSampler`'s blocks and `SAGEConv`, without the cost of a `DataLoader`."""

    def __init__(self, data, widths, dropout, *, fanout, device, bfloat16=False):
        super().__init__()
        dgl.seed(torch.initial_seed())
        self.first, self.second = (SAGEConv(*widths[i : i + 2], "mean") for i in (0, 1))
        for layer in self.modules():  # torch's initialisation trains faster than DGL's
            if isinstance(layer, torch.nn.Linear):
                layer.reset_parameters()
        self.dropout, self.bfloat16 = torch.nn.Dropout(dropout), bfloat16
        csr = data.adjacency.indptr, data.adjacency.indices, []
        self.graph = dgl.graph(("csc", tuple(torch.tensor(a).long() for a in csr)))
        self.sampler = dgl.dataloading.NeighborSampler(fanout[::-1])
        x = peers.dense(data.features, device)
        self.x = x.bfloat16() if bfloat16 else x

    def walks(self, starts, length):
        walks, _ = dgl.sampling.random_walk(self.graph, starts, length=length)
        return torch.where(walks < 0, starts[:, None], walks)

    def forward(self, nodes):
        sources, _, blocks = self.sampler.sample_blocks(self.graph, nodes)
        first, second = (block.to(self.x.device) for block in blocks)
        with peers.autocast(self.x.device, self.bfloat16):
            x = self.first(first, self.x.index_select(0, sources.to(self.x.device)))
            return self.second(second, self.dropout(x.relu_())).float()


supervised_stock = partial(supervised, Stock)
supervised_bfloat16 = partial(supervised_stock, bfloat16=True)
unsupervised_stock = partial(unsupervised, Stock)
unsupervised_bfloat16 = partial(unsupervised_stock, bfloat16=True)
