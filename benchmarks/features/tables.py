"""Six tasks on graphs whose nodes have a raw table of features.

``TASKS[name](split)`` returns a `Task`. A split is the official one of that number if
there is one, and otherwise random, with the number as its seed.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.data import _adjacency, _path
from benchmarks.harness.measure import Skip

_COUNTY = [
    "income",
    "migration",
    "birth",
    "death",
    "education",
    "unemployment",
    "election",
]


class Task(NamedTuple):
    graph: Any  # its ids are 0..n-1
    y: np.ndarray  # for all nodes; NaN where it is unknown
    train: np.ndarray  # flat arrays of ids, all labelled
    val: np.ndarray
    test: np.ndarray
    scoring: str


def tolokers(split):
    table = _table("tolokers").drop(columns="id")
    y = table.pop("banned")
    return _task("tolokers", table, y, split, "average_precision")


def county(target, split):
    table = _table("county")[[f"{name}_2012" for name in _COUNTY]]
    y = table.pop(f"{target}_2012")
    return _task("county", table, y, split, "r2")


def house(split):
    """The six numeric columns; nearness to the ocean would stand in for coordinates."""
    table = _table("house").drop(columns=["longitude", "latitude", "ocean_proximity"])
    y = table.pop("median_house_value")
    return _task("house", table, y, split, "r2")


def twitch_de(split):
    table = _table("twitch_de")
    features, y = table[["days", "mature", "partner"]], np.log1p(table["views"])
    return _task("twitch_de", features, y, split, "r2")


def reddit_fraud(split):
    with np.load(_file("reddit_fraud")) as file:
        features, y = file["X"], file["y"]
    return _task("reddit_fraud", features, y, split, "average_precision", 0.4)


TASKS = {
    "tolokers": tolokers,
    "county_election": partial(county, "election"),
    "county_unemployment": partial(county, "unemployment"),
    "house": house,
    "twitch_de": twitch_de,
    "reddit_fraud": reddit_fraud,
}


def _file(name):
    if not (path := _path(name)):
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    return path


def _table(name):
    return pd.read_csv(_file(name).with_suffix(".nodes.csv.gz"))


def _task(name, features, y, split, scoring, train_share=0.6):
    from skgraph import Graph

    y, parts = np.asarray(y), ("train", "val", "test")
    with np.load(_file(name)) as file:
        graph = Graph(_adjacency(file), features=features)
        official = [np.atleast_2d(file[part]) for part in parts if part in file]
    if official and split < len(official[0]):
        ids = [np.flatnonzero(masks[split]) for masks in official]
    else:
        order = np.random.default_rng(split).permutation(len(y))
        cuts = int(train_share * len(y)), int((train_share + 0.2) * len(y))
        ids = map(np.sort, np.split(order, cuts))
    return Task(graph, y, *(part[~np.isnan(y[part])] for part in ids), scoring)
