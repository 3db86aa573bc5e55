"""
Classify nodes from a few labels
================================

Each of 1,797 images of digits is linked to its ten nearest, and only 100 have a label.
A graph convolutional network labels the rest. Given a file name, the script saves its
picture there; the README's is ``docs/static/digits.png``.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

from skgraph import GCNClassifier, plot
from skgraph.datasets import load_digits_graph

data = load_digits_graph()
graph, y, train, test = data.graph, data.target, data.train_mask, data.test_mask

model = GCNClassifier(graph=graph, random_state=0).fit(graph.ids(train), y[train])
predicted = model.predict(graph.ids())
accuracy = np.mean(predicted[test] == y[test])
print(f"Test accuracy: {accuracy:.1%}")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
known = np.where(train, y, np.nan)
plot.labels(graph, known, title=f"{train.sum()} labels", ax=left, s=14)
left.get_legend().remove()
plot.labels(graph, predicted, title=f"predicted: {accuracy:.0%} right", ax=right, s=8)
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
    Image.open(sys.argv[1]).convert("RGB").quantize().save(sys.argv[1])  # smaller
else:
    plt.show()
