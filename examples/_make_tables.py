"""Write the notebook's two tables: a made-up shop, drawn from a block model."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.datasets import make_block_model

N_ITEMS = 400
HERE = Path(__file__).parent

rng = np.random.default_rng(0)
data = make_block_model(
    N_ITEMS, n_features=3, mean_degree=7, homophily=0.85, class_sep=1.5, random_state=0
)
ids = np.array([f"item-{number:03}" for number in range(N_ITEMS)])
x, kind = data.graph.features.astype(float), data.target

packing = np.where(rng.random(N_ITEMS) < 0.4, kind % 3, rng.integers(3, size=N_ITEMS))
items = pd.DataFrame(
    {
        "price": np.exp(3 + 0.5 * x[:, 0]).round(2),
        "weight_kg": np.exp(0.6 * x[:, 1]).round(2),
        "rating": (3.5 + 0.4 * x[:, 2]).clip(1, 5).round(1),
        "packing": np.array(["bag", "box", "loose"])[packing],
        "department": np.array(["garden", "kitchen", "office", "toys"])[kind],
    },
    index=pd.Index(ids, name="item"),
)
items["rating"] = items["rating"].mask(rng.random(N_ITEMS) < 0.1)
items["department"] = items["department"].mask(rng.random(N_ITEMS) < 0.6)
items.to_csv(HERE / "items.csv")

edges = sparse.triu(data.graph.adjacency)
pairs = pd.DataFrame({"first": ids[edges.row], "second": ids[edges.col]})
pairs["orders"] = rng.geometric(0.6, len(pairs))
pairs.to_csv(HERE / "bought_together.csv", index=False)
