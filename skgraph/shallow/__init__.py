"""Embeddings that are a table of vectors, from walks or from a factorisation."""

from skgraph.shallow._factorization import FactorizationEmbedding
from skgraph.shallow._node2vec import Node2Vec

__all__ = ["FactorizationEmbedding", "Node2Vec"]
