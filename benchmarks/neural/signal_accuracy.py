"""`ChebNetSignalClassifier` on MNIST, as signals on the grid of 8 neighbours."""

from dataclasses import dataclass
from time import process_time

import numpy as np
import scipy.sparse as sp

from benchmarks.data import _path, load_edges
from benchmarks.harness.tables import Verdict

TARGET = 99.0
SETTINGS = {"order": 12, "max_epochs": 15, "weight_decay": 1e-4, "random_state": 0}


@dataclass(frozen=True)
class SignalData:
    adjacency: sp.csr_array
    signals: np.ndarray
    y: np.ndarray
    train: np.ndarray  # positions
    val: np.ndarray
    test: np.ndarray


def load_mnist():
    """Return MNIST, with 5,000 of its 60,000 training images kept for validation."""
    grid = load_edges("mnist")
    with np.load(_path("mnist")) as file:
        train, val, test = (np.flatnonzero(file[k]) for k in ("train", "val", "test"))
        parts = np.concatenate([train, val[5000:]]), val[:5000], test
        return SignalData(grid.adjacency, file["signals"], grid.y, *parts)


@dataclass(frozen=True)
class Mnist:
    name = "accuracy-signals"
    title = "ChebNetSignalClassifier on MNIST: validation by epoch, then test accuracy"

    def report(self, options):
        from skorch.callbacks import PrintLog

        from skgraph import ChebNetSignalClassifier

        data = load_mnist()
        X, y = data.signals, data.y
        model = ChebNetSignalClassifier(
            graph=data.adjacency,
            early_stopping=False,
            callbacks=[("log", PrintLog(sink=_show))],
            device=options.device,
            **SETTINGS,
        )
        start = process_time()
        model.fit(X[data.train], y[data.train], X_val=X[data.val], y_val=y[data.val])
        seconds = process_time() - start
        score = round(100 * model.score(X[data.test], y[data.test]), 6)
        row = {
            "validation": f"{100 * model.history_[-1, 'valid_acc']:.2f}",
            "test": f"{score:.2f}",
            "target": Verdict(TARGET, score >= TARGET),
            "processor time": f"{seconds:.0f} s",
        }
        return [row]


def _show(line):
    print(line, flush=True)


CASES = [Mnist()]
