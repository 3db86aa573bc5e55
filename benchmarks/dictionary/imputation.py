"""Accuracy and speed of GraphImputer, beside other ways to impute missing values."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from benchmarks.dictionary import imputation_peers as peers
from benchmarks.harness.measure import Contender, Race, Skip

# No setting of the imputer was chosen on these masks.
SEEDS = range(100, 105)


@dataclass(frozen=True)
class Task:
    adjacency: sp.csr_array
    truth: np.ndarray
    X: np.ndarray

    @cached_property
    def means(self):
        known = np.ma.masked_invalid(self.X)
        return known.mean(axis=0).filled(known.mean())

    def error(self, filled):
        """Return the squared error on hidden readings, over that of the means."""
        hidden = np.isnan(self.X) & ~np.isnan(self.truth)
        errors = [(guess - self.truth)[hidden] for guess in (filled, self.means)]
        return errors[0] @ errors[0] / (errors[1] @ errors[1])


def hide(name, n_signals, seed, *, ordered=False, outage=1, stations=False):
    """Hide half the readings, in runs of ``outage`` rows; or a fifth of the nodes."""
    path = Path(os.environ.get("SKGRAPH_TEST_DATA", ""), f"{name}.npz")
    if not path.exists():
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    with np.load(path) as file:
        signals, shape = file["signals"].astype(float), (int(file["n_nodes"]),) * 2
        edges = sp.csr_array((file["weights"], tuple(file["edges"].T)), shape, float)
    rng = np.random.default_rng(seed)
    truth = (signals if ordered else signals[rng.permutation(len(signals))])[:n_signals]
    draws = rng.random(truth.shape)
    hidden = draws[0] < 0.2 if stations else draws[np.arange(n_signals) // outage] < 0.5
    return Task(edges + edges.T, truth, np.where(hidden, np.nan, truth))


def generated(n_nodes, n_signals):
    """Smooth fields, three patterns that ignore the graph, and noise; half hidden."""
    from skgraph import GraphFilter
    from skgraph.datasets import make_sensor_network
    from skgraph.kernels import Heat

    graph, rng = (
        make_sensor_network(n_nodes, random_state=1).graph,
        np.random.default_rng(1),
    )
    shape = n_signals, n_nodes
    truth = GraphFilter(graph=graph, kernel=Heat(3)).fit_transform(
        rng.normal(size=shape)
    )
    patterns = rng.normal(size=(n_signals, 3)) @ rng.normal(size=(3, n_nodes))
    truth = 280 + truth / truth.std() + 0.3 * patterns + 0.2 * rng.normal(size=shape)
    return Task(
        graph.adjacency, truth, np.where(rng.random(shape) < 0.5, np.nan, truth)
    )


@dataclass(frozen=True)
class Accuracy:
    name: str
    title: str
    tasks: dict[str, Callable[[int], Task]]
    methods: dict[str, Callable[[Task], float]]
    compared: tuple[str, ...] = ()  # the first method against the best of the others

    def report(self, options):
        return [self.row(label) for label in self.tasks]

    def row(self, label):
        tasks = [self.tasks[label](seed) for seed in SEEDS]
        errors = {
            name: np.mean([method(task) for task in tasks])
            for name, method in self.methods.items()
        }
        row = {"data, signals": label} | {k: f"{v:.4f}" for k, v in errors.items()}
        if self.compared:
            ours, *others = (errors[name] for name in self.compared)
            row["error reduction"] = f"{1 - ours / min(others):.1%}"
        return row


def tasks(cases, suffix="", **options):
    return {
        f"{n}, {size}{suffix}": partial(hide, n, size, **options) for n, size in cases
    }


SHUFFLED = [
    ("molene_temperature", 744),
    ("molene_temperature", 30),
    ("molene_wind", 744),
    ("molene_wind", 30),
    ("los_loop", 60),
    ("pm25_california", 304),
]
WHOLE = [SHUFFLED[0], SHUFFLED[2], ("los_loop", 288), SHUFFLED[5]]
SPARSE = {"GraphImputer, sparse": peers.ours_sparse}
OURS = Contender("skgraph", f"{peers.__name__}:ours", "skgraph")
OURS_SPARSE = Contender("skgraph, sparse", f"{peers.__name__}:ours_sparse", "skgraph")
KNN = Contender("KNNImputer", f"{peers.__name__}:knn")
ITERATIVE = Contender("IterativeImputer", f"{peers.__name__}:iterative")
SMALL = [OURS_SPARSE, KNN, ITERATIVE]  # on large graphs, sparse is the default

CASES = [
    Accuracy(
        "imputation-accuracy",
        "Filling gaps: shuffled rows, half the readings hidden",
        tasks(SHUFFLED),
        {
            "Tikhonov": peers.tikhonov,
            "KNNImputer": peers.knn,
            "IterativeImputer": peers.iterative,
            "EM": peers.gaussian_em,
            "EM, best shrinkage": peers.best_gaussian_em,
            "GraphImputer": peers.ours,
            **SPARSE,
        },
        ("GraphImputer", "Tikhonov", "KNNImputer", "IterativeImputer", "EM"),
    ),
    Accuracy(
        "imputation-time",
        "Filling gaps: rows in order of time, half the readings hidden",
        tasks(WHOLE, ordered=True)
        | tasks(WHOLE, ", runs of 12", ordered=True, outage=12),
        {
            "linear in time": peers.linear_in_time,
            "GraphImputer": peers.ours,
            "time_ordered=True": partial(peers.ours, time_ordered=True),
        },
        ("time_ordered=True", "GraphImputer"),
    ),
    Accuracy(
        "imputation-stations",
        "Filling gaps: a fifth of the stations never report",
        tasks([SHUFFLED[0], SHUFFLED[2], *SHUFFLED[4:]], stations=True),
        {"Tikhonov": peers.tikhonov, "GraphImputer": peers.ours, **SPARSE},
    ),
    Accuracy(
        "imputation-tiny",
        "Filling gaps: three signals, half the readings hidden",
        tasks((name, 3) for name, _ in WHOLE),
        {"KNNImputer": peers.knn, "GraphImputer": peers.ours, **SPARSE},
    ),
    *(
        Race(
            name=f"imputation-{name}",
            title=f"Filling gaps: {name}",
            load=load,
            contenders=[OURS, *rivals],
            settings={},
            warm_up={},
            speedup=2,
            score="error",
        )
        for name, load, rivals in [
            ("molene", partial(hide, *SHUFFLED[0], 100), SMALL),
            ("pm25", partial(hide, *SHUFFLED[5], 100), SMALL),
            ("los_loop", partial(hide, "los_loop", 2016, 100), SMALL),
            ("10k", partial(generated, 10_000, 200), [KNN]),
            ("100k", partial(generated, 100_000, 200), [KNN]),
        ]
    ),
]
