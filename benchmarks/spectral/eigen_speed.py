"""The lowest eigenvectors of the Laplacian: time, memory and correctness.

Peers take minutes on the graphs that do not suit them, so each run has a time limit.
"""

import multiprocessing
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

from benchmarks.harness.measure import Contender, Skip, peak_rss, timed

# A set-up is correct if no eigenvalue is further off than this, relative to itself.
MAX_ERROR = 1e-4
# Runs shorter than this many seconds are repeated, and the best of three counts.
SHORT_RUN = 6

CONTENDERS = [
    Contender("skgraph", "benchmarks.spectral.eigen_runs:skgraph", "skgraph"),
    Contender("scikit-network", "benchmarks.spectral.eigen_runs:scikit_network"),
    Contender("scikit-learn, arpack", "benchmarks.spectral.eigen_runs:arpack"),
    Contender("scikit-learn, tol 1e-6", "benchmarks.spectral.eigen_runs:arpack_loose"),
    Contender("scikit-learn, amg", "benchmarks.spectral.eigen_runs:amg"),
    Contender("scikit-learn, lobpcg", "benchmarks.spectral.eigen_runs:lobpcg"),
]
SCIKIT_NETWORK, TUNED_ARPACK = CONTENDERS[1], CONTENDERS[3]


@dataclass(frozen=True)
class Eigenvectors:
    graph: str
    n_components: int
    time_limit: float
    is_planar: bool = False  # the reference can factorise it
    has_all_peers: bool = False  # or only the one that is fastest on its kind

    @property
    def name(self):
        return f"eigen-{self.n_components}-{self.graph}"

    @property
    def title(self):
        return f"{self.n_components} eigenvectors of {self.graph}"

    def report(self, options):
        adjacency = load_adjacency(self.graph)
        exact = reference(adjacency, self.n_components, self.is_planar)
        rows, ours = [], None
        fastest = TUNED_ARPACK if self.is_planar else SCIKIT_NETWORK
        contenders = CONTENDERS if self.has_all_peers else [CONTENDERS[0], fastest]
        for contender in filter(lambda c: c.is_wanted(options), contenders):
            rows.append({"set-up": contender.name})
            result = self._run(contender, adjacency)
            if result is None:
                rows[-1]["time"] = f"over {self.time_limit} s"
                continue
            seconds, values, peak = result
            error = np.abs(values / exact - 1).max()
            rows[-1] |= {
                "time": f"{seconds:.2f} s",
                "eigenvalue error": f"{error:.0e}",
                "correct": "yes" if error <= MAX_ERROR else "no",
                "peak RSS": f"{peak / 1e6:,.0f} MB",
            }
            if contender.role == "skgraph":
                ours = seconds
            elif ours and error <= MAX_ERROR:
                rows[-1]["skgraph's speed-up"] = f"{seconds / ours:.1f}x"
        return rows

    def _run(self, contender, adjacency):
        """Return the best of up to three runs in a new process, or None if too slow."""
        settings = {"n_components": self.n_components}
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(_warm_up, (contender,))
            runs = []
            while not runs or (len(runs) < 3 and runs[0][0] < SHORT_RUN):
                pending = pool.apply_async(_measure, (contender, adjacency, settings))
                try:
                    seconds, embedding, peak = pending.get(self.time_limit)
                except multiprocessing.TimeoutError:
                    break
                runs.append((seconds, eigenvalues(adjacency, embedding), peak))
        return min(runs, key=lambda run: run[0], default=None)


def load_adjacency(name):
    """Without self-loops, which the peers treat in different ways."""
    path = Path(os.environ.get("SKGRAPH_TEST_DATA", ""), f"{name}.npz")
    if not path.exists():
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    with np.load(path) as file:
        edges, shape = file["edges"], (int(file["n_nodes"]),) * 2
    edges = edges[edges[:, 0] != edges[:, 1]]
    entries = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape)
    return entries.maximum(entries.T)


def reference(adjacency, n_components, is_planar):
    """Return the lowest eigenvalues above 0 by ARPACK, far more exactly than needed."""
    matrix = sparse.csgraph.laplacian(adjacency, normed=True).tocsc()
    options = {"sigma": -1e-9} if is_planar else {"which": "SA"}
    values = eigsh(
        matrix, n_components + 1, tol=1e-10, return_eigenvectors=False, **options
    )
    return np.sort(values)[1:]


def eigenvalues(adjacency, embedding):
    """Return the eigenvalues that the span of an embedding stands for."""
    degrees = adjacency.sum(axis=1)
    centred = embedding - np.average(embedding, axis=0, weights=degrees)
    weighted = centred * degrees[:, None]
    energy = centred.T @ (weighted - adjacency @ centred)
    return linalg.eigvalsh(energy, centred.T @ weighted)


def _warm_up(contender):
    """Import and compile, on a long and a compact graph."""
    for offsets in ([1], [1, 5, 23, 111]):
        edges = sparse.diags_array(
            [1.0] * len(offsets), offsets=offsets, shape=(500, 500)
        )
        timed(contender, sparse.csr_array(edges + edges.T), {"n_components": 2})


def _measure(contender, adjacency, settings):
    return *timed(contender, adjacency, settings), peak_rss()


CASES = [
    Eigenvectors(graph, n_components, time_limit, is_planar, n_components == 16)
    for n_components, time_limit in [(16, 8), (128, 45)]
    for graph, is_planar in [
        ("pubmed", False),
        ("github", False),
        ("mesh_igea", True),
        ("road_ny", True),
    ]
] + [
    Eigenvectors("road_ne", 16, 45, is_planar=True),
    *(Eigenvectors(graph, 16, 8) for graph in ("coauthor_cs", "tolokers", "actor")),
]
