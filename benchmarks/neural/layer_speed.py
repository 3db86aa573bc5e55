"""Time to a validation accuracy with each built-in layer, preparation included."""

from functools import partial

from benchmarks.data import dense_block_model, load
from benchmarks.harness.measure import Contender
from benchmarks.harness.to_score import EachToScore, Job
from benchmarks.neural import node_speed as nodes

PYG = [
    Contender(nodes.RESTRUCTURED.name, "benchmarks.neural.layer_pyg:restructured"),
    Contender(nodes.TUNED.name, "benchmarks.neural.layer_pyg:stock"),
]
IN_DGL = "gcn", "gat", "sage", "gin", "appnp", "gcnii", "agnn"
# How each network differs from 2 layers of 64 units.
NETWORKS = {
    "gat": {},
    "sage": {},
    "sgc": {"n_layers": 1, "lr": 0.2},
    "appnp": {"order": 10},
    "gcnii": {"n_layers": 8},
    "gin": {},
    "graphconv": {},
    "arma": {},
    "agnn": {},
    "linear": {},
}


def jobs(networks, **shared):
    return {
        conv: Job(
            settings={"conv": conv, **own},
            contenders=[nodes.SKGRAPH, *PYG]
            + [nodes.DGL_RESTRUCTURED] * (conv in IN_DGL),
            **shared,
        )
        for conv, own in networks.items()
    }


# The defaults of PyG's examples; with raw counts, these epochs are ample.
CITATION = {"peer_settings": {"weight_decay": 5e-4}, "max_epochs": 40}
CASES = [
    EachToScore(name=name, title=title, load=data, column="layer", jobs=own, speedup=2)
    for name, title, data, own in [
        (
            "layers-cora",
            "Each layer, Cora",
            partial(load, "cora"),
            jobs(NETWORKS, **CITATION),
        ),
        (
            "gat-pubmed",
            "GAT 8 x 8, Pubmed",
            partial(load, "pubmed"),
            jobs({"gat": {}}, **CITATION),
        ),
        (
            "layers-dense",
            "Each layer, 10,000 nodes with 128 dense features",
            partial(dense_block_model, 10_000),
            jobs({"gcn": {}, "chebyshev": {}} | NETWORKS, max_epochs=40, n_seeds=1),
        ),
    ]
]
