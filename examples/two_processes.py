"""
Train in two processes
======================

Run this file as it is, or let two processes share each training step::

    torchrun --standalone --nproc-per-node 2 two_processes.py

Every process runs the whole script on the same data, and ends with the same model.
"""

import os

from skgraph import SAGEClassifier
from skgraph.datasets import make_block_model

data = make_block_model(20_000, random_state=0)
graph, y, train, test = data.graph, data.target, data.train_mask, data.test_mask

model = SAGEClassifier(graph=graph, batch_size=512, max_epochs=10, distributed=True)
model.fit(graph.ids(train), y[train])

if os.environ.get("RANK", "0") == "0":  # one process reports, or stores the model
    print(f"accuracy: {model.score(graph.ids(test), y[test]):.3f}")
