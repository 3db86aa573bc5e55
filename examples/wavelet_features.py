"""
Wavelet features in a pipeline
==============================

One class of signals has a spike, at a random node and with a random sign, on top of
smooth noise. No single node tells the classes apart, but the largest coefficient of
each band does.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skgraph import GraphFilter, GraphWaveletTransform
from skgraph.datasets import make_sensor_network
from skgraph.kernels import Heat

graph = make_sensor_network(150, random_state=0).graph
rng = np.random.default_rng(0)
noise = rng.normal(size=(400, graph.n_nodes))
X = 5 * GraphFilter(graph=graph, kernel=Heat(3)).fit_transform(noise)
y = rng.integers(2, size=len(X))
places, signs = rng.integers(graph.n_nodes, size=len(X)), rng.choice([-1, 1], len(X))
X[np.arange(len(X)), places] += y * signs
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)


def band_peaks(coefficients):
    bands = coefficients.reshape(len(coefficients), -1, graph.n_nodes)
    return np.abs(bands).max(axis=2)


pipeline = make_pipeline(
    GraphWaveletTransform(graph=graph),
    FunctionTransformer(band_peaks),
    StandardScaler(),
    LogisticRegression(),
)
grid = {
    "graphwavelettransform__kernel": ["mexican_hat", "meyer", "itersine"],
    "graphwavelettransform__n_scales": [1, 3],
    "graphwavelettransform__laplacian": ["combinatorial", "random_walk"],
}
search = GridSearchCV(pipeline, grid, cv=3).fit(X_train, y_train)
plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train)

print(f"raw values:       {plain.score(X_test, y_test):.2f}")
print(f"wavelet features: {search.score(X_test, y_test):.2f}, {search.best_params_}")

band = search.best_estimator_[-1].coef_.argmax()
peaks = search.best_estimator_[:2].transform(X_test)[:, band]
plt.hist([peaks[y_test == 0], peaks[y_test == 1]], 20, label=["no spike", "spike"])
plt.xlabel(f"largest coefficient of band {band}, which the model weighs most")
plt.ylabel("test signals")
plt.legend()
plt.show()
