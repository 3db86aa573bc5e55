"""Synthetic tables of users, shops and payments."""

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_random_state

from skgraph._memory import require_memory
from skgraph._typing import RandomStateLike
from skgraph.datasets._common import check_number
from skgraph.graph import Graph

_DESCRIPTION = """\
Synthetic data: {:,} users, {:,} shops and {:,} payments over one year. No row describes
a real person, and scores on it say nothing about real fraud.

Users mostly pay in the shops of their own district, which no table names. Fraudsters
are a little younger, and more often on the free plan. They pay somewhat more, and often
at a few colluding shops, which have lower ratings and tend to sell gift cards.
"""
_START, _YEAR = pd.Timestamp("2024-01-01"), 366 * 24 * 3600
_CATEGORIES = np.array(["clothes", "electronics", "food", "travel", "gift cards"])
_FRAUD_SHARE = 0.15
_SHOPS_PER_DISTRICT = 10


def make_payments(
    n_users: int = 600,
    *,
    n_shops: int = 60,
    payments_per_user: float = 8,
    random_state: RandomStateLike = None,
) -> Bunch:
    """Generate synthetic users, shops and timed payments, with fraud to detect.

    A user's own columns say little about fraud. Where and how much they pay says more.

    Parameters
    ----------
    n_users : int, default=600
    n_shops : int, default=60
    payments_per_user : float, default=8
        The mean number; every user pays at least once.
    random_state : int, RandomState instance or None, default=None

    Returns
    -------
    data : Bunch
        Four DataFrames: ``users`` (age, plan) and ``shops`` (category, rating), indexed
        by id; ``payments`` (user, shop, at, amount, channel) and ``labels`` (user, at,
        fraud), in order of time. Each user has one label, as of a time in the second
        half of the year. Also ``graph``, of the first three, and ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import make_payments
    >>> data = make_payments(random_state=0)
    >>> data.payments.columns.tolist()
    ['user', 'shop', 'at', 'amount', 'channel']
    >>> data.graph.edge_types
    [('user', 'pays', 'shop')]
    """
    check_number("n_users", n_users, 2, integer=True)
    check_number("n_shops", n_shops, 2, integer=True)
    check_number("payments_per_user", payments_per_user, 1)
    require_memory(
        int(400 * (n_users * payments_per_user + n_shops)),
        f"Generating the payments of {n_users:,} users",
        "Ask for fewer users, shops or payments.",
    )
    rng = check_random_state(random_state)
    is_fraud = rng.permutation(n_users) < _FRAUD_SHARE * n_users
    colludes = rng.permutation(n_shops) < 0.1 * n_shops
    users, shops = _users(is_fraud, rng), _shops(colludes, rng)

    counts = 1 + rng.poisson(payments_per_user - 1, n_users)
    payers = rng.permutation(np.repeat(np.arange(n_users), counts))
    size, by_fraudster = len(payers), is_fraud[payers]
    payments = pd.DataFrame(
        {
            "user": users.index[payers],
            "shop": shops.index[_payees(payers, is_fraud, colludes, rng)],
            "at": _times(0, size, rng),
            "amount": rng.lognormal(3 + 0.3 * by_fraudster, 0.8).round(2),
            "channel": np.where(rng.random(size) < 0.4, "online", "in store"),
        }
    )
    order = rng.permutation(n_users)
    labels = pd.DataFrame(
        {
            "user": users.index[order],
            "at": _times(_YEAR // 2, n_users, rng),
            "fraud": is_fraud[order],
        }
    )
    graph = Graph.from_tables(
        {"user": users, "shop": shops}, {("user", "pays", "shop"): payments}, time="at"
    )
    return Bunch(
        users=users,
        shops=shops,
        payments=payments,
        labels=labels,
        graph=graph,
        DESCR=_DESCRIPTION.format(n_users, n_shops, size),
    )


def _users(is_fraud: np.ndarray, rng: np.random.RandomState) -> pd.DataFrame:
    size = len(is_fraud)
    is_free = rng.random(size) < 0.4 + 0.25 * is_fraud
    columns = {
        "age": 18 + rng.gamma(3, 8 - 2 * is_fraud).clip(max=72).astype(np.int64),
        "plan": np.where(is_free, "free", rng.choice(["plus", "gold"], size)),
    }
    return pd.DataFrame(columns, pd.Index([f"u{i}" for i in range(size)], name="user"))


def _shops(colludes: np.ndarray, rng: np.random.RandomState) -> pd.DataFrame:
    size = len(colludes)
    sells_cards = colludes & (rng.random(size) < 0.5)
    columns = {
        "category": _CATEGORIES[np.where(sells_cards, -1, rng.randint(5, size=size))],
        "rating": rng.normal(4.1 - 1.2 * colludes, 0.4).clip(1, 5).round(1),
    }
    return pd.DataFrame(columns, pd.Index([f"s{i}" for i in range(size)], name="shop"))


def _payees(
    payers: np.ndarray,
    is_fraud: np.ndarray,
    colludes: np.ndarray,
    rng: np.random.RandomState,
) -> np.ndarray:
    """Return a shop for each payment. In each district, a few shops are popular."""
    size, honest = len(payers), np.flatnonzero(~colludes)
    homes = rng.randint(len(honest), size=len(is_fraud))[payers]
    homes = np.where(rng.random(size) < 0.9, homes, rng.permutation(homes))
    ranks = (_SHOPS_PER_DISTRICT * rng.random(size) ** 1.5).astype(np.intp)
    usual = honest[(homes - homes % _SHOPS_PER_DISTRICT + ranks) % len(honest)]
    is_shady = rng.random(size) < np.where(is_fraud[payers], 0.4, 0.04)
    return np.where(is_shady, rng.choice(np.flatnonzero(colludes), size), usual)


def _times(first: int, size: int, rng: np.random.RandomState) -> pd.DatetimeIndex:
    return _START + pd.to_timedelta(np.sort(rng.randint(first, _YEAR, size)), "s")
