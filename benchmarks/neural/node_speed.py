"""Time of node classification, ``fit`` plus ``predict``, graph preparation included."""

from functools import partial

from benchmarks.data import dense_block_model, load
from benchmarks.harness.measure import Contender, Race

SKGRAPH = Contender("skgraph", "benchmarks.neural.node_skgraph:like_peers", "skgraph")
TUNED = Contender("PyG, tuned", "benchmarks.neural.node_pyg:tuned")
COMPILED = Contender("PyG, compiled", "benchmarks.neural.node_pyg:compiled")
RESTRUCTURED = Contender(
    "PyG, restructured by hand", "benchmarks.neural.node_pyg:restructured"
)
TUTORIAL = Contender("PyG, tutorial", "benchmarks.neural.node_pyg:tutorial", "tutorial")

PAPER = {"hidden_units": 16, "weight_decay": (5e-4, 0), "max_epochs": 200}
WARM_UP = {"max_epochs": 2}


def citation_race(conv, name, speedup):
    model = {"gcn": "GCN", "cheb": "ChebNet of order 2,"}[conv]
    tuned = [TUNED, COMPILED] if conv == "cheb" else [TUNED]
    return Race(
        name=f"{conv}-{name}",
        title=f"{model} 2 x 16, 200 epochs, {name.title()}",
        load=partial(load, name, unit_rows=True),
        contenders=[SKGRAPH, *tuned, RESTRUCTURED, TUTORIAL],
        settings={"conv": conv, **PAPER},
        warm_up=WARM_UP,
        speedup=speedup,
    )


CASES = [
    citation_race("gcn", "cora", speedup=5),
    citation_race("gcn", "pubmed", speedup=10),
    citation_race("cheb", "cora", speedup=20),
    citation_race("cheb", "pubmed", speedup=20),
    Race(
        name="gcn-dense",
        title="GCN 3 x 256, 10 epochs, 170,000 nodes with 128 dense features",
        load=dense_block_model,
        contenders=[SKGRAPH, TUNED, RESTRUCTURED, TUTORIAL],
        settings={
            "conv": "gcn",
            "n_layers": 3,
            "hidden_units": 256,
            "weight_decay": 0.0,
            "max_epochs": 10,
        },
        warm_up={"max_epochs": 1},
        speedup=4,
        memory=0.5,
    ),
    Race(
        name="search-cora",
        title="ChebNet grid search, 9 candidates x 5 folds and a refit, Cora",
        load=partial(load, "cora"),
        contenders=[
            Contender("skgraph", "benchmarks.neural.node_skgraph:search", "skgraph"),
            Contender(TUNED.name, "benchmarks.neural.node_pyg:tuned_search"),
            Contender(COMPILED.name, "benchmarks.neural.node_pyg:compiled_search"),
            Contender(
                RESTRUCTURED.name, "benchmarks.neural.node_pyg:restructured_search"
            ),
        ],
        settings={"grid": {"order": [1, 2, 3], "n_layers": [1, 2, 3]}, "cv": 5},
        warm_up={**WARM_UP, "cv": 2},
        speedup=20,
    ),
]
