"""Default gradient boosting on `PairFeatures`, for three tasks on edges."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline

from benchmarks.harness.measure import Skip
from benchmarks.harness.tables import Verdict

ENDS = ["src", "dst"]


def edge_table(name):
    path = Path(os.environ.get("SKGRAPH_TEST_DATA", ""), f"{name}.edges.csv.gz")
    if not path.exists():
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {path.name}.")
    return pd.read_csv(path)


def collegemsg(seed, part="test"):
    """Tell each message from one with the same sender and time, to a random user."""
    from skgraph import Graph, PairFeatures

    log = edge_table("collegemsg")
    graph = Graph.from_edges(log[[*ENDS, "time"]], time="time", directed=True)
    others = np.random.default_rng(seed).choice(log["dst"].unique(), len(log))
    rows = pd.concat([log.assign(y=1), log.assign(dst=others, y=0)])
    trees = HistGradientBoostingClassifier(random_state=seed)
    model = make_pipeline(PairFeatures(graph=graph), trees)
    return _scores(model, rows, [*ENDS, "time"], part, "average_precision")


def bitcoin_otc(seed, part="test", **settings):
    """Tell whether a rating is negative, from the ratings before it."""
    from skgraph import Graph, PairFeatures

    log = edge_table("bitcoin_otc").sort_values("time", kind="stable")
    graph = Graph.from_edges(log, time="time", edge_features=["rating"], directed=True)
    last = 0.8 if part == "test" else 0.6
    place = np.arange(len(log)) / len(log)
    split = np.select([place < last, place < last + 0.2], ["train", part], "later")
    rows = log.assign(y=log["rating"] < 0, split=split)
    trees = HistGradientBoostingClassifier(random_state=seed)
    model = make_pipeline(PairFeatures(graph=graph, **settings), trees)
    return _scores(model, rows, [*ENDS, "time"], part, "roc_auc", "average_precision")


def anaheim_flow(seed, part="test", own=True):
    """Estimate a road's volume. Its ``own`` attributes come as further columns."""
    from skgraph import Graph, PairFeatures

    roads = edge_table("anaheim_flow")
    attributes = list(roads.columns.drop([*ENDS, "volume"]))
    graph = Graph.from_edges(roads, edge_features=attributes, directed=True)
    place = np.random.default_rng(seed).permutation(len(roads)) / len(roads)
    split = np.select([place < 0.6, place < 0.8], ["train", "val"], "test")
    rows = roads.assign(y=roads["volume"], split=split)
    steps = [("pairs", PairFeatures(graph=graph), ENDS)]
    columns = ColumnTransformer(steps, remainder="passthrough" if own else "drop")
    model = make_pipeline(columns, HistGradientBoostingRegressor(random_state=seed))
    return _scores(model, rows, [*ENDS, *attributes], part, "r2")


def _scores(model, rows, columns, part, *scorings):
    train, test = (rows[rows["split"] == name] for name in ("train", part))
    model.fit(train[columns], train["y"])
    return [100 * get_scorer(s)(model, test[columns], test["y"]) for s in scorings]


class Pairs:
    name = "pairs-accuracy"
    title = "Test score of default HistGradientBoosting on PairFeatures"

    def report(self, options):
        rows = []
        for task, run, n_seeds, targets in (
            ("collegemsg", collegemsg, 3, {"average precision": 97.5}),
            ("bitcoin_otc", bitcoin_otc, 3, {"ROC AUC": 94, "average precision": 0}),
            (
                "bitcoin_otc, label_delay=0",
                partial(bitcoin_otc, label_delay=0),
                3,
                {"ROC AUC": 94, "average precision": 0},
            ),
            ("anaheim_flow", anaheim_flow, 10, {"R²": 82}),
            (
                "anaheim_flow, ids alone",
                partial(anaheim_flow, own=False),
                10,
                {"R²": 0},
            ),
        ):
            scores = np.array([run(seed) for seed in range(n_seeds)])
            for (name, least), found in zip(targets.items(), scores.T, strict=True):
                figure = f"{found.mean():.1f} ± {found.std():.1f}"
                cell = (
                    Verdict(least, found.mean() >= least, figure) if least else figure
                )
                rows.append(
                    {
                        "task": task,
                        "score": name,
                        "seeds": str(n_seeds),
                        "skgraph": cell,
                    }
                )
        return rows


CASES = [Pairs()]
