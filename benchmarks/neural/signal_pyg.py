"""Defferrard's network with PyTorch Geometric, with stock layers and by hand.

The networks compute the same function of their weights, on skgraph's clusters.
"""

from functools import partial

import torch
import torch.nn.functional as F
from torch_geometric.nn import ChebConv, SimpleConv
from torch_geometric.utils import scatter, to_torch_csr_tensor

from benchmarks import peers


class Stock(torch.nn.Module):
    """`ChebConv` on a stack of signals that share one ``edge_index``."""

    def __init__(self, levels, order, device):
        super().__init__()
        self.levels = [
            self.prepare(*(torch.tensor(part, device=device) for part in level))
            for level in levels
        ]
        self.convs = torch.nn.ModuleList(
            [ChebConv(1, 32, order + 1), ChebConv(32, 64, order + 1)]
        )
        self.dense = torch.nn.Sequential(
            torch.nn.Linear(64 * (levels[-1][-1].max() + 1), 512),
            torch.nn.ReLU(),
            torch.nn.Dropout(0.5),
            torch.nn.Linear(512, 10),
        )

    def prepare(self, edge_index, weights, clusters):
        return edge_index, weights, clusters, int(clusters.max()) + 1

    def forward(self, x):
        x = x[:, :, None]
        for conv, (*graph, clusters, size) in zip(self.convs, self.levels, strict=True):
            x = scatter(conv(x, *graph), clusters, 1, size, "max").relu()
        return self.dense(x.flatten(1))


class Restructured(Stock):
    """The recurrence by hand, as CSR products on all signals side by side.

    Its operators are prepared once, and it pools by ``max_pool2d``.
    """

    def prepare(self, edge_index, weights, clusters):
        n_nodes = len(clusters)
        degrees = scatter(weights, edge_index[0], dim_size=n_nodes)
        weights = -weights * degrees[edge_index].prod(dim=0).rsqrt()
        operator = to_torch_csr_tensor(edge_index, weights, n_nodes)
        # Small clusters repeat members, which leaves their maximum as it is.
        groups = [(clusters == c).nonzero()[:, 0] for c in clusters.unique()]
        return operator, torch.cat([group.repeat(4)[:4] for group in groups])

    def forward(self, x):
        n_signals, x, hop = len(x), x.T.contiguous(), SimpleConv()
        for conv, (operator, members) in zip(self.convs, self.levels, strict=True):
            with peers.autocast(x.device, False):  # MKL has no sparse bfloat16
                terms = [x := x.float(), hop(x, operator)]
                for _ in conv.lins[2:]:
                    terms.append(
                        torch.addmm(terms[-2], operator, terms[-1], beta=-1, alpha=2)
                    )
            weights = [lin.weight.T for lin in conv.lins]
            if conv.in_channels == 1:
                out = torch.stack(terms).flatten(1).T @ torch.cat(weights)
            else:
                out = x.view(-1, conv.in_channels) @ weights[0]
                for term, weight in zip(terms[1:], weights[1:], strict=True):
                    out.addmm_(term.view(-1, conv.in_channels).to(out), weight.to(out))
            rows = out.view(len(x), -1).index_select(0, members)
            image = rows[None, None].permute(0, 3, 1, 2)  # channels last
            pooled = F.max_pool2d(image, (1, 4)).permute(0, 2, 3, 1)
            x = pooled.reshape(-1, n_signals, conv.out_channels) + conv.bias
            x = x.relu_().flatten(1)
        return self.dense(x.view(len(x), n_signals, -1).transpose(0, 1).flatten(1))


def classify(
    network, prepared, *, order, max_epochs, random_state, device, bfloat16=False
):
    """Train with one cycle of the rate, and return the validation accuracy."""
    torch.manual_seed(random_state)
    data, levels = prepared
    model = network(levels, order, device).to(device)
    x, y = peers.dense(data.signals, device), torch.tensor(data.y).long().to(device)
    x, train = (x - x.mean()) / x.std(), torch.tensor(data.train)
    optimizer = peers.adam(model.parameters(), weight_decay=1 / len(train))
    n_steps = max_epochs * len(train) // 100
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.003, n_steps, pct_start=0.1, cycle_momentum=False
    )

    def logits(rows):
        with peers.autocast(device, bfloat16):
            return model(x[rows]).float()

    for _ in range(max_epochs):
        for rows in train[torch.randperm(len(train))].split(100):
            peers.step(optimizer, F.cross_entropy(logits(rows), y[rows]))
            schedule.step()
    model.eval()
    with torch.no_grad():
        found = torch.cat([logits(rows) for rows in torch.tensor(data.val).split(100)])
    return peers.accuracy(found, data.y[data.val])


stock = partial(classify, Stock)
restructured = partial(classify, Restructured, bfloat16=True)
