"""Time to a validation accuracy in node classification, graph preparation included."""

from dataclasses import replace
from functools import partial

from benchmarks.data import dense_block_model, load
from benchmarks.harness.measure import DGL, Contender, isolated, timed
from benchmarks.harness.tables import Verdict
from benchmarks.harness.to_score import Job, ToScore


def _contender(name, entry, *args, **kwargs):
    return Contender(name, f"benchmarks.neural.node_{entry}", *args, **kwargs)


SKGRAPH = _contender("skgraph", "skgraph:validation", "skgraph")
TUNED = _contender("PyG, tuned", "pyg:tuned")
COMPILED = _contender("PyG, compiled", "pyg:compiled")
RESTRUCTURED = _contender("PyG by hand", "pyg:restructured")
TUTORIAL = _contender("PyG, tutorial", "pyg:tutorial", "tutorial")
DGL_STOCK = _contender("DGL, stock", "dgl:stock", python=DGL)
DGL_RESTRUCTURED = _contender("DGL by hand", "dgl:restructured", python=DGL)
# Papers scale each row of features to sum 1, but raw counts train faster.
SCALINGS = {"unit_rows": True}, {"unit_rows": False}
SEARCH = {"grid": {"order": [1, 2, 3], "n_layers": [1, 2, 3]}, "cv": 5}


def citation(conv, name):
    others = [DGL_RESTRUCTURED, TUNED, replace(DGL_STOCK, role="tutorial")]
    if conv != "gcn":
        others = [replace(peer, role="tutorial") for peer in (TUNED, COMPILED)]
    model = "GCN" if conv == "gcn" else "ChebNet of order 2,"
    return ToScore(
        name=f"{conv[:4]}-{name}",
        title=f"{model} 2 x 16, {name.title()}",
        load=partial(load, name),
        job=Job(
            settings={"conv": conv, "hidden_units": 16},
            peer_settings={"weight_decay": (5e-4, 0)},
            contenders=[SKGRAPH, RESTRUCTURED, *others, TUTORIAL],
            max_epochs=200 if conv == "gcn" else 100,
            n_seeds=5 if (conv, name) == ("gcn", "cora") else 3,
            recipes=SCALINGS,
        ),
        speedup=4 if conv == "gcn" else 2,
    )


class DefaultSearch:
    name = "search-defaults"
    title = "ChebNet grid search with the default epochs, Cora: time and test accuracy"

    def report(self, options):
        seconds, score = isolated(self.run, load("cora"), options.device)
        verdict = Verdict(0.81, score >= 0.81, f"{score:.3f}")
        return [{"time": f"{seconds:.1f} s", "the winner's test accuracy": verdict}]

    def run(self, data, device):
        contender = _contender("skgraph", "skgraph:search", "skgraph")
        settings = SEARCH | {"on": "test", "device": device, "random_state": 0}
        timed(contender, data, settings | {"max_epochs": 1, "cv": 2})
        return timed(contender, data, settings)


CASES = [
    *(citation(c, name) for c in ("gcn", "chebyshev") for name in ("cora", "pubmed")),
    ToScore(
        name="gcn-dense",
        title="GCN 3 x 256, 60,000 nodes with 128 dense features",
        load=partial(dense_block_model, 60_000),
        job=Job(
            settings={"conv": "gcn", "n_layers": 3, "hidden_units": 256},
            contenders=[
                SKGRAPH,
                _contender(
                    "DGL by hand, bfloat16", "dgl:restructured_bfloat16", python=DGL
                ),
                DGL_STOCK,
                _contender("PyG by hand, bfloat16", "pyg:restructured_bfloat16"),
                TUNED,
                TUTORIAL,
            ],
            max_epochs=30,
            margin=0.005,
            n_seeds=1,
        ),
        speedup=4,
        shows_default=False,
        shows_memory=True,
    ),
    ToScore(
        name="search-cora",
        title="ChebNet grid search, 9 candidates x 5 folds and a refit, Cora",
        load=partial(load, "cora"),
        job=Job(
            settings=SEARCH,
            contenders=[
                _contender("skgraph", "skgraph:search", "skgraph"),
                _contender(RESTRUCTURED.name, "pyg:restructured_search"),
                _contender(COMPILED.name, "pyg:compiled_search", "tutorial"),
            ],
            max_epochs=20,
            n_seeds=1,
            has_schedule=True,
        ),
        speedup=2,
        shows_default=False,
    ),
    DefaultSearch(),
]
