"""GCN and SAGE beside PyG's set-ups for a GPU; run these with ``--device cuda``."""

from dataclasses import dataclass, replace
from functools import partial

from benchmarks.data import dense_block_model, load
from benchmarks.harness.measure import Contender, Race, Skip
from benchmarks.neural import sage_speed
from benchmarks.neural.node_speed import COMPILED, PAPER, RESTRUCTURED, SKGRAPH, TUNED

GRAPHED = Contender(
    "PyG, compiled to CUDA graphs", "benchmarks.neural.node_pyg:graphed"
)
LARGE = {"n_layers": 3, "hidden_units": 256, "weight_decay": 0.0, "max_epochs": 200}
JOBS = {
    "cora": ("2 x 16, Cora", partial(load, "cora", unit_rows=True), PAPER),
    "dense": ("3 x 256, 170,000 nodes", dense_block_model, LARGE),
}


@dataclass(frozen=True, kw_only=True)
class GpuRace(Race):
    speedup: float = 2

    def report(self, options):
        if options.device == "cpu":
            raise Skip("needs --device cuda.")
        return super().report(options)


def full_batch(conv, name):
    title, data, settings = JOBS[name]
    return GpuRace(
        name=f"gpu-{conv}-{name}",
        title=f"On a GPU: {conv.upper()} {title}, 200 epochs",
        load=data,
        contenders=[SKGRAPH, TUNED, COMPILED, GRAPHED]
        + [RESTRUCTURED] * (conv == "gcn"),
        settings={"conv": conv, **settings},
        warm_up={"max_epochs": 10},
    )


def sampled():
    race = sage_speed.CASES[0]
    compiled = replace(
        race.contenders[1],
        name="PyG + pyg-lib, layers trimmed and compiled",
        entry="benchmarks.neural.sage_pyg:supervised_compiled",
    )
    changes = {
        "name": "gpu-sage-sampled",
        "title": f"On a GPU: {race.title}",
        "contenders": [*race.contenders, compiled],
        "speedup": 2,
    }
    return GpuRace(**vars(race) | changes)


CASES = [*(full_batch(c, name) for c in ("gcn", "sage") for name in JOBS), sampled()]
