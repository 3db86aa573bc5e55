"""The peers' loops for sampled GraphSAGE.

A network is made from the data, its widths and its dropout. Called with some nodes, it
samples their neighbours and returns their outputs.
"""

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks import peers
from benchmarks.neural.sage_speed import checked, probe


def _outputs(model, rows):
    return torch.cat([model.eval()(part) for part in torch.tensor(rows).split(512)])


def supervised(
    network, data, *, hidden_units, batch_size, max_epochs, random_state, **options
):
    torch.manual_seed(random_state)
    watch, y = options.pop("watch", None), torch.tensor(data.y).to(options["device"])
    widths = data.features.shape[1], hidden_units, int(y.max()) + 1
    model = network(data, widths, 0.5, **options).to(y.device)
    optimizer = peers.adam(model.parameters())
    seeds, rows = torch.tensor(np.flatnonzero(data.train)), checked(data.val)

    def epoch():
        model.train()
        for part in seeds[torch.randperm(len(seeds))].split(batch_size):
            peers.step(optimizer, F.cross_entropy(model(part), y[part]))

    def score():
        return peers.accuracy(_outputs(model, rows), data.y[rows])

    return peers.train(epoch, score, max_epochs, watch)


def unsupervised(
    network, data, *, hidden_units, batch_size, max_epochs, random_state, **options
):
    """The same loss as skgraph's, with the paper's 20 negatives shared by a batch."""
    torch.manual_seed(random_state)
    watch = options.pop("watch", None)
    widths = data.features.shape[1], hidden_units, hidden_units
    model = network(data, widths, 0, **options).to(options["device"])
    optimizer = peers.adam(model.parameters(), 0.002)
    probabilities = torch.tensor(np.diff(data.adjacency.indptr)) ** 0.75

    def epoch():
        for anchors in torch.randperm(len(data.y)).split(batch_size):
            size, walks = len(anchors), model.walks(anchors, 5)
            partners = walks[torch.arange(size), torch.randint(1, 6, (size,))]
            negatives = torch.multinomial(probabilities, 20, replacement=True)
            rows = torch.cat([anchors, partners, negatives])
            rows, picks = rows.unique(return_inverse=True)
            u, v, w = F.normalize(model(rows))[picks].split([size, size, 20])
            near, far = (u * v).sum(dim=1) - np.log(20), u @ w.T - np.log(20)
            loss = (F.softplus(-near).sum() + F.softplus(far).sum()) / size
            peers.step(optimizer, loss)

    def score():
        return probe(
            lambda rows: F.normalize(_outputs(model, rows)).cpu().numpy(), data
        )

    return peers.train(epoch, score, max_epochs, watch)
