"""skgraph's side of the races on signals."""

from skgraph import ChebNetSignalClassifier


def epoch(data, *, order, n_batches, device):
    """Coarsen the graph and run one epoch; return its mean loss."""
    signals, y, adjacency, _ = data
    model = ChebNetSignalClassifier(
        graph=adjacency,
        order=order,
        max_epochs=1,
        lr=1e-3,
        schedule="constant",
        weight_decay=1e-4,
        random_state=0,
        device=device,
    )
    model.fit(signals[: 100 * n_batches], y[: 100 * n_batches])
    return model.history_[-1, "train_loss"]
