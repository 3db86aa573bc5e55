"""Graphs to try estimators on: bundled, generated and downloaded."""

from skgraph.datasets._block_model import make_block_model
from skgraph.datasets._geometric import make_grid, make_sensor_network
from skgraph.datasets._minnesota import fetch_minnesota
from skgraph.datasets._molene import fetch_molene
from skgraph.datasets._offline import load_digits_graph, load_karate_club
from skgraph.datasets._payments import make_payments
from skgraph.datasets._planetoid import fetch_citeseer, fetch_cora, fetch_pubmed
from skgraph.datasets._signals import make_sparse_signals
from skgraph.datasets._tu import fetch_tu

__all__ = [
    "fetch_citeseer",
    "fetch_cora",
    "fetch_minnesota",
    "fetch_molene",
    "fetch_pubmed",
    "fetch_tu",
    "load_digits_graph",
    "load_karate_club",
    "make_block_model",
    "make_grid",
    "make_payments",
    "make_sensor_network",
    "make_sparse_signals",
]
