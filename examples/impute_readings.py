"""
Impute missing sensor readings
==============================

A third of the readings are lost at random, one sensor is down for two days, and one
never reports. The graph covers for that one, and the order of the rows for the rest.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import lfilter
from sklearn.impute import KNNImputer

from skgraph import GraphFilter, GraphImputer
from skgraph.datasets import make_sensor_network
from skgraph.kernels import Heat

rng = np.random.default_rng(0)
graph = make_sensor_network(60, random_state=0).graph
hours = np.arange(720)
gusts = rng.normal(size=(len(hours), graph.n_nodes))
fronts = GraphFilter(graph=graph, kernel=Heat(3)).fit_transform(gusts)
weather = lfilter([1], [1, -0.95], fronts + 0.1 * rng.normal(size=gusts.shape), axis=0)
days = 3 * np.sin(2 * np.pi * hours / 24)[:, None]
kelvin = 280 + 4 * graph.coords[:, 0] + days + weather

lost = rng.random(kelvin.shape) < 1 / 3
lost[100:148, 0] = lost[:, 1] = True
X = np.where(lost, np.nan, kelvin)

imputers = {
    "KNNImputer": KNNImputer(keep_empty_features=True),
    "GraphImputer": GraphImputer(graph=graph),
    "time_ordered=True": GraphImputer(graph=graph, time_ordered=True),
}
results = {name: imputer.fit_transform(X) for name, imputer in imputers.items()}
reporting = lost & ~lost.all(axis=0)
for name, filled in results.items():
    error = np.sqrt(np.mean((filled - kelvin)[reporting] ** 2))
    print(f"{name}: error {error:.2f} K on the sensors that report")

_, axes = plt.subplots(2, figsize=(10, 6), sharex=True, layout="constrained")
shown = hours[70:180]
for node, title in enumerate(["down for two days", "never reports"]):
    ax = axes[node]
    ax.plot(shown, kelvin[shown, node], color="0.7", linewidth=4, label="true")
    ax.plot(shown, results["time_ordered=True"][shown, node], label="filled")
    ax.plot(shown, X[shown, node], "k.", label="readings")
    ax.set(title=f"Sensor {node}: {title}", ylabel="kelvin")
axes[0].legend()
axes[1].set_xlabel("hour")
plt.show()
