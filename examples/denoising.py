"""
Denoise a signal with a sharp edge
==================================

A low-pass filter has to trade noise against blur. Thresholding wavelets smooths
where the signal is flat and keeps the edge, and finds the noise level by itself.
"""

import matplotlib.pyplot as plt
import numpy as np

from skgraph import GraphFilter, GraphWaveletTransform, plot
from skgraph.datasets import make_sensor_network
from skgraph.kernels import Tikhonov

graph = make_sensor_network(3000, random_state=0).graph
x, y = graph.coords.T
clean = (15 + 2 * np.sin(3 * x) + 6 * (y > 0.3 + 0.4 * x))[None, :]
noisy = clean + np.random.default_rng(0).normal(scale=0.8, size=clean.shape)


def error(signal):
    return np.sqrt(np.mean((signal - clean) ** 2))


smoother = GraphFilter(graph=graph)
candidates = [
    smoother.set_params(kernel=Tikhonov(alpha)).fit_transform(noisy)
    for alpha in np.geomspace(0.1, 30, 12)
]
wavelets = GraphWaveletTransform(graph=graph, kernel="mexican_hat").fit(noisy)
print(f"estimated noise {wavelets.estimate_noise(noisy)[0]:.2f}, true 0.80")

results = {
    "noisy": noisy,
    "Tikhonov, best strength": min(candidates, key=error),
    "wavelets": wavelets.denoise(noisy),
}
_, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
for ax, (name, signal) in zip(axes, results.items(), strict=True):
    title = f"{name}: error {error(signal):.2f}"
    print(title)
    plot.signal(graph, signal, title=title, ax=ax, vmin=14, vmax=24, s=30, cmap="turbo")
plt.show()
