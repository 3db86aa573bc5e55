"""Time of one sampled epoch of GraphSAGE, with graph preparation and a short check."""

from functools import partial

import numpy as np

from benchmarks.data import dense_block_model
from benchmarks.harness.measure import Contender, Race

N_CHECKED = 2000
SETTINGS = {"hidden_units": 128, "fanout": (25, 10), "batch_size": 512}


def probe(vectors, y):
    """Score vectors of the first nodes by the nearest class mean, on half of them."""
    half, y = len(vectors) // 2, y[: len(vectors)]
    members = y[:half] == np.arange(y.max() + 1)[:, None]
    means = members @ vectors[:half]
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return np.mean((vectors[half:] @ means.T).argmax(axis=1) == y[half:])


def contenders(job):
    # pyg-lib is built for one version of torch, so it has an environment of its own.
    peer = partial(Contender, python="SKGRAPH_PYG_LIB_PYTHON")
    return [
        Contender("skgraph", f"benchmarks.neural.sage_skgraph:{job}", "skgraph"),
        peer(
            "PyG + pyg-lib, layers trimmed", f"benchmarks.neural.sage_pyg:{job}_trimmed"
        ),
        peer(
            "PyG + pyg-lib, blocks by hand",
            f"benchmarks.neural.sage_pyg:{job}_bipartite",
        ),
    ]


CASES = [
    Race(
        name="sage-supervised",
        title="SAGE 2 x 128, fan-out 25 and 10, 50,000 labels among 170,000 nodes",
        load=dense_block_model,
        contenders=contenders("supervised"),
        settings={"n_seeds": 50_000, **SETTINGS},
        warm_up={"n_seeds": 1024},
        speedup=6,
    ),
    Race(
        name="sage-unsupervised",
        title="SAGE 2 x 128 with the walk loss, fan-out 25 and 10, 50,000 nodes",
        load=partial(dense_block_model, 50_000),
        contenders=contenders("unsupervised"),
        settings={"n_nodes": 50_000, **SETTINGS},
        warm_up={"n_nodes": N_CHECKED},
        speedup=4,
    ),
]
