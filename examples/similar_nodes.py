"""
Find similar nodes
==================

Which characters of Les Misérables move in the same circles? Two are linked by the
number of chapters they share (Knuth, 1993), and the embeddings see nothing else.
"""

import matplotlib.pyplot as plt
import networkx as nx

from skgraph import FactorizationEmbedding, Graph, Node2Vec, plot

graph = Graph.from_networkx(nx.les_miserables_graph())
asked = ["Cosette", "Enjolras", "Myriel"]

for model in (
    Node2Vec(graph=graph, n_components=16, q=0.5, random_state=0),
    FactorizationEmbedding(graph=graph, n_components=16),
):
    print(type(model).__name__)
    ids, scores = model.fit(graph.ids()).most_similar(asked, k=3)
    for name, others, cosines in zip(asked, ids, scores, strict=True):
        found = [f"{o} ({c:.2f})" for o, c in zip(others, cosines, strict=True)]
        print(f"  {name}: {', '.join(found)}")

vectors = model.transform(graph.ids())  # of length 1, so products are cosines
cosines = vectors @ model.transform(["Enjolras"])[0]
plot.signal(graph, cosines, title="Similarity to Enjolras")
plt.show()
