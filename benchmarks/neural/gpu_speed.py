"""All tests and races for a GPU, on synthetic data, within ten minutes."""

import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from time import perf_counter

from benchmarks.data import dense_block_model
from benchmarks.harness import runner
from benchmarks.harness.limits import within
from benchmarks.harness.measure import Contender, Skip
from benchmarks.harness.to_score import Job, rows_of
from benchmarks.neural.node_speed import COMPILED, RESTRUCTURED, SKGRAPH, TUNED

TESTS = Path(__file__).parents[2] / "tests"
GRAPHED = Contender(
    "PyG, compiled to CUDA graphs", "benchmarks.neural.node_pyg:graphed"
)
# The seconds that each part may take.
LIMITS = {"tests": 190, "product": 25, "accuracies": 35}
RACERS = {SKGRAPH: 45, TUNED: 40, RESTRUCTURED: 35, COMPILED: 80, GRAPHED: 110}


@dataclass
class GpuCheck:
    name = "gpu"
    title = "On a GPU: the tests, GCN and SAGE to a given accuracy, the sparse product"

    sizes: tuple = (3_000, 2, 64), (170_000, 3, 256)  # nodes, layers, hidden units
    max_epochs: int = 100  # of the peers
    columns: tuple = 1, 2, 4, 16, 64, 256
    tests: Path = TESTS
    runs_on: str = "cuda"
    faults: list = field(default_factory=list)

    def report(self, options):
        if not (device := options.device).startswith(self.runs_on):
            raise Skip("needs a GPU; run python dev.py gpu.")
        outcomes = self._part("tests", LIMITS["tests"], run_tests, self.tests)
        self.faults += [(test, how) for test, how in outcomes if how == "failed"]
        counts = Counter(how for _, how in outcomes)
        goals = self._part("accuracies", LIMITS["accuracies"], goals_of, self, device)
        results = {}
        for racer, limit in RACERS.items():
            if racer.is_wanted(options):
                args = racer, goals, self.max_epochs, device
                for job, result in self._part(racer.name, limit, race, *args):
                    results.setdefault(job, {})[racer] = result
        args = self.sizes[-1][0], self.columns, device
        products = self._part("product", LIMITS["product"], time_products, *args)
        return {
            "Tests": [
                {how: str(counts[how]) for how in ("passed", "failed", "skipped")}
            ],
            "Time to a validation accuracy": [
                row
                for job, goal, _ in goals
                for row in _rows(job, goal, results.get(job, {}))
            ],
            "One sparse product": products,
            "Faults": [{"part": part, "outcome": how} for part, how in self.faults],
        }

    def _part(self, name, seconds, function, *args):
        print(f"{name}: at most {seconds} s", flush=True)
        found, fault = within(seconds, function, *args)
        if fault:
            self.faults.append((name, fault))
        return found


def run_tests(send, folder):
    """Send the name and the outcome of each test that is marked ``gpu``."""
    import pytest

    class Sender:
        def pytest_runtest_logreport(self, report):
            if report.when == "call" or not report.passed:
                send((report.nodeid, report.outcome))
            if report.failed:  # pytest's own summary is lost if time runs out
                print(report.longreprtext, flush=True)

    files = sorted(folder.rglob("test_*.py"))
    files = [str(f) for f in files if re.search(r"mark\.gpu", f.read_text("utf-8"))]
    if pytest.main(["-q", "-m", "gpu", *files], plugins=[Sender()]) > 1:
        raise RuntimeError("pytest did not run the tests.")


def goals_of(send, check, device):
    """Send each job, its goal, and the way of PyG's stock layers to it."""
    for size, conv in product(check.sizes, ("gcn", "sage")):
        job, data = _job((conv, *size), check.max_epochs, device)
        send(((conv, *size), *job.find_goal(TUNED, data)))


def race(send, racer, goals, max_epochs, device):
    """Send the outcome of each job."""
    for shape, goal, way in goals:
        if racer == RESTRUCTURED and shape[0] != "gcn":
            continue
        job, data = _job(shape, max_epochs, device)
        if racer not in (SKGRAPH, TUNED):
            way = job.find_way(racer, data, goal, way)
        send((shape, job.measure(racer, data, goal, way)))


def time_products(send, n_nodes, columns, device):
    """Compare our product with that of torch's CSR tensors, which is cuSPARSE's."""
    import torch
    from torch.utils.benchmark import Timer

    from skgraph.nn import SparseMatrix, propagate

    resolve_name(TUNED.entry)  # it silences torch's warnings about CSR tensors
    matrix = dense_block_model(n_nodes).adjacency.astype("float32")
    ours = SparseMatrix.from_scipy(matrix, device)
    parts = map(torch.tensor, (matrix.indptr, matrix.indices, matrix.data))
    theirs = torch.sparse_csr_tensor(*parts, matrix.shape).to(device)
    for width in columns:
        x = torch.rand(n_nodes, width, device=device)
        vectors = x.squeeze(1)  # one signal takes cuSPARSE's product with a vector
        torch.testing.assert_close(
            propagate(ours, x).squeeze(1), theirs @ vectors, rtol=1e-4, atol=1e-4
        )
        names = {"propagate": propagate, "A": ours, "B": theirs, "x": x, "v": vectors}
        times = [
            Timer(code, globals=names).timeit(50).mean  # it waits for the GPU
            for code in ("propagate(A, x)", "B @ v")
        ]
        cells = [f"{1e6 * seconds:,.0f} µs" for seconds in times]
        send({"columns": str(width), "skgraph": cells[0], "cuSPARSE": cells[1]})


def _job(shape, max_epochs, device):
    conv, n_nodes, n_layers, units = shape
    settings = {"conv": conv, "n_layers": n_layers, "hidden_units": units}
    settings["device"] = device
    job = Job(settings=settings, contenders=[], max_epochs=max_epochs, n_seeds=1)
    return job, dense_block_model(n_nodes)


def _rows(shape, goal, outcomes):
    conv, n_nodes, n_layers, units = shape
    label = f"{conv.upper()} {n_layers} x {units}, {n_nodes:,} nodes"
    for i, row in enumerate(rows_of(outcomes, goal, speedup=2)):
        yield {"job": "" if i else label, **row}


CASES = [GpuCheck()]


def main():
    if not resolve_name("torch.cuda:is_available")():
        sys.exit("torch finds no CUDA GPU here, so nothing was run or written.")
    check, start = GpuCheck(), perf_counter()
    runner.run(check, device="cuda")
    print(f"It took {perf_counter() - start:.0f} s.")
    sys.exit(bool(check.faults))


if __name__ == "__main__":
    main()
