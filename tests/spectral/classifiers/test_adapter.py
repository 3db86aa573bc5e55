import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from skgraph import (
    Graph,
    GraphWaveletTransform,
    LabelSpreading,
    NeighborsGraph,
    WaveletDomainAdapter,
    with_graph,
)
from tests.filter_reference import adjacency_of, dense_laplacian, random_adjacency

BARBELL = adjacency_of(nx.barbell_graph(5, 0))
SIDES = np.repeat(["left", "right"], 5)


def barbells(**options):
    given = {"source_graph": BARBELL, "source_labels": SIDES, "pairs": [(0, 9), (9, 0)]}
    return WaveletDomainAdapter(**{"graph": BARBELL} | given | options)


def test_scores_minimise_the_objective():
    target, source = random_adjacency(15, 1, 10), 7 * random_adjacency(20, 2, 10)
    pairs, source_labels = np.array([(0, 3), (5, 3), (19, 8)]), np.arange(20) % 3
    model = WaveletDomainAdapter(
        graph=target,
        source_graph=source,
        source_labels=source_labels,
        pairs=pairs,
        coupling=2,
        smoothness=0.5,
        scale_weights=False,
        tol=1e-12,
    ).fit([1, 2, 2], [0, 1, 1], sample_weight=[3, 1, 1])

    def wavelets(adjacency, nodes):
        n_nodes, options = adjacency.shape[0], {"n_scales": 2, "order": 10}
        transform = GraphWaveletTransform(
            graph=adjacency, kernel="half_cosine", laplacian="random_walk", **options
        )
        bands = transform.fit_transform(np.eye(n_nodes)).reshape(n_nodes, 3, n_nodes)
        return bands[..., nodes].reshape(n_nodes, -1).T

    mismatch = np.c_[wavelets(target, pairs[:, 1]), -wavelets(source, pairs[:, 0])]
    laplacians = [dense_laplacian(a, "combinatorial") for a in (target, source)]
    roughness = linalg.block_diag(*(m / m.diagonal().mean() for m in laplacians))
    votes = np.r_[np.zeros((15, 3)), np.eye(3)[source_labels]]
    votes[1, 0], votes[2, 1] = 3, 2
    system = np.diag(votes.sum(axis=1)) + 2 * mismatch.T @ mismatch + 0.5 * roughness
    assert_allclose(model.scores_, np.linalg.solve(system, votes)[:15], atol=1e-9)


def test_the_target_needs_no_labels():
    model = barbells().fit([0], [None])
    assert model.predict(range(10)).tolist() == SIDES[::-1].tolist()


def test_a_target_that_is_matched_to_one_class_takes_it():
    model = barbells(pairs=[(0, 0), (1, 9)]).fit([3], ["left"])
    assert set(model.predict(range(10))) == {"left"}


def test_ids_series_and_frames():
    names = list("abcdefghij")
    model = barbells(
        graph=Graph(BARBELL, nodes=range(10, 20)),
        source_graph=Graph(BARBELL, nodes=names),
        source_labels=pd.Series(SIDES, index=names).iloc[[8, 7, 1, 2]],
        pairs=pd.DataFrame({"source": ["a", "j"], "target": [19, 10]}),
    )
    assert model.fit([11], ["right"]).predict([12, 18]).tolist() == ["right", "left"]
    frame = pd.DataFrame(0, index=model.graph.nodes, columns=["u", "v"])
    model.fit(frame[:4], ["right", None, None, None])
    assert model.predict(frame[7:9]).tolist() == ["left", "left"]


def test_a_component_without_labels_gets_the_shares():
    graph = sparse.block_diag([BARBELL, adjacency_of(nx.path_graph(2)), [[0]]])
    proba = (
        barbells(graph=graph).fit([0, 9], ["right", "left"]).predict_proba(range(13))
    )
    assert_allclose(proba.sum(axis=1), 1)
    assert_allclose(proba[10:], 0.5)


def test_in_a_search():
    model = barbells(source_labels=pd.Series(SIDES))
    search = GridSearchCV(model, {"coupling": [0.1, 1]}, cv=2)
    assert search.fit(np.arange(10)[:, None], SIDES[::-1]).best_score_ == 1


def gain_over_the_target_alone(source, target, y):
    """With two labels in each class and 100 matched nodes, none of them scored."""
    rng = np.random.default_rng(0)
    few = np.ravel([rng.choice(np.flatnonzero(y == c), 2, False) for c in np.unique(y)])
    matched = rng.choice(len(y), 100, replace=False)
    rest = np.setdiff1d(target.nodes, [*few, *matched])
    adapter = WaveletDomainAdapter(
        graph=target,
        source_graph=source,
        source_labels=y,
        pairs=np.c_[matched, matched],
    )
    alone = [LabelSpreading(graph=target, alpha=alpha) for alpha in (0.5, 0.9, 0.99)]
    ours, *theirs = (m.fit(few, y[few]).score(rest, y[rest]) for m in [adapter, *alone])
    return ours - max(theirs)


def test_beats_few_target_labels_on_digits():
    X, y = load_digits(return_X_y=True)
    halves = np.split(X.reshape(-1, 8, 8), 2, axis=2)
    source, target = (NeighborsGraph().build(half.reshape(-1, 32)) for half in halves)
    assert gain_over_the_target_alone(source, target, y) > 0.03


def test_beats_few_target_labels_on_cora(data_dir):
    with np.load(data_dir / "cora.npz") as file:
        words = sparse.csr_array((file["X_data"], file["X_indices"], file["X_indptr"]))
        target, y = Graph.from_edges(file["edges"], nodes=range(2708)), file["y"]
    source = NeighborsGraph(metric="cosine").build(words)
    assert gain_over_the_target_alone(source, target, y) > 0.03


def test_a_solver_that_stops_early_says_so():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        barbells(max_iter=1).fit([0], ["left"])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source_graph": None}, "source_graph=source"),
        ({"source_labels": SIDES[:3]}, "10 source nodes"),
        ({"source_labels": np.arange(10) % 2}, "mixes types"),
        ({"pairs": None}, "a row .source id, target id."),
        ({"pairs": [0, 1]}, "a row .source id, target id."),
        ({"pairs": [(0, 77)]}, "second column of pairs are not in the target"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        barbells(**options).fit([0], ["left"])


def test_stays_on_its_graph():
    with pytest.raises(ValueError, match="scores and pairs"):
        with_graph(barbells().fit([0], ["left"]), BARBELL)
