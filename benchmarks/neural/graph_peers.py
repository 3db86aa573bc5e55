"""What the peers share on whole graphs: the network's frame, batches and the loop."""

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks import peers

BATCH_SIZE, WIDTH, LR = 64, 64, 0.005


def mlp(n_in, n_out, *between):
    first, last = torch.nn.Linear(n_in, WIDTH), torch.nn.Linear(WIDTH, n_out)
    return torch.nn.Sequential(first, torch.nn.ReLU(), *between, last)


class GIN(torch.nn.Module):
    """`GraphClassifier`'s default. A subclass has ``conv``, ``convolve``, ``pool``."""

    def __init__(self, n_inputs, n_classes):
        super().__init__()
        inputs = n_inputs, WIDTH, WIDTH
        self.convs = torch.nn.ModuleList(self.conv(mlp(n, WIDTH)) for n in inputs)
        self.norms = torch.nn.ModuleList(torch.nn.BatchNorm1d(WIDTH) for _ in inputs)
        self.head = mlp(3 * WIDTH, n_classes, torch.nn.Dropout(0.5))

    def forward(self, x, graph, members, scale):
        vectors = []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(self.convolve(conv, x, graph)).relu_()
            vectors.append(self.pool(x, members))
        return self.head(torch.cat(vectors, dim=1) * scale)


def cutter(data):
    """Join all graphs once, and return what cuts a batch from the arrays.

    A batch is its features, each node's degree, the neighbours, and each graph's size.
    """
    x, matrices = np.concatenate(data.features), data.adjacencies
    degrees = np.concatenate([one.indptr[1:] - one.indptr[:-1] for one in matrices])
    neighbours = np.concatenate([one.indices for one in matrices])
    n_nodes, n_edges = np.transpose([(one.shape[0], one.nnz) for one in matrices])

    def ranges(counts, chosen):
        moves = counts.cumsum()[chosen] - counts[chosen].cumsum()
        return np.arange(counts[chosen].sum()) + moves.repeat(counts[chosen])

    def cut(chosen):
        nodes, sizes = ranges(n_nodes, chosen), n_nodes[chosen]
        starts = (sizes.cumsum() - sizes).repeat(n_edges[chosen])
        sources = neighbours[ranges(n_edges, chosen)] + starts
        parts = x.take(nodes, axis=0), degrees[nodes], sources, sizes
        return [*map(torch.from_numpy, parts)]

    return cut


def classify(network, batcher, data, *, device, max_epochs, random_state, **options):
    """Train with a rate that falls along a cosine; return the validation accuracy."""
    torch.manual_seed(random_state)
    batch, rng = batcher(data), np.random.default_rng(random_state)
    train, y = np.flatnonzero(~data.val), torch.tensor(data.y, device=device)
    scale = len(data.y) / sum(map(len, data.features))
    model = network(data.features[0].shape[1], int(y.max()) + 1).to(device)
    optimizer = peers.adam(model.parameters(), LR, 1e-4)

    def logits(chosen):
        with peers.autocast(device, options.get("bfloat16", False)):
            return model(*(part.to(device) for part in batch(chosen)), scale).float()

    for progress in np.arange(max_epochs) / max_epochs:
        optimizer.param_groups[0]["lr"] = LR * float(1 + np.cos(np.pi * progress)) / 2
        for some in np.array_split(
            rng.permutation(train), -(-len(train) // BATCH_SIZE)
        ):
            peers.step(optimizer, F.cross_entropy(logits(some), y[some]))
    model.eval()
    with torch.no_grad():
        return peers.accuracy(logits(np.flatnonzero(data.val)), data.y[data.val])
