"""Time and memory of sampled training and exact prediction on millions of nodes."""

from dataclasses import dataclass
from time import perf_counter

from benchmarks.harness.measure import isolated, peak_rss
from benchmarks.harness.tables import Verdict


def run(n_nodes, device):
    """Generate, fit and predict in this process; return what each stage took."""
    from skgraph import SAGEClassifier
    from skgraph.datasets import make_block_model

    row, start = {}, perf_counter()

    def lap(stage):
        nonlocal start
        row[stage] = f"{perf_counter() - start:.1f} s"
        start = perf_counter()

    shape = {"n_classes": 47, "n_features": 100, "mean_degree": 48.3}
    data = make_block_model(n_nodes, **shape, train_fraction=0.08, random_state=0)
    graph, y, train = data.graph, data.target, data.train_mask
    lap("generate")
    model = SAGEClassifier(
        graph=graph, hidden_units=128, batch_size=512, max_epochs=1, device=device
    )
    model.set_params(random_state=0).fit(graph.ids(train), y[train])
    lap("fit")
    predicted = model.predict(graph.ids())
    lap("predict all")
    return {
        "nodes": f"{n_nodes:,}",
        "edges": f"{graph.n_edges:,}",
        "labels": f"{train.sum():,}",
        **row,
        "peak RSS": f"{peak_rss() / 1e9:.1f} GB",
        "accuracy": f"{(predicted == y)[data.test_mask].mean():.3f}",
        "target": Verdict("8 GB", peak_rss() < 8e9),
    }


@dataclass(frozen=True)
class Scale:
    name = "sage-scale"
    title = "SAGE 2 x 128, one epoch and all predictions: time and memory"

    def report(self, options):
        return [isolated(run, n, options.device) for n in (250_000, 2_500_000)]


CASES = [Scale()]
