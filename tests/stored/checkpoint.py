"""The fit that left ``checkpoint-1`` after two epochs. That file never changes."""

from pathlib import Path

import numpy as np

from skgraph import Graph, SAGEClassifier

FOLDER = Path(__file__).parent / "checkpoint-1"


def fit(folder):
    ids = np.arange(12)[:, None]
    graph = Graph(abs(ids - ids.T) == 1, features=ids * [1.0, 2, 3] % 5)
    model = SAGEClassifier(
        graph=graph,
        hidden_units=2,
        batch_size=4,
        max_epochs=5,
        checkpoint=folder,
        device="cpu",
        random_state=0,
    )
    y = np.array(["a", "b"] * 6)
    return model.fit(ids[:8], y[:8], X_val=ids[8:], y_val=y[8:])
