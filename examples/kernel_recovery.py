"""
Recover the kernels of a dictionary
===================================

Each signal is a sum of four atoms from a hidden dictionary. The learner sees the
signals and the graph alone, and finds the same four kernels in some order.
"""

import matplotlib.pyplot as plt
import numpy as np

from skgraph import GraphDictionaryLearner, plot
from skgraph.datasets import make_sparse_signals

data = make_sparse_signals(1600, random_state=3)
train, test = np.split(data.signals, [600])

options = {"graph": data.graph, "n_nonzero_coefs": 4}
models = {
    "learned": GraphDictionaryLearner(**options),
    "true kernels": GraphDictionaryLearner(kernel=data.kernels, **options),
    "wavelets": GraphDictionaryLearner(kernel="spline", **options),
}
for name, model in models.items():
    rebuilt = model.fit(train).inverse_transform(model.transform(test))
    error = np.sum((rebuilt - test) ** 2) / np.sum(test**2)
    print(f"{name}: relative squared error {error:.4f} with four atoms")

learned, points = models["learned"], np.linspace(0, 2, 200)
_, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
left.plot(points, learned.response(points).T)
left.plot(points, models["true kernels"].response(points).T, "k:")
left.set(title="learned kernels, and true ones dotted", xlabel="eigenvalue")
middle.plot(learned.objective_history_, "o-")
middle.set(title="objective", xlabel="iteration", ylim=(0, None))
middle.locator_params("x", integer=True)
plot.signal(data.graph, learned.atoms(0)[0, 1], title="one learned atom", ax=right)
plt.show()
