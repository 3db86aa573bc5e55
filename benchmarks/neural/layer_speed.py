"""Time of each built-in layer, ``fit`` plus ``predict``, graph preparation included."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.data import dense_block_model, load
from benchmarks.harness.measure import Contender, isolated, timed
from benchmarks.harness.tables import Verdict

CONTENDERS = [
    Contender("skgraph", "benchmarks.neural.layer_skgraph:like_peers", "skgraph"),
    Contender("PyG, tuned", "benchmarks.neural.layer_pyg:stock"),
    Contender("PyG, restructured by hand", "benchmarks.neural.layer_pyg:restructured"),
]
# How each network differs from 2 layers of 64 units.
NETWORKS = {
    "gat": {},
    "sage": {},
    "sgc": {"n_layers": 1, "lr": 0.2},
    "appnp": {"order": 10},
    "gcnii": {"n_layers": 8},
    "gin": {},
    "graphconv": {},
    "arma": {"max_epochs": 20},  # PyG's epochs are long, and steady
    "agnn": {},
    "linear": {},
}
# Runs shorter than this many seconds are repeated, and the best of three counts.
SHORT_RUN = 1


@dataclass(frozen=True, kw_only=True)
class LayerRaces:
    """Many short races. Each contender runs them all in one process of its own."""

    name: str
    title: str
    load: Callable[[], object]
    networks: dict[str, dict]
    settings: dict
    speedups: dict[str, float]  # the targets other than 3

    def report(self, options):
        data = self.load()
        results = {
            contender: isolated(self.measure, contender, data, options.device)
            for contender in CONTENDERS
            if contender.is_wanted(options)
        }
        return [self.row(conv, results) for conv in self.networks]

    def measure(self, contender, data, device):
        results = {}
        for conv, own in self.networks.items():
            settings = {"conv": conv, "device": device, **self.settings, **own}
            timed(contender, data, settings | {"max_epochs": 1})
            runs = [timed(contender, data, settings)]
            if runs[0][0] < SHORT_RUN:
                runs += [timed(contender, data, settings) for _ in range(2)]
            results[conv] = min(runs)
        return results

    def row(self, conv, results):
        row, target = {"layer": conv}, self.speedups.get(conv, 3)
        for contender, by_conv in results.items():
            seconds, score = by_conv[conv]
            row[contender.name] = f"{seconds:.2f} s ({score:.3f})"
        if len(results) == len(CONTENDERS):
            ours, *peers = (by_conv[conv][0] for by_conv in results.values())
            row["speed-ups"] = ", ".join(f"{peer / ours:.1f}x" for peer in peers)
            row["target"] = Verdict(f"{target}x", min(peers) >= target * ours)
        return row


CITATION = {"weight_decay": 5e-4, "max_epochs": 200}
CASES = [
    LayerRaces(
        name="layers-cora",
        title="Each layer, 100 epochs (GAT 200, ARMA 20), Cora",
        load=partial(load, "cora", unit_rows=True),
        networks=NETWORKS | {"gat": {"max_epochs": 200}},
        settings=CITATION | {"max_epochs": 100},
        speedups={"gat": 5},
    ),
    LayerRaces(
        name="gat-pubmed",
        title="GAT 8 x 8, 200 epochs, Pubmed",
        load=partial(load, "pubmed", unit_rows=True),
        networks={"gat": {}},
        settings=CITATION,
        speedups={"gat": 5},
    ),
    LayerRaces(
        name="layers-dense",
        title="Each layer, 40 epochs (ARMA 20), 10,000 nodes with 128 dense features",
        load=partial(dense_block_model, 10_000),
        networks={"gcn": {}, "chebyshev": {}} | NETWORKS,
        settings={"weight_decay": 0.0, "max_epochs": 40},
        speedups={},
    ),
]
