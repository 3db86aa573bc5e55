"""R-GCN in PyG and in DGL. Each returns its accuracy on the held-out nodes.

The inputs are a linear layer on each type's sparse features, or a vector for each node
of a type that has none. ``prunes`` computes only the receptive field of the labels.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F

from benchmarks import peers


def pyg(n_inputs, n_outputs, n_relations, n_bases):
    from torch_geometric.nn import RGCNConv

    conv = RGCNConv(n_inputs, n_outputs, n_relations, n_bases)  # FastRGCNConv is slower

    def prepare(index, types, n_sources, n_targets):
        return lambda x: conv((x, x[:n_targets]), index, types)

    return conv, prepare


def dgl(n_inputs, n_outputs, n_relations, n_bases):
    import dgl

    basis = "basis" if n_bases else None
    conv = dgl.nn.RelGraphConv(n_inputs, n_outputs, n_relations, basis, n_bases)

    def prepare(index, types, n_sources, n_targets):
        block = dgl.create_block(tuple(index), n_sources, n_targets)
        _, groups, counts = (index[1] * n_relations + types).unique(
            return_inverse=True, return_counts=True
        )
        norm = 1 / counts[groups, None]
        return lambda x: conv(block, x, types, norm, presorted=True)

    return conv, prepare


def dgl_by_relation(n_inputs, n_outputs, n_relations, n_bases):
    import dgl

    convs = torch.nn.ModuleList(
        dgl.nn.GraphConv(
            n_inputs, n_outputs, "right", bias=False, allow_zero_in_degree=True
        )
        for _ in range(n_relations)
    ).append(torch.nn.Linear(n_inputs, n_outputs))

    def prepare(index, types, n_sources, n_targets):
        parts = []
        for number in types.unique().tolist():
            ends = [
                side.unique(return_inverse=True) for side in index[:, types == number]
            ]
            (sources, first), (targets, second) = ends
            block = dgl.create_block((first, second), len(sources), len(targets))
            parts.append((convs[number], block, sources, targets))

        def run(x):
            out = convs[-1](x[:n_targets])
            for conv, block, sources, targets in parts:
                out.index_add_(
                    0, targets, conv(block, (x.index_select(0, sources), x[:1]))
                )
            return out

        return run

    return convs, prepare


def classify(
    layer,
    data,
    *,
    hidden_units,
    n_bases,
    max_epochs,
    random_state,
    device,
    prunes=True,
    watch=None,
):
    torch.manual_seed(random_state)
    features, edges, offset = _arrays(data)
    sizes = 2 * len(data.edges), n_bases
    layers = [layer(hidden_units, n, *sizes) for n in (hidden_units, data.y.max() + 1)]
    inputs = torch.nn.EmbeddingBag(features.shape[1], hidden_units, mode="sum")
    torch.nn.init.xavier_uniform_(inputs.weight)
    modules = torch.nn.ModuleList([inputs, *(conv for conv, _ in layers)])

    def network(ids):
        nodes, convs = offset + ids, []
        for _, prepare in reversed(layers):
            nodes, block = _block(edges, nodes, features.shape[0], prunes)
            convs.insert(0, prepare(*block))
        rows = features[nodes]
        bags = [torch.tensor(a) for a in (rows.indices, rows.indptr[:-1], rows.data)]
        return lambda training: convs[1](
            F.dropout(convs[0](inputs(*bags)).relu(), 0.5, training)
        )[: len(ids)]

    train, test = network(data.train), network(data.test)
    y = torch.tensor(data.y[data.train]).long()
    optimizer = peers.adam(modules.parameters(), weight_decay=5e-4)
    return peers.train(
        lambda: peers.step(optimizer, F.cross_entropy(train(True), y)),
        lambda: peers.accuracy(test(False), data.y[data.test]),
        max_epochs,
        watch,
    )


def _arrays(data):
    """Return the inputs, the edges' ends and types, and the labelled type's start."""
    sizes = {}
    for (first, _, second), ends in data.edges.items():
        for name, side in zip((first, second), ends.T, strict=True):
            sizes[name] = max(sizes.get(name, 0), side.max() + 1)
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    blocks = [data.nodes.get(name, sp.eye_array(size)) for name, size in sizes.items()]
    edges = []
    for (first, _, second), ends in data.edges.items():
        ends = (ends + np.array([starts[first], starts[second]])).T
        for index in ends, ends[::-1]:
            edges.append(np.vstack([index, np.full(index.shape[1], len(edges))]))
    features = sp.block_diag(blocks, "csr", np.float32)
    return features, np.hstack(edges), starts[data.node_type]


def _block(edges, targets, n_nodes, prunes):
    """Return a layer's sources, of which the targets are the first, and its edges."""
    if not prunes:
        targets = np.append(targets, np.setdiff1d(np.arange(n_nodes), targets))
    edges = edges[:, np.isin(edges[1], targets)]
    sources = np.append(targets, np.setdiff1d(edges[0], targets))
    places = np.empty(n_nodes, np.int64)
    places[sources] = np.arange(len(sources))
    index, types = torch.tensor(places[edges[:2]]), torch.tensor(edges[2])
    return sources, (index, types, len(sources), len(targets))


pyg_pruned, dgl_pruned = partial(classify, pyg), partial(classify, dgl)
dgl_by_relation_pruned = partial(classify, dgl_by_relation)
pyg_whole = partial(pyg_pruned, prunes=False)
