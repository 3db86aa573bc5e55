"""Ways to embed a graph, each returning a row per node, and ways to score those."""

import os

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

import skgraph

WIDTH = 128


def node2vec(data, *, device, **settings):
    graph = skgraph.Graph(data.adjacency)
    model = skgraph.Node2Vec(graph=graph, random_state=0, **settings)
    return model.fit_transform(graph.ids())


def node2vec_from_noise(data, **settings):
    return node2vec(data, init="random", **settings)


def fastnode2vec(data, *, device, n_walks, walk_length, q):
    from fastnode2vec import Graph, Node2Vec

    edges = np.transpose(sp.triu(data.adjacency).nonzero()).tolist()
    graph = Graph(edges, directed=False, weighted=False, verbose=False)
    # Given a seed, it would draw the same numbers again for every batch of walks.
    model = Node2Vec(graph, WIDTH, walk_length, 10, q=q, workers=os.cpu_count())
    model.train(epochs=n_walks, verbose=False)
    return model.wv[list(range(data.adjacency.shape[0]))]


def factorization(data, *, device, **settings):
    graph = skgraph.Graph(data.adjacency)
    model = skgraph.FactorizationEmbedding(graph=graph, **settings)
    return model.fit_transform(graph.ids())


def prone(data, *, device, n_components):
    from nodevectors import ProNE

    return ProNE(n_components).fit_transform(sp.csr_matrix(data.adjacency))


def truncated_svd(data, *, device, n_components, similarity):
    model = TruncatedSVD(n_components, n_iter=3, n_oversamples=32, random_state=0)
    return normalize(model.fit_transform(data.adjacency) / model.singular_values_**0.5)


def micro_f1(data, vectors):
    """Train on 90% of the nodes, and give each other node its true number of labels."""
    scores = []
    for train, test in ShuffleSplit(10, test_size=0.1, random_state=0).split(vectors):
        model = OneVsRestClassifier(LogisticRegression(max_iter=1000))
        logits = model.fit(vectors[train], data.y[train]).decision_function(
            vectors[test]
        )
        truth = data.y[test].astype(bool)
        chosen = (-logits).argsort().argsort() < truth.sum(axis=1, keepdims=True)
        scores.append((chosen & truth).sum() / truth.sum())  # precision equals recall
    return np.mean(scores)


def accuracy(data, vectors):
    """Train logistic regression on half the nodes, ten times."""
    splits = ShuffleSplit(10, test_size=0.5, random_state=0)
    model = LogisticRegression(max_iter=1000)
    return cross_val_score(model, vectors, data.y, cv=splits).mean()


def neighbor_recall(data, vectors):
    """Return the share of 200 nodes' neighbours that are among their 10 nearest."""
    vectors = normalize(vectors)
    nodes = np.random.default_rng(0).choice(len(vectors), 200, replace=False)
    nearest = np.argpartition(vectors[nodes] @ vectors.T, -11)[:, -11:]
    rows = data.adjacency[nodes]
    return rows[np.arange(200)[:, None], nearest].sum() / rows.sum()
