"""
Fourier modes and wavelets
==========================

A low Fourier mode has one frequency and covers the whole graph. A wavelet has a band
of frequencies and stays near one node, so it can tell where a signal changes.
"""

import matplotlib.pyplot as plt
import numpy as np

from skgraph import GraphFourierTransform, GraphWaveletTransform, plot
from skgraph.datasets import make_sensor_network

graph = make_sensor_network(400, random_state=0).graph
distance = np.linalg.norm(graph.coords - 0.5, axis=1)
disc = (distance < 0.3).astype(float)[None, :]  # one signal is one row

fourier = GraphFourierTransform(graph=graph).fit(disc)
plot.fourier_modes(fourier)

wavelets = GraphWaveletTransform(graph=graph, kernel="mexican_hat", n_scales=3)
coefficients = wavelets.fit_transform(disc)
plot.response(wavelets, eigenvalues=fourier.frequencies_, title="Mexican hat bank")

atoms = wavelets.atoms(distance.argmin())[0]
_, axes = plt.subplots(2, 4, figsize=(13, 6), layout="constrained")
for band, values in enumerate(coefficients.reshape(4, -1)):
    plot.signal(graph, atoms[band], title=f"atom, band {band}", ax=axes[0, band])
    plot.signal(graph, values, title=f"a disc, band {band}", ax=axes[1, band])

error = np.abs(wavelets.inverse_transform(coefficients) - disc).max()
print(f"frame bounds {np.round(wavelets.frame_bounds_, 3)}, round trip {error:.0e}")
plt.show()
