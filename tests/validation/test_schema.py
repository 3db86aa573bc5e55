import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skgraph import GCNClassifier, Graph, PairFeatures, with_graph
from tests.shop import DAYS, PAYS, shop_graph, shop_tables

ROWS = pd.DataFrame({"user": [f"u{i}" for i in range(8)], "at": DAYS[4]})


@pytest.fixture(scope="module")
def model():
    network = GCNClassifier(graph=shop_graph(0), node_type="user", max_epochs=2)
    return network.set_params(fanout=3).fit(ROWS, np.arange(8) % 2)


def test_the_order_of_tied_events_and_a_later_kind_of_id_change_nothing(model):
    nodes, edges = shop_tables(0)
    later = edges[PAYS][:1].assign(shop="online", at=DAYS[5])
    edges[PAYS] = pd.concat([edges[PAYS].sample(frac=1, random_state=0), later])
    graph = Graph.from_tables(nodes, edges, time="at", unknown="keep")
    found = with_graph(model, graph).predict_proba(ROWS)
    assert_allclose(found, model.predict_proba(ROWS), atol=1e-6)


def test_a_renamed_relation_or_another_kind_of_time_is_refused(model):
    nodes, edges = shop_tables(0)
    paid = edges.pop(PAYS)
    changes = {
        "the relation 'pays'": {("user", "paid", "shop"): paid},
        "another kind of time": {PAYS: paid.assign(at=paid["at"].dt.day)},
    }
    for message, change in changes.items():
        with pytest.raises(ValueError, match=message):
            with_graph(model, Graph.from_tables(nodes, edges | change, time="at"))


def test_pairs_in_the_other_order_are_refused():
    graph = Graph.from_tables({}, {PAYS: [(0, 1), (1, 0)]})
    with pytest.raises(ValueError, match=r"X\[\['user_id', 'shop_id'\]\]"):
        PairFeatures(graph=graph).fit(pd.DataFrame({"shop_id": [0], "user_id": [0]}))
