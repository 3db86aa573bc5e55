"""Small random tables of users, shops and devices, with repeats and ties in time."""

import numpy as np
import pandas as pd

from skgraph import Graph

PAYS, USES = ("user", "pays", "shop"), ("user", "uses", "device")
FOLLOWS = "user", "follows", "user"
DAYS = pd.date_range("2024-01-01", periods=6, unit="ns")


def shop_tables(seed):
    rng = np.random.default_rng(seed)
    ids = np.array([f"u{i}" for i in range(8)])
    users = pd.DataFrame(
        {"age": rng.integers(20, 60, 8), "plan": list("abababcc")}, ids
    )
    payments = {
        "user": rng.choice(ids, 150),
        "shop": rng.integers(3, size=150),
        "at": rng.choice(DAYS, 150),
        "amount": rng.choice([-1.5, 2, np.nan], 150),
        "via": rng.choice(np.array(["card", "cash", None]), 150),
    }
    edges = {
        PAYS: pd.DataFrame(payments),
        USES: pd.DataFrame({"user": ids, "device": np.arange(8) // 2}),
        FOLLOWS: pd.DataFrame(rng.choice(ids, (20, 2)), columns=["who", "whom"]),
    }
    return {"user": users, "shop": rng.normal(size=(4, 2))}, edges


def shop_graph(seed):
    return Graph.from_tables(*shop_tables(seed), time="at")
