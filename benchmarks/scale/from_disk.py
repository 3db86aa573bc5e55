"""Training from a mapped file beside training in memory, and one-node predictions."""

import re
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np
from numpy.lib.format import open_memmap
from scipy import sparse

from benchmarks.harness.measure import Skip, isolated
from benchmarks.harness.tables import Verdict

N_CLASSES, N_LABELS, N_HELD_OUT = 8, 25_600, 2_560
SHAPES = {  # nodes, neighbours, features
    "wide features": (4_000_000, 10, 256),
    "many edges": (2_000_000, 50, 16),
}


def write_graph(folder, n_nodes, degree, width):
    """Save a graph that is never in memory: a shuffled ring with random chords."""
    from skgraph import Graph

    rng = np.random.default_rng(0)
    chords = rng.choice(np.arange(1, n_nodes // 2 // N_CLASSES), degree // 2, False)
    chords = N_CLASSES * chords + (np.arange(len(chords)) % 3 == 2)  # a third cross
    place = rng.permutation(n_nodes).astype(np.int32)
    node_at, y = place.argsort().astype(np.int32), place % N_CLASSES
    layouts = {"X": ("f4", width), "indices": ("i4", degree), "data": ("f8", degree)}
    files = {name: folder / f"{name}.npy" for name in layouts}
    X, indices, data = (
        open_memmap(files[name], "w+", dtype, (n_nodes, columns))
        for name, (dtype, columns) in layouts.items()
    )
    for start in range(0, n_nodes, 2**14):
        rows = slice(start, start + 2**14)
        ends = place[rows, None] + np.concatenate([chords, -chords])
        indices[rows], data[rows] = np.sort(node_at.take(ends, mode="wrap")), 1
        rng.random(dtype=np.float32, out=X[rows])
        X[rows, :N_CLASSES] += np.eye(N_CLASSES)[y[rows]] / 2
    X, indices, data = (np.load(file, mmap_mode="r") for file in files.values())
    arrays = data.ravel(), indices.ravel(), degree * np.arange(n_nodes + 1, dtype="i4")
    graph = Graph(sparse.csr_array(arrays, (n_nodes, n_nodes)), features=X)
    graph.save(folder / "graph.npz")
    np.save(folder / "y.npy", y.astype(np.int8))
    for file in files.values():
        file.unlink()


def allocated():
    """Return the bytes of this process's memory that no file on a disk backs."""
    status = Path("/proc/self/status").read_text()
    return 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)))


def train(folder, mmap, predicts_all=True):
    """Load, fit and predict in this process, which a thread watches."""
    from skgraph import Graph, SAGEClassifier

    def watch():
        nonlocal peak
        while True:
            peak = max(peak, allocated())
            sleep(0.005)

    def timed(job):
        start = perf_counter()
        return job(), f"{perf_counter() - start:.1f} s"

    peak = imports = allocated()
    threading.Thread(target=watch, daemon=True).start()
    graph, loading = timed(lambda: Graph.load(folder / "graph.npz", mmap=mmap))
    y, held = np.load(folder / "y.npy"), np.arange(N_LABELS, N_LABELS + N_HELD_OUT)
    size = "auto" if mmap else 512
    model = SAGEClassifier(graph=graph, batch_size=size, max_epochs=2, random_state=0)
    _, fitting = timed(lambda: model.fit(np.arange(N_LABELS), y[:N_LABELS]))
    accuracy, scoring = timed(lambda: model.score(held, y[held]))
    row = {
        "load": loading,
        "fit": fitting,
        "second epoch": f"{model.history_[-1, 'dur']:.2f} s",
        f"score {N_HELD_OUT:,}": scoring,
        "accuracy": f"{accuracy:.4f}",
        "peak": f"{peak / 1e6:,.0f} MB",
        "above imports": f"{(peak - imports) / 1e6:,.0f} MB",
        "target": Verdict("1 GB", peak < 1e9) if mmap else "",
    }
    if predicts_all:
        row["predict all"] = timed(lambda: model.predict(graph.ids()))[1]
        row["peak then"] = f"{peak / 1e6:,.0f} MB"
    return row


def one_node(folder, mmap):
    """Return the median time of a prediction for one string id, after the first."""
    import skgraph
    from skgraph import Graph

    graph = Graph.load(folder / "graph.npz", mmap=mmap)
    ids = np.char.add("node ", np.arange(graph.n_nodes).astype(str))
    graph = Graph(graph.adjacency, features=graph.features, nodes=ids)
    y, row = np.load(folder / "y.npy"), {}
    for name in "GCN", "SAGE", "GAT", "ChebNet", "SAGEEmbedder":
        if name == "SAGEEmbedder":  # it would train on all nodes
            model = skgraph.SAGEEmbedder(graph=graph.subgraph(ids[:999]), max_epochs=1)
            call = skgraph.with_graph(model.fit(ids[:2]), graph).transform
        else:
            model = getattr(skgraph, f"{name}Classifier")(graph=graph, max_epochs=1)
            call = model.set_params(batch_size=64).fit(ids[:64], y[:64]).predict
        times = []
        for node in np.random.default_rng(0).choice(ids, 32).tolist():
            start = perf_counter()
            call([node])
            times.append(perf_counter() - start)
        row[name] = f"{1e3 * np.median(times[1:]):.1f} ms"
    return row


def both_ways(job, shapes):
    rows = []
    for name, shape in shapes.items():
        with TemporaryDirectory(dir=".") as temporary:  # /tmp may be memory
            folder = Path(temporary)
            isolated(write_graph, folder, *shape)
            size = f"{(folder / 'graph.npz').stat().st_size / 1e9:.1f} GB"
            for way, mmap in {"mapped": True, "in memory": False}.items():
                facts = {"graph": name, "file": size, "held": way}
                rows.append(facts | isolated(job, folder, mmap))
    return rows


@dataclass(frozen=True)
class FromDisk:
    name = "from-disk"
    title = "SAGE 2 x 64 on the CPU, from a mapped file and in memory"

    def report(self, options):
        if sys.platform != "linux":
            raise Skip("only Linux tells allocated memory from mapped pages.")
        return both_ways(train, SHAPES)


@dataclass(frozen=True)
class OneNode:
    name = "one-node"
    title = "A two-layer model's answer for one node of degree 10, with 32 features"

    def report(self, options):
        return both_ways(one_node, {f"{n:,}": (n, 10, 32) for n in (1000, 1_000_000)})


CASES = [FromDisk(), OneNode()]
