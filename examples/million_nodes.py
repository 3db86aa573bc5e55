"""Train in mini-batches on a million nodes, then classify every one of them."""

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
