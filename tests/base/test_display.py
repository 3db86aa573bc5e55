"""What graphs, estimators and progress bars show, and what showing them costs."""

import pickle
import sys
from html.parser import HTMLParser
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from skgraph import (
    GCNClassifier,
    Graph,
    GraphFilter,
    SpectralEmbedding,
)
from skgraph._progress import ProgressBar
from tests.graphs import AWKWARD

STORED = sorted((Path(__file__).parents[1] / "stored").glob("format-*/*.pkl"))
MARKUP = "<b id='x'>&amp;"


def summary(graph):
    """Read the table as a browser would: its tags, and its text by row."""
    tags, cells = set(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            cells.extend([""] * (tag in ("th", "td")))

        def handle_data(self, data):
            cells[-1] += data

    Reader().feed(graph._repr_html_())
    assert tags <= {"table", "thead", "tbody", "tr", "th", "td", "span"}
    return {"title": cells[0], **dict(zip(cells[1::2], cells[2::2], strict=True))}


def work_of(show):
    """Name the functions of skgraph and SciPy's sparse package that a call runs."""
    called = set()

    def note(frame, event, argument):
        module = frame.f_globals.get("__name__", "")
        if event == "call" and module.startswith(("skgraph", "scipy.sparse")):
            called.add(f"{module}.{frame.f_code.co_name}")

    sys.setprofile(note)
    try:
        show()
    finally:
        sys.setprofile(None)
    return called


def assert_shown_without_work(model):
    before = set(vars(model))
    called = work_of(lambda: (repr(model), estimator_html_repr(model)))
    heavy = ("_compiled", "_operators", "_series", "_atoms", "facts_of", "diagonal")
    assert [name for name in called if any(word in name for word in heavy)] == []
    assert set(vars(model)) == before


def test_the_summary_of_a_small_graph():
    table = pd.DataFrame({"age": range(6), "town": "x"}, index=list("abcdef"))
    edges = pd.DataFrame([("a", "b", 2), ("b", "c", 1), ("d", "e", 1), ("f", "f", 1)])
    assert summary(Graph.from_edges(edges, weight=2, features=table)) == {
        "title": "Graph",
        "size": "6 nodes, 4 edges, weighted",
        "ids": "a, b, c, d, e, f",
        "components": "3; the largest has 3 nodes",
        "isolated nodes": "1: f",
        "features": "2 columns: age, town",
    }


def test_the_summary_of_edges_and_arrays():
    parts = {"features": sparse.eye_array(2, 9), "coords": np.eye(2)}
    shown = summary(Graph([[0, 1], [0, 0]], edge_features=[[0.5]], **parts))
    assert (shown["title"], shown["size"]) == (
        "Directed graph",
        "2 nodes, 1 directed edge",
    )
    assert shown["components"] == "1, ignoring direction"
    assert shown["features"].startswith("9 columns, sparse float")
    assert shown["edge features"] == "1 column, dense float64"
    assert shown["coordinates"] == "2 columns, dense float64"


@pytest.mark.parametrize("name", AWKWARD)
def test_the_counts_are_those_of_networkx(name):
    graph = Graph(AWKWARD[name])
    parts = list(nx.connected_components(nx.from_scipy_sparse_array(graph.adjacency)))
    shown, alone = summary(graph), sum(len(part) == 1 for part in parts)
    assert shown["components"].split(";")[0].split(",")[0] == str(len(parts))
    assert shown["isolated nodes"].split(":")[0] == str(alone or "none")


def test_the_summary_shows_text_as_it_is_and_cuts_it_short():
    names = [MARKUP, r"$\(a\)$", "x" * 10_000, *map(str, range(97))]
    table = pd.DataFrame(np.eye(100), index=names, columns=names)
    graph = Graph(np.zeros((100, 100)), features=table)
    for row in "ids", "isolated nodes", "features":
        assert rf"{MARKUP}, $\(a\)$, xxx" in summary(graph)[row]
    assert len(graph._repr_html_()) < 2500


def test_a_huge_graph_is_not_searched(monkeypatch):
    monkeypatch.setattr("skgraph.graph._summary.connected_components", None)
    shown = summary(Graph(sparse.eye_array(1_100_000, k=1)))
    assert shown["size"] == "1,100,000 nodes, 1,099,999 directed edges"
    assert "not counted" in shown["components"]
    assert "not counted" in shown["isolated nodes"]


def test_a_mapped_graph_is_shown_without_work(tmp_path):
    Graph([[0, 2], [2, 0]], features=np.eye(2)).save(tmp_path / "graph")
    graph = Graph.load(tmp_path / "graph", mmap=True)
    assert_shown_without_work(GraphFilter(graph=graph))
    assert summary(graph)["size"] == "2 nodes, 1 edge, weighted"
    assert summary(graph)["components"] == "1"


def test_a_derived_graph_has_facts_of_its_own():
    graph = Graph([[0, 1, 0], [1, 0, 2], [0, 0, 1]])
    part = graph.subgraph([0, 1])
    assert repr(graph) == "Graph(3 nodes, 4 directed edges, weighted)"
    assert repr(part) == "Graph(2 nodes, 1 edge)"
    assert repr(pickle.loads(pickle.dumps(graph))) == repr(graph)
    assert_shown_without_work(GraphFilter(graph=graph.subgraph([1, 2])))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_showing_an_estimator_computes_nothing(path):
    model, _ = pickle.loads(path.read_bytes())
    if isinstance(model, Graph):
        model = GraphFilter(graph=model)
    assert_shown_without_work(model)
    assert_shown_without_work(clone(model))
    # scikit-learn's manual has no pages for our classes.
    assert 'href="http' not in estimator_html_repr(model).split("preprocessor")[0]


def test_showing_a_pipeline_or_a_search_computes_nothing():
    graph = Graph(nx.to_scipy_sparse_array(nx.path_graph(12)))
    pipeline = make_pipeline(SpectralEmbedding(graph=graph), LogisticRegression())
    search = GridSearchCV(pipeline, {"spectralembedding__graph": [graph]}, cv=2)
    assert_shown_without_work(search)
    assert_shown_without_work(search.fit(graph.ids(), np.arange(12) // 6))
    assert "skgraph.SpectralEmbedding.html" not in estimator_html_repr(search)


def test_the_diagram_escapes_ids_columns_and_classes():
    ids = [MARKUP, "b"]
    bare = Graph([[0, 1], [1, 0]], nodes=ids)
    table = pd.DataFrame(np.eye(2), index=ids, columns=ids)
    for model in GCNClassifier(graph=bare, max_epochs=1), GraphFilter(graph=bare):
        html = estimator_html_repr(model.fit(table, ids))
        if hasattr(BaseEstimator, "_get_fitted_attr_html"):  # older ones show none
            assert "&lt;b id" in html
        assert "<b id" not in html


@pytest.mark.parametrize("in_a_notebook", [False, True])
def test_a_bar_goes_to_stderr_except_under_a_notebook(
    in_a_notebook, monkeypatch, capsys
):
    monkeypatch.delenv("JPY_PARENT_PID", raising=False)
    if in_a_notebook:  # as a kernel's workers see it
        monkeypatch.setenv("JPY_PARENT_PID", "1")
    for _ in ProgressBar(range(2)):
        assert list(ProgressBar("abc")) == list("abc")
    out, err = capsys.readouterr()
    shown, other = (out, err) if in_a_notebook else (err, out)
    assert "2/2" in shown
    assert not other
    assert "\x1b" not in out  # a notebook cannot move the cursor
