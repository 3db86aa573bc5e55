"""`GraphClassifier`'s default network with PyG, at two levels of effort."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader


class GIN(torch.nn.Module):
    def __init__(self, n_inputs, n_classes, width=64, n_layers=3):
        super().__init__()
        self.convs = torch.nn.ModuleList(
            pyg.GINConv(pyg.MLP([n_in, width, width], norm=None))
            for n_in in [n_inputs] + [width] * (n_layers - 1)
        )
        self.norms = torch.nn.ModuleList(pyg.BatchNorm(width) for _ in self.convs)
        widths = [n_layers * width, width, n_classes]
        self.head = pyg.MLP(widths, norm=None, dropout=0.5)

    def forward(self, x, edges, batch, n_graphs, scale):
        vectors = []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(conv(x, edges)).relu_()
            vectors.append(pyg.global_add_pool(x, batch, n_graphs))
        return self.head(torch.cat(vectors, dim=1) * scale)


def prepare(data):
    """Return the graphs as ``Data``. As for skgraph, this is not timed."""
    ends = (np.array(one.tocoo().coords[::-1], np.int64) for one in data.adjacencies)
    return [
        Data(x=torch.tensor(x), edge_index=torch.tensor(edges), y=torch.tensor([label]))
        for x, edges, label in zip(data.features, ends, data.y, strict=True)
    ]


def stock_batches(graphs, batch_size):
    """PyG's loader, which joins the graphs of each batch anew."""
    loader = DataLoader(graphs, batch_size, shuffle=True)
    return lambda: ((b.x, b.edge_index, b.batch, b.y) for b in loader)


def cut_batches(graphs, batch_size, as_csr=False):
    """skgraph's way by hand: join all graphs once, and cut batches from the arrays."""
    whole = next(iter(DataLoader(graphs, len(graphs))))
    bounds, edges = whole.ptr.numpy(), whole.edge_index.numpy()
    edge_bounds = edges[1].searchsorted(bounds)

    def ranges(bounds, chosen):
        sizes = bounds[chosen + 1] - bounds[chosen]
        moves = bounds[chosen + 1] - sizes.cumsum()
        return np.arange(sizes.sum()) + moves.repeat(sizes), sizes, moves

    def cut(chosen):
        nodes, sizes, moves = ranges(bounds, chosen)
        entries, counts, _ = ranges(edge_bounds, chosen)
        ends = edges.take(entries, axis=1) - moves.repeat(counts)
        graph = torch.from_numpy(ends)
        if as_csr:
            indptr = np.append(0, np.bincount(ends[1], minlength=len(nodes)).cumsum())
            parts = torch.from_numpy(indptr), graph[0], torch.ones(len(entries))
            graph = torch.sparse_csr_tensor(
                *parts, (len(nodes),) * 2, check_invariants=False
            )
        owners = torch.from_numpy(np.arange(len(chosen)).repeat(sizes))
        x = whole.x.index_select(0, torch.from_numpy(nodes))
        return x, graph, owners, whole.y[chosen]

    rng, n_steps = np.random.default_rng(0), -(-len(graphs) // batch_size)
    return lambda: map(cut, np.array_split(rng.permutation(len(graphs)), n_steps))


def fit(make_batches, graphs, *, device, max_epochs, batch_size):
    """Train, and return the mean loss of the last epoch."""
    torch.manual_seed(0)
    batches = make_batches(graphs, batch_size)
    scale = len(graphs) / sum(len(graph.x) for graph in graphs)
    model = GIN(graphs[0].x.shape[1], 2).to(device)
    optimizer = torch.optim.Adam(
        model.parameters(), 0.005, weight_decay=1e-4, fused=True
    )
    for epoch in range(max_epochs):
        rate = 0.005 * (1 + np.cos(np.pi * epoch / max_epochs)) / 2
        optimizer.param_groups[0]["lr"], losses = float(rate), []
        for batch in batches():
            *inputs, y = (tensor.to(device) for tensor in batch)
            optimizer.zero_grad()
            loss = F.cross_entropy(model(*inputs, len(y), scale), y)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    return torch.stack(losses).mean().item()


stock = partial(fit, stock_batches)
cut = partial(fit, cut_batches)
cut_csr = partial(fit, partial(cut_batches, as_csr=True))
