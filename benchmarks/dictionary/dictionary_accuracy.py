"""Learned dictionaries beside fixed wavelets and unstructured dictionaries."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist, squareform

from benchmarks.dictionary.dictionary_runs import relative_error, sklearn_learner
from benchmarks.harness.measure import Skip

BANKS = ["spline", "mexican_hat", "meyer", "itersine", "spectrum_adapted"]


@dataclass(frozen=True)
class Recovery:
    """100 random points, linked within ``radius`` by Gaussian weights."""

    radius: float
    n_draws = 5

    @property
    def name(self):
        return f"dictionary-recovery-{self.radius}"

    @property
    def title(self):
        return f"Recovering 4 kernels, radius {self.radius}, {self.n_draws} draws"

    def report(self, options):
        return self.summary([self.draw(100 + seed) for seed in range(self.n_draws)])

    def summary(self, draws):
        columns = {name: [draw[name] for draw in draws] for name in draws[0]}
        return [
            {"figure": name, "mean": f"{np.mean(v):.2g}", "worst": f"{max(v):.2g}"}
            for name, v in columns.items()
        ]

    def draw(self, seed):
        from skgraph import GraphDictionaryLearner, GraphFourierTransform
        from skgraph.datasets import make_sparse_signals

        lengths = squareform(pdist(np.random.default_rng(seed).random((100, 2))))
        graph = np.exp(-(lengths**2) / 1.62) * (lengths > 0) * (lengths <= self.radius)
        data = make_sparse_signals(3000, graph=graph, random_state=seed)
        train, test, validation = np.split(data.signals, [600, 2600])

        def fit(kernel):
            options = {"graph": graph, "kernel": kernel, "n_nonzero_coefs": 4}
            return GraphDictionaryLearner(**options).fit(train)

        def best(models):
            return min(models, key=lambda model: relative_error(model, validation))

        options = {"max_iter": 25, "fit_algorithm": "cd"}
        models = {
            "true kernels": fit(data.kernels),
            "polynomial": fit("polynomial"),
            "non-parametric": fit("nonparametric"),
            "Gaussian": fit("gaussian"),
            "wavelets, best bank": best(map(fit, BANKS)),
            "DictionaryLearning, best alpha": best(
                sklearn_learner(train, 400, 4, alpha=alpha, **options)
                for alpha in (0.1, 0.3, 1)
            ),
        }
        row = {f"error: {k}": relative_error(v, test) for k, v in models.items()}
        fourier = GraphFourierTransform(graph=graph, laplacian="normalized").fit(train)
        found, true = (
            models[name].response(fourier.frequencies_)
            for name in ("polynomial", "true kernels")
        )
        shapes = [g / np.linalg.norm(g, axis=1, keepdims=True) for g in (found, true)]
        gaps = np.linalg.norm(shapes[0][:, None] - shapes[1], axis=2)
        pairs = linear_sum_assignment(gaps)
        row["kernel shapes: largest distance"] = gaps[pairs].max()
        row["kernel gains: RMS error"] = np.mean((found - true[pairs[1]]) ** 2) ** 0.5
        gains = models["polynomial"].response(np.linspace(0, 2, 100_001))
        excess = -gains.min(), gains.max() - 1, abs(gains.sum(0) - 1).max() - 0.01
        return row | {"constraints: largest violation": max(0, *excess)}


@dataclass(frozen=True)
class Molene:
    quantity: str
    n_draws = 3

    @property
    def name(self):
        return f"dictionary-molene-{self.quantity}"

    @property
    def title(self):
        return f"Molene {self.quantity}: error in the gaps, relative to stations' means"

    def report(self, options):
        return [self.row(share) for share in (0.2, 0.5, 0.8)]

    def row(self, share):
        draws = [self._draw(share, seed) for seed in range(self.n_draws)]
        means = {key: f"{np.mean([d[key] for d in draws]):.3f}" for key in draws[0]}
        return {"hidden": f"{share:.0%}"} | means

    def _draw(self, share, seed):
        from skgraph import GraphDictionaryLearner

        graph, X = self._load()
        hidden = np.random.default_rng(seed).random(X.shape) < share
        given = np.where(hidden, np.nan, X)

        def fit(kernel, **options):
            model = GraphDictionaryLearner(
                graph=graph, kernel=kernel, fill="code", **options
            )
            return model.fit(given)

        wavelets = (
            fit(bank, algorithm="lasso", alpha=alpha, laplacian=kind, max_iter=5)
            for bank in BANKS
            for alpha in (0.05, 0.2)
            for kind in ("normalized", "combinatorial")
        )
        models = {
            "Gaussian": fit("gaussian"),
            "spline wavelets": fit("spline", algorithm="lasso"),
            "wavelets, best of 20": max(wavelets, key=lambda m: m.score(given)),
            "polynomial": fit("polynomial"),
            "non-parametric": fit("nonparametric"),
        }
        unit = np.sum((np.nanmean(given, axis=0) - X)[hidden] ** 2)
        return {k: np.sum((m.impute(given) - X) ** 2) / unit for k, m in models.items()}

    def _load(self):
        name = f"molene_{self.quantity}.npz"
        path = Path(os.environ.get("SKGRAPH_TEST_DATA", ""), name)
        if not path.exists():
            raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.")
        with np.load(path) as file:
            shape = (int(file["n_nodes"]),) * 2
            edges = sparse.csr_array((file["weights"], tuple(file["edges"].T)), shape)
            return edges, file["signals"].astype(np.float64)
