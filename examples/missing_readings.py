"""
Learned against fixed dictionaries
==================================

The signals are temperatures in kelvin: weather that spans the whole network, smaller
patches, and noise. Every dictionary misses the same values and uses the same coder.
"""

import matplotlib.pyplot as plt
import numpy as np

from skgraph import GraphDictionaryLearner, GraphFilter, plot
from skgraph.datasets import make_sensor_network
from skgraph.kernels import Heat

graph = make_sensor_network(40, random_state=0).graph
rng = np.random.default_rng(0)
weather, patches, noise = rng.standard_normal((3, 200, graph.n_nodes))
X = 280 + 0.2 * noise
for white, scale, size in [(weather, 60, 15), (patches, 5, 4)]:
    X += size * GraphFilter(graph=graph, kernel=Heat(scale)).fit_transform(white)

kernels = {
    "learned Gaussians": "gaussian",
    "learned non-parametric": "nonparametric",
    "spline wavelets": "spline",
    "Meyer wavelets": "meyer",
}
shares, draws = [0.2, 0.4, 0.6, 0.8], rng.random(X.shape)
_, (left, right) = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
for name, kernel in kernels.items():
    model = GraphDictionaryLearner(
        fill="code", graph=graph, kernel=kernel, algorithm="lasso", max_iter=20
    )
    errors = []
    for share in shares:
        given = np.where(draws < share, np.nan, X)
        filled = model.fit(given).impute(given)
        errors.append(np.sqrt(np.mean((filled - X)[draws < share] ** 2)))
        if (kernel, share) == ("gaussian", 0.4):
            plot.response(model, title="Gaussians learned with 40% missing", ax=right)
    print(f"{name}: errors of {np.round(errors, 2)} K")
    left.plot(shares, errors, "o-", label=name)
left.set(xlabel="share of readings missing", ylabel="RMS error where missing (K)")
left.set_ylim(bottom=0)
left.legend()
right.set(xlim=(0, 0.8))
plt.show()
