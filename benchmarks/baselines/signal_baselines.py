"""Each default estimator of signals beside its trivial baselines, also on awkward data.

Scores are in points: 100 x R², or the percentage of correct classes. With a few rows
one draw is mostly luck, so those scores are means over draws of rows, masks and noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from benchmarks.data import _path
from benchmarks.harness.measure import Skip
from benchmarks.harness.tables import Verdict
from benchmarks.neural.signal_accuracy import load_mnist

MARGIN = 2
SETS = [
    "molene_temperature",
    "molene_temperature_gaps",
    "molene_wind",
    "los_loop",
    "pm25_california",
]
N_SIGNALS = 200
N_DRAWS = {"1 row": 10, "3 rows": 10, "20 rows": 3}


@dataclass(frozen=True)
class Task:
    edges: sp.coo_array  # each edge once
    truth: np.ndarray
    X: np.ndarray
    y: np.ndarray | None = None
    loops: float = 0.0

    @property
    def adjacency(self):
        loops = self.loops * sp.eye_array(self.edges.shape[0])
        return sp.csr_array(self.edges + self.edges.T + loops)

    def weighted(self, weights):
        edges = sp.coo_array((weights, self.edges.coords), self.edges.shape)
        return replace(self, edges=edges)


def load(name, rng):
    if not (path := _path(name)):
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    with np.load(path) as file:
        shape = (int(file["n_nodes"]),) * 2
        edges = sp.coo_array((file["weights"], tuple(file["edges"].T)), shape, float)
        if "signals" in file:
            return edges, rng.permutation(file["signals"].astype(float))[:N_SIGNALS]
        places = (file["coords"] - file["coords"].mean(axis=0)) / file["coords"].std()
    slopes = places @ rng.normal(size=(places.shape[1], 8))
    return edges, (np.sin(slopes) + (slopes > 0.5)).T  # waves with a step


def with_gaps(name, rng):
    edges, truth = load(name, rng)
    return Task(edges, truth, np.where(rng.random(truth.shape) < 0.2, np.nan, truth))


def with_noise(name, rng, share=0.3):
    edges, truth = load(name, rng)
    truth = truth[~np.isnan(truth).any(axis=1)]
    noise = share * truth.std() * rng.normal(size=truth.shape)
    return Task(edges, truth, truth + noise)


def digits(name, rng):
    """Pool MNIST to 14 x 14 pixels; the first third of the rows is for training."""
    from skgraph.datasets import make_grid

    data = load_mnist()
    rows = rng.choice(data.train, 1500, replace=False)
    X = data.signals[rows].reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(-1, 196)
    edges = sp.triu(make_grid(14, n_neighbors=8).graph.adjacency, format="coo")
    return Task(edges, X, X, data.y[rows])


def outlier(task, rng):
    X = task.X.copy()
    X.flat[rng.choice(np.flatnonzero(~np.isnan(X[: len(X) // 3])))] = -9999
    return replace(task, X=X)


def first_rows(count, task, rng):
    y = None if task.y is None else task.y[:count]
    return replace(task, truth=task.truth[:count], X=task.X[:count], y=y)


def one_heavy_edge(task, rng):
    weights = task.edges.data.copy()
    weights[rng.integers(len(weights))] = 1000 * weights.max()
    return task.weighted(weights)


def other_units(task, rng):
    task = replace(task, truth=1e3 * task.truth + 1e5, X=1e3 * task.X + 1e5)
    return task.weighted(1e-6 * task.edges.data)


VARIANTS = {
    "as it is": lambda task, rng: task,
    "one -9999": outlier,
    "20 rows": partial(first_rows, 20),
    "3 rows": partial(first_rows, 3),
    "1 row": partial(first_rows, 1),
    "150 rows": partial(first_rows, 150),
    "one heavy edge": one_heavy_edge,
    "even weights": lambda task, rng: task.weighted(np.ones(task.edges.nnz)),
    "log-normal weights": lambda t, rng: t.weighted(rng.lognormal(0, 2, t.edges.nnz)),
    "other units": other_units,
    "heavy loops": lambda task, rng: replace(task, loops=100 * task.edges.data.max()),
}


def r2(guesses, truth):
    return 100 * (1 - np.mean((guesses - truth) ** 2) / truth.var())


def fill_gaps(task):
    from skgraph import GraphDictionaryLearner, GraphImputer

    X, graph, known = task.X, task.adjacency, np.ma.masked_invalid(task.X)
    means = np.broadcast_to(known.mean(axis=0).filled(known.mean()), X.shape)
    links = (task.edges + task.edges.T != 0).astype(float)
    counts = ~np.isnan(X) @ links
    nearby = np.where(counts, np.nan_to_num(X) @ links / counts.clip(1), means)
    hidden = np.isnan(X) & ~np.isnan(task.truth)

    def scores(filled):
        return {name: r2(f[hidden], task.truth[hidden]) for name, f in filled.items()}

    ours = {
        "GraphImputer": GraphImputer(graph=graph).fit_transform(X),
        "sparse": GraphImputer(graph=graph, method="sparse").fit_transform(X),
        "dictionary": GraphDictionaryLearner(graph=graph).fit(X).impute(X),
    }
    return scores({"column means": means, "neighbours": nearby}), scores(ours)


def denoise(task):
    from skgraph import GraphWaveletTransform

    denoised = GraphWaveletTransform(graph=task.adjacency).fit(task.X).denoise(task.X)
    return {"input": r2(task.X, task.truth)}, {"denoise": r2(denoised, task.truth)}


def classify(task):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from skgraph import ChebNetSignalClassifier

    def score(model):
        cut = len(task.X) // 3
        model.fit(task.X[:cut], task.y[:cut])
        return 100 * model.score(task.X[cut:], task.y[cut:])

    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    ours = ChebNetSignalClassifier(graph=task.adjacency, random_state=0)
    return {"linear, no graph": score(linear)}, {"ChebNet": score(ours)}


def averaged(scores):
    return {key: np.mean([draw[key] for draw in scores]) for key in scores[0]}


@dataclass(frozen=True)
class Comparison:
    make: Callable
    compare: Callable
    sets: list[str]
    variants: list[str]
    note: str = ""

    def run(self, name, variant, seed):
        rng = np.random.default_rng(seed)
        return self.compare(VARIANTS[variant](self.make(name, rng), rng))

    def rows(self):
        for name in self.sets:
            for variant in self.variants:
                draws = range(N_DRAWS.get(variant, 1))
                results = [self.run(name, variant, 100 + draw) for draw in draws]
                baselines, ours = map(averaged, zip(*results, strict=True))
                is_met = min(ours.values()) >= max(baselines.values()) - MARGIN
                scores = {key: f"{x:.1f}" for key, x in (baselines | ours).items()}
                label = {"data": f"{name}{self.note}, {variant}"}
                yield label | scores | {"target": Verdict(f"-{MARGIN}", is_met)}


USUAL = ["as it is", "log-normal weights", "even weights", "other units", "heavy loops"]
FEW = ["20 rows", "3 rows"]
SIZES = ["as it is", "3 rows", "1 row"]
WHOLE = SETS[:4]  # pm25_california has no row without missing values
CAPTIONS = "Imputation", "Denoising", "Classification"
TABLES = [
    [Comparison(with_gaps, fill_gaps, SETS, [*USUAL, "one -9999", *FEW])],
    [
        Comparison(
            with_noise, denoise, WHOLE, [*USUAL, "one heavy edge", *FEW, "1 row"]
        ),
        Comparison(with_noise, denoise, ["minnesota", "bunny"], [*USUAL[:2], "1 row"]),
        *(
            Comparison(partial(with_noise, share=share), denoise, WHOLE, SIZES, note)
            for share, note in [(0.03, ", weak noise"), (1, ", strong noise")]
        ),
    ],
    [Comparison(digits, classify, ["mnist"], [*USUAL, "one -9999", "150 rows"])],
]


@dataclass(frozen=True)
class Baselines:
    name = "signal-baselines"
    title = "Estimators of signals at their defaults, beside trivial baselines"

    def report(self, options):
        return {
            caption: [row for part in parts for row in part.rows()]
            for caption, parts in zip(CAPTIONS, TABLES, strict=True)
        }


CASES = [Baselines()]
