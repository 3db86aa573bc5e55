"""
Spectral clustering
===================

Two moons defeat k-means on the raw points. Their neighbour graph has only a few
edges between the moons, and spectral clustering finds that cut.
"""

import matplotlib.pyplot as plt
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from skgraph import NeighborsGraph, SpectralClustering, SpectralEmbedding
from skgraph.datasets import make_block_model

X, moon = make_moons(1000, noise=0.08, random_state=0)
models = {
    "k-means": KMeans(2, random_state=0),
    "spectral": SpectralClustering(NeighborsGraph(10), n_clusters=2),
}
figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=False):
    found = model.fit_predict(X)
    ax.scatter(*X.T, c=[f"C{cluster}" for cluster in found], s=6)
    ax.set_title(f"{name}: ARI {adjusted_rand_score(moon, found):.2f}")
    print(ax.get_title())

# On a given graph, X holds node ids. The embedding only places the dots.
data = make_block_model(1500, n_classes=3, homophily=0.85, random_state=0)
ids = data.graph.ids()
found = SpectralClustering(data.graph, n_clusters=3).fit_predict(ids)
places = SpectralEmbedding(graph=data.graph).fit_transform(ids)
axes[2].scatter(*places.T, c=[f"C{cluster}" for cluster in found], s=6)
axes[2].set_title(f"communities: ARI {adjusted_rand_score(data.target, found):.2f}")
print(axes[2].get_title())
plt.show()
