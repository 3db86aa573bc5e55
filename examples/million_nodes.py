"""
Classify a million nodes
========================

Training takes mini-batches of labelled nodes with a sample of their neighbours.
Prediction then goes through the whole graph, one layer at a time.
"""

from skgraph import SAGEClassifier
from skgraph.datasets import make_block_model

data = make_block_model(1_000_000, n_features=16, train_fraction=0.03, random_state=0)
graph, y, train, test = data.graph, data.target, data.train_mask, data.test_mask
print(graph)

model = SAGEClassifier(
    graph=graph, batch_size=512, fanout=(10, 5), max_epochs=1, random_state=0, verbose=1
)
model.fit(graph.ids(train), y[train])

predicted = model.predict(graph.ids())  # exact: this step samples nothing
print(f"Accuracy on {test.sum():,} other nodes: {(predicted == y)[test].mean():.1%}")
