"""Find the characters of Les Misérables who move in the same circles.

Two characters are linked by the number of chapters they share (Knuth, 1993).
"""

import networkx as nx

from skgraph import FactorizationEmbedding, Graph, Node2Vec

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
