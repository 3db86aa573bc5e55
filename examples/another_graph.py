"""Train on one graph, and predict on another that shares no node with it."""

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skgraph import SAGEClassifier, SAGEEmbedder, with_graph
from skgraph.datasets import make_block_model

# Two separate halves of one population, so that the classes look alike in both.
data = make_block_model(4000, mean_degree=20, random_state=0)
here, there = data.graph.subgraph(range(2000)), data.graph.subgraph(range(2000, 4000))
y_here, y_there = data.target[:2000], data.target[2000:]

plain = LogisticRegression().fit(here.features, y_here)
print(f"{plain.score(there.features, y_there):.1%}  no graph")

models = {
    "SAGEClassifier": SAGEClassifier(graph=here, random_state=0),
    "SAGEEmbedder and logistic regression": make_pipeline(
        SAGEEmbedder(graph=here, random_state=0), LogisticRegression()
    ),
}
for name, model in models.items():
    moved = with_graph(model.fit(here.ids(), y_here), there)
    print(f"{moved.score(there.ids(), y_there):.1%}  {name}")
