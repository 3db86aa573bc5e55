"""Data for the benchmarks, as plain arrays that either side can take."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from benchmarks.harness.measure import Skip


@dataclass(frozen=True)
class NodeData:
    adjacency: sp.csr_array  # symmetric, unweighted
    features: sp.csr_array | np.ndarray
    y: np.ndarray
    train: np.ndarray  # boolean masks
    val: np.ndarray
    test: np.ndarray

    def first(self, n_nodes):
        """Return the subgraph of the first nodes."""
        if n_nodes == len(self.y):
            return self
        adjacency, *others = (part[:n_nodes] for part in vars(self).values())
        return NodeData(adjacency[:, :n_nodes], *others)


@dataclass(frozen=True)
class EdgeData:
    adjacency: sp.csr_array  # symmetric, unweighted
    y: np.ndarray | None  # a class per node, or a 0/1 column per label


def load(name, *, unit_rows=False, split=0):
    """Load a data set; ``unit_rows`` scales each row of features to sum 1."""
    data = _from_npz(path, split) if (path := _path(name)) else _fetch(name)
    return replace(data, features=normalize(data.features, "l1")) if unit_rows else data


def load_edges(name):
    """Load the graph of a data set and its labels, if any, without features."""
    if not (path := _path(name)):
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    with np.load(path) as file:
        return EdgeData(_adjacency(file), file.get("y"))


def dense_block_model(n_nodes=170_000):
    """A graph with the size, density and share of labels of ogbn-arxiv."""
    from skgraph.datasets import make_block_model

    bunch = make_block_model(
        n_nodes,
        n_classes=40,
        n_features=128,
        mean_degree=14,
        train_fraction=0.54,
        random_state=0,
    )
    return _from_bunch(bunch)


def _path(name):
    folder = os.environ.get("SKGRAPH_TEST_DATA")
    return path if folder and (path := Path(folder, f"{name}.npz")).exists() else None


def _fetch(name):
    from skgraph import datasets

    remedy = f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz."
    fetch = getattr(datasets, f"fetch_{name}", None)
    if fetch is None:
        raise Skip(f"{name} has no fetcher; {remedy}")
    try:
        return _from_bunch(fetch())
    except OSError as error:
        raise Skip(f"{name} could not be downloaded; {remedy}") from error


def _from_bunch(bunch):
    masks = bunch.train_mask, bunch.val_mask, bunch.test_mask
    # A graph's arrays are read-only, which torch objects to.
    adjacency, features = bunch.graph.adjacency.copy(), bunch.graph.features.copy()
    return NodeData(adjacency, features, bunch.target, *masks)


def _from_npz(path, split):
    with np.load(path) as file:
        features = file.get("X")
        if features is None:
            parts = file["X_data"], file["X_indices"], file["X_indptr"]
            features = sp.csr_array(parts, shape=tuple(file["X_shape"]))
        masks = [file.get(name) for name in ("train", "val", "test")]
        masks = [mask[split] if np.ndim(mask) == 2 else mask for mask in masks]
        return NodeData(_adjacency(file), features, file["y"], *masks)


def _adjacency(file):
    edges, shape = file["edges"], (int(file["n_nodes"]),) * 2
    entries = sp.csr_array((np.ones(len(edges), np.float32), tuple(edges.T)), shape)
    return entries.maximum(entries.T)
