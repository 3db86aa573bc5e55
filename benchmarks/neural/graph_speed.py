"""Time to a validation accuracy on whole graphs, from a SciPy matrix for each."""

from functools import partial

from benchmarks.harness.measure import DGL, Contender
from benchmarks.harness.to_score import Job, ToScore
from benchmarks.neural.graph_data import load_graphs

CONTENDERS = [
    Contender("skgraph", "benchmarks.neural.graph_skgraph:validation", "skgraph"),
    Contender("PyG by hand", "benchmarks.neural.graph_pyg:by_hand"),
    Contender("DGL by hand", "benchmarks.neural.graph_dgl:by_hand", python=DGL),
    Contender("PyG, stock batches", "benchmarks.neural.graph_pyg:stock", "tutorial"),
]

CASES = [
    ToScore(
        name=f"graphs-{name.lower()}",
        title=f"GIN 3 x 64, batches of 64, {name}",
        load=partial(load_graphs, name.lower()),
        job=Job(settings={}, contenders=CONTENDERS, max_epochs=most, has_schedule=True),
        speedup=2.5,
        shows_default=False,
    )
    for name, most in (("NCI1", 30), ("PROTEINS", 30))
]
