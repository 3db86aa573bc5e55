"""
Carry labels to another graph
=============================

The source graph links sharp images of digits, all labelled. The target graph links
blurred ones, of which one per class has a label. For 60 blurred images the sharp
original is known, and those are the matched pairs.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from skgraph import LabelSpreading, NeighborsGraph, WaveletDomainAdapter, plot

sharp, digits = load_digits(return_X_y=True)
blurred = sharp.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)
source, target = NeighborsGraph().build(sharp), NeighborsGraph().build(blurred)

labelled = np.arange(10)
matched = np.random.default_rng(0).choice(range(10, len(digits)), 60, replace=False)
others = np.setdiff1d(target.nodes, [*labelled, *matched])

models = {
    "target labels alone": LabelSpreading(graph=target),
    "with the source": WaveletDomainAdapter(
        graph=target,
        source_graph=source,
        source_labels=digits,
        pairs=np.c_[matched, matched],
    ),
}
_, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    predicted = model.fit(labelled, digits[labelled]).predict(target.ids())
    title = f"{name}: accuracy {np.mean((predicted == digits)[others]):.2f}"
    print(title)
    plot.labels(target, predicted, title=title, ax=ax, s=12)
plt.show()
