import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from skgraph.datasets import make_payments


def test_the_tables_fit_together_and_repeat():
    data, again = make_payments(random_state=0), make_payments(random_state=0)
    for name in "users", "shops", "payments", "labels":
        pd.testing.assert_frame_equal(data[name], again[name])
    assert set(data.payments["user"]) == set(data.labels["user"]) == {*data.users.index}
    assert data.payments["at"].is_monotonic_increasing
    assert data.labels["at"].is_monotonic_increasing
    assert data.graph.n_edges == len(data.payments)
    assert data.DESCR.startswith("Synthetic")


def test_the_shops_tell_more_than_a_users_own_columns():
    data = make_payments(random_state=0)
    fraud = data.labels.set_index("user")["fraud"].loc[data.users.index]
    rating = data.payments.join(data.shops, on="shop").groupby("user")["rating"].mean()
    own, paid = (
        roc_auc_score(fraud, -x[fraud.index]) for x in (data.users.age, rating)
    )
    assert 0.55 < own < 0.75
    assert paid > 0.85


def test_sizes():
    assert len(make_payments(2, n_shops=2, payments_per_user=1).payments) == 2
    with pytest.raises(ValueError, match="n_shops must be an integer of at least 2"):
        make_payments(n_shops=1)
    with pytest.raises(ValueError, match="fewer users"):
        make_payments(10**13)
