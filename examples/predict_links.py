"""Hide some encounters in Les Misérables, find them again, and suggest more."""

import networkx as nx
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skgraph import EdgeEmbedder, FactorizationEmbedding, LinkPredictor, split_edges

novel = nx.les_miserables_graph()
graph, pairs, y = split_edges(novel, test_size=0.2, random_state=0)

nodes = FactorizationEmbedding(graph=graph, n_components=8, random_state=0)
models = {
    "EdgeEmbedder": make_pipeline(
        EdgeEmbedder(nodes), StandardScaler(), LogisticRegression()
    ),
    "LinkPredictor": LinkPredictor(graph=graph, random_state=0),
}
for name, model in models.items():
    print(
        f"{name}: AUC {cross_val_score(model, pairs, y, scoring='roc_auc').mean():.2f}"
    )

model = LinkPredictor(graph=novel, random_state=0).fit()
for name, chance in zip(*model.recommend("Cosette", k=3), strict=True):
    print(f"Cosette could meet {name} ({chance:.2f})")
