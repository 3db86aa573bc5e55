"""Time to a validation accuracy with sampled GraphSAGE, graph preparation included."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.data import dense_block_model
from benchmarks.harness.measure import DGL, PYG_LIB, Contender
from benchmarks.harness.to_score import Job, ToScore


def checked(mask):
    """Return the few nodes of a mask that a score is taken on."""
    return np.flatnonzero(mask)[:2000]


def probe(embed, data):
    """Score validation nodes by the nearest class mean of some training nodes."""
    known, rows = checked(data.train), checked(data.val)
    vectors = embed(np.append(known, rows))
    members = data.y[known] == np.arange(data.y.max() + 1)[:, None]
    means = members @ vectors[: len(known)]
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return np.mean((vectors[len(known) :] @ means.T).argmax(axis=1) == data.y[rows])


def with_few_labels():
    data = dense_block_model()
    return replace(data, train=data.train & (data.train.cumsum() <= 50_000))


def job(task, max_epochs):
    def contender(name, entry, *args, **kwargs):
        entry = f"benchmarks.neural.sage_{entry.format(task)}"
        return Contender(name, entry, *args, **kwargs)

    return Job(
        settings={"hidden_units": 128, "fanout": (25, 10), "batch_size": 512},
        contenders=[
            contender("skgraph", "skgraph:{}", "skgraph"),
            contender("PyG by hand, bfloat16", "pyg:{}_by_hand", python=PYG_LIB),
            contender("DGL, bfloat16", "dgl:{}_bfloat16", python=DGL),
            contender("DGL, stock", "dgl:{}_stock", python=DGL),
            contender("PyG, layers trimmed", "pyg:{}_stock", "tutorial", PYG_LIB),
        ],
        max_epochs=max_epochs,
        n_seeds=1,
    )


CASES = [
    ToScore(
        name="sage-supervised",
        title="SAGE 2 x 128, fan-out 25 and 10, 50,000 labels among 170,000 nodes",
        load=with_few_labels,
        job=job("supervised", max_epochs=5),
        speedup=3,
        shows_default=False,
    ),
    ToScore(
        name="sage-unsupervised",
        title="SAGE 2 x 128 with the walk loss, fan-out 25 and 10, 20,000 nodes",
        load=partial(dense_block_model, 20_000),
        job=job("unsupervised", max_epochs=5),
        speedup=3,
        shows_default=False,
    ),
]
