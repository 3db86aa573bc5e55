"""Time of an epoch on whole graphs, from graphs that are in each side's own type."""

from dataclasses import dataclass
from importlib import import_module
from time import perf_counter

from benchmarks.harness.measure import Contender, isolated
from benchmarks.harness.tables import Verdict
from benchmarks.neural.graph_data import load_graphs

SPEEDUP = 4
N_EPOCHS = 4
CONTENDERS = [
    Contender("skgraph", "benchmarks.neural.graph_skgraph:fit", "skgraph"),
    Contender("PyG, DataLoader", "benchmarks.neural.graph_pyg:stock"),
    Contender("PyG, batches cut by hand", "benchmarks.neural.graph_pyg:cut"),
    Contender("PyG, cut by hand, CSR", "benchmarks.neural.graph_pyg:cut_csr"),
]


def measure(contender, data, device):
    """Return the seconds of a fit over its epochs, after a warm-up, and its loss."""
    name, function = contender.entry.split(":")
    module = import_module(name)
    prepared = module.prepare(data)
    for n_epochs in 1, N_EPOCHS:
        if contender.role == "skgraph":
            import_module("skgraph.graph").clear_cache()
        start = perf_counter()
        settings = {"device": device, "max_epochs": n_epochs, "batch_size": 64}
        loss = getattr(module, function)(prepared, **settings)
    return (perf_counter() - start) / N_EPOCHS, loss


@dataclass(frozen=True)
class Epochs:
    name: str
    title: str
    data: str

    def report(self, options):
        data, rows, ours = load_graphs(self.data), [], None
        for contender in CONTENDERS:
            if not contender.is_wanted(options):
                continue
            seconds, loss = isolated(measure, contender, data, options.device)
            row = {"set-up": contender.name, "epoch": f"{seconds:.3f} s"}
            row["loss"] = f"{loss:.3f}"
            if contender.role == "skgraph":
                ours = seconds
            elif ours:
                row["skgraph's speed-up"] = f"{seconds / ours:.1f}x"
                row["target"] = Verdict(f"{SPEEDUP}x", seconds / ours >= SPEEDUP)
            rows.append(row)
        return rows


CASES = [
    Epochs(f"graphs-{name.lower()}", f"GIN 3 x 64, batches of 64, {name}", name.lower())
    for name in ("NCI1", "PROTEINS")
]
