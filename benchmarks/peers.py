"""What the peers' training loops share. It needs torch, and neither PyG nor DGL."""

import warnings

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from sklearn.preprocessing import normalize

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


def train(epoch, score, max_epochs, watch=None):
    """Run the epochs, and return the score.

    ``watch`` gets the score after each epoch, and returns whether to stop. A timed run
    has none, so it pays for one prediction.
    """
    for _ in range(max_epochs):
        epoch()
        if watch:
            with torch.random.fork_rng([]), torch.no_grad():
                if watch(score()):
                    break
    with torch.no_grad():
        return score()


def adam(parameters, lr=0.01, weight_decay=0.0):
    """Return the fastest Adam that this torch has; DGL's has no fused one."""
    kind = "fused" if torch.__version__ >= "2.4" else "foreach"
    return torch.optim.Adam(parameters, lr, weight_decay=weight_decay, **{kind: True})


def step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def autocast(device, enabled):
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=enabled)


def accuracy(logits, y):
    return float(np.mean(logits.argmax(dim=1).cpu().numpy() == y))


def dense(features, device):
    array = features.toarray() if sp.issparse(features) else features
    return torch.as_tensor(array, dtype=torch.float32, device=device)


def csr(matrix, device="cpu"):
    matrix = sp.csr_array(matrix, dtype=np.float32).sorted_indices()
    parts = map(torch.tensor, (matrix.indptr, matrix.indices, matrix.data))
    return torch.sparse_csr_tensor(*parts, matrix.shape, device=device)


def faster_form(features, device):
    """Sparse features win on Cora, 1% full, and lose on Pubmed, 10% full."""
    is_sparse = sp.issparse(features) and features.nnz < 0.03 * np.prod(features.shape)
    return csr(features, device) if is_sparse else dense(features, device)


def operator(conv, adjacency):
    """Return the matrix whose row i holds what node i aggregates from."""
    if conv in ("graphconv", "arma", "linear"):
        return adjacency
    if conv == "sage":
        return normalize(adjacency, "l1")
    loops = sp.eye_array(adjacency.shape[0], format="csr", dtype=np.float32)
    if conv == "gin":
        return adjacency + loops
    looped = adjacency.maximum(loops)
    roots = looped.sum(axis=1) ** -0.5
    looped.data *= roots.repeat(np.diff(looped.indptr)) * roots[looped.indices]
    return looped


def blocks(matrix, rows, n_hops):
    """Return the part of ``matrix`` that each hop to ``rows`` needs, and the sources.

    A block's targets are the first of its sources.
    """
    found, places = [], np.empty(matrix.shape[1], matrix.indices.dtype)
    for _ in range(n_hops):
        part, is_new = matrix[rows], np.zeros(matrix.shape[1], bool)
        is_new[part.indices], is_new[rows] = True, False
        rows = np.append(rows, np.flatnonzero(is_new))
        places[rows] = np.arange(len(rows))
        arrays = part.data, places[part.indices], part.indptr
        found.insert(0, sp.csr_array(arrays, (part.shape[0], len(rows))))
    return found, rows


def propagated(matrix, features, device):
    if sp.issparse(features):
        return dense(matrix @ features, device)
    return csr(matrix, device) @ dense(features, device)


def classify_nodes(
    network,
    data,
    *,
    device,
    max_epochs=200,
    random_state=0,
    watch=None,
    lr=0.01,
    weight_decay=0.0,
    unit_rows=False,
    bfloat16=False,
    **architecture,
):
    """Train in one batch, and return the validation accuracy.

    For each of some sets of nodes, a network's ``prepare`` gives its inputs, and where
    those nodes are in its output, or None for all. ``weight_decay`` may have a value
    for each layer.
    """
    torch.manual_seed(random_state)
    features = normalize(data.features, "l1") if unit_rows else data.features
    sizes = features.shape[1], int(data.y.max()) + 1
    model = network(*sizes, device=device, **architecture).to(device)
    groups = {}
    decays = np.broadcast_to(weight_decay, len(model.layers)).tolist()
    for layer, decay in zip(model.layers, decays, strict=True):
        groups.setdefault(decay, []).extend(layer.parameters())
    optimizer = adam([{"params": p, "weight_decay": d} for d, p in groups.items()], lr)
    masks = data.train, data.val
    seen, held_out = model.prepare(features, data.adjacency, map(np.flatnonzero, masks))
    y = torch.as_tensor(data.y[data.train], dtype=torch.long, device=device)

    def logits(inputs, rows):
        with autocast(device, bfloat16):
            out = model(*inputs)
        return (out if rows is None else out[rows]).float()

    def epoch():
        model.train()
        step(optimizer, F.cross_entropy(logits(*seen), y))

    def score():
        model.eval()
        return accuracy(logits(*held_out), data.y[data.val])

    return train(epoch, score, max_epochs, watch)
