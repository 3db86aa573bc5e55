"""What a new process pays before it runs at full speed.

Nothing heavy may be imported at the top of this module: imports are what it times.
"""

import os
import subprocess
import sys
from dataclasses import dataclass
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.harness.measure import Contender, isolated, timed
from benchmarks.harness.tables import Verdict

SKGRAPH = Contender("skgraph", "benchmarks.neural.node_skgraph:fit_predict", "skgraph")
PYG = Contender("PyG, tuned", "benchmarks.neural.node_pyg:tuned")
_STEPS = """
from time import process_time
for step in [
    "import pandas, sklearn",
    "import skgraph",
    "graph = skgraph.Graph([[0, 1], [1, 0]], features=[[0, 1], [1, 0]])",
    "from skgraph import GCNClassifier",
    "GCNClassifier(graph=graph, max_epochs=1).fit([0, 1], [0, 1])",
]:
    start = process_time()
    exec(step)
    print(process_time() - start)
"""


@dataclass(frozen=True)
class FirstCall:
    name: str
    title: str

    def report(self, options):
        settings = {"conv": "gcn", "device": options.device}
        rows = []
        with TemporaryDirectory() as cache:
            if SKGRAPH.is_wanted(options):
                # The first process fills the empty cache for the second.
                _, cold = isolated(_start, SKGRAPH, settings, cache)
                imports, warm = isolated(_start, SKGRAPH, settings, cache)
                rows += [
                    _row("skgraph: imports", imports),
                    _row("skgraph: first fit's extra, compiled before", warm, limit=2),
                    _row("skgraph: first fit's extra, never compiled", cold, limit=4),
                ]
            if PYG.is_wanted(options):
                settings["weight_decay"] = 5e-4
                imports, extra = isolated(_start, PYG, settings, cache)
                rows += [
                    _row("PyG: imports", imports),
                    _row("PyG: first fit's extra", extra),
                ]
        return rows


@dataclass(frozen=True)
class Imports:
    name: str
    title: str

    def report(self, options):
        command = [sys.executable, "-c", _STEPS]
        runs = [map(float, subprocess.check_output(command).split()) for _ in range(5)]
        base, ours, graph, classifier, fit = map(min, zip(*runs, strict=True))
        return [
            _row("importing pandas and scikit-learn", base),
            _row("then importing skgraph", ours, limit=0.3),
            _row("then a first Graph", graph),
            _row("then importing a classifier", classifier),
            _row("then a first fit, of one epoch", fit),
        ]


def _start(contender, settings, cache):
    """Return the seconds of the imports, and of the first fit less a warm one."""
    os.environ["NUMBA_CACHE_DIR"] = cache
    start = perf_counter()
    resolve_name(contender.entry)
    imports = perf_counter() - start
    data = resolve_name("benchmarks.data:load")("cora")
    first, *later = (timed(contender, data, settings)[0] for _ in range(3))
    return imports, first - min(later)


def _row(step, seconds, limit=None):
    row = {"step": step, "time": f"{seconds:z.2f} s"}
    if limit is not None:
        row["target"] = Verdict(f"under {limit} s", seconds < limit)
    return row


CASES = [
    Imports("imports", "Processor time up to a first fit, best of five"),
    FirstCall("first-call", "First call in a new process, default GCN, Cora"),
]
