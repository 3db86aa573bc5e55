"""Heterogeneous graphs and molecules, from the folder that SKGRAPH_TEST_DATA names."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.data import _path
from benchmarks.harness.measure import Skip


@dataclass(frozen=True)
class TypedData:
    """Plain tables, which either side of a comparison can take."""

    nodes: dict  # the features of the types that have any
    edges: dict  # (source type, relation, target type) -> positions, (n_edges, 2)
    node_type: str  # the one with labels; its ids are 0..n-1
    y: np.ndarray
    train: np.ndarray  # the ids of the nodes
    test: np.ndarray

    def graph(self):
        from skgraph import Graph

        return Graph.from_tables(self.nodes, self.edges)


def load_typed(name):
    """Load dblp_hgb, imdb_hgb with its raw table of movies, or aifb_rdf."""
    file = _arrays(name)
    ids = [np.flatnonzero(file[split]) for split in ("train", "test")]
    if name == "aifb_rdf":
        edges = {
            ("node", str(relation), "node"): file["edges"][file["edge_type"] == number]
            for number, relation in enumerate(file["relation_names"])
        }
        return TypedData({}, edges, "node", file["y"], *ids)
    ends = [key.split("_")[1:] for key in file if key.startswith("edges_")]
    edges = {(a, f"has_{b}", b): file[f"edges_{a}_{b}"] for a, b in ends}
    if name == "imdb_hgb":
        movies = pd.read_csv(_path(name).with_suffix(".movies.csv.gz"))
        return TypedData({"movie": movies}, edges, "movie", file["y_movie"], *ids)
    nodes = {kind: _matrix(file, f"X_{kind}") for kind in ("author", "paper")}
    return TypedData(nodes, edges, "author", file["y_author"], *ids)


def load_molecules(name):
    """Return the graphs of mol_esol or mol_bace, ``y``, and the three masks."""
    from skgraph import Graph

    file = _arrays(name)
    atoms = pd.DataFrame(file["node_codes"]).add_prefix("atom_").astype("category")
    codes = pd.DataFrame(file["edge_codes"]).add_prefix("bond_").astype("category")
    bonds = pd.DataFrame(file["edges"], columns=["source", "target"]).join(codes)
    whole = Graph.from_edges(bonds, features=atoms, edge_features=list(codes))
    graphs = np.empty(len(file["y"]), object)
    for number, own in atoms.groupby(file["graph_id"]).indices.items():
        graphs[number] = whole.subgraph(own)
    return graphs, file["y"], file["train"], file["val"], file["test"]


def _arrays(name):
    if not (path := _path(name)):
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    with np.load(path) as file:
        return dict(file)


def _matrix(file, key):
    parts = tuple(file[f"{key}_{part}"] for part in ("data", "indices", "indptr"))
    return sp.csr_array(parts, shape=tuple(file[f"{key}_shape"]))
