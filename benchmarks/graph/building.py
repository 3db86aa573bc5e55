"""Building a graph from a table of text ids, beside pandas' numbering of those ids."""

from importlib.util import find_spec
from time import process_time

import numpy as np
import pandas as pd

from benchmarks.harness.measure import isolated
from benchmarks.harness.tables import Verdict

DTYPES = "object", "string[python]", "string[pyarrow]"


def table(n_nodes, dtype):
    """Five random edges for each id."""
    ids = np.array([f"user{i}" for i in range(n_nodes)], object)
    ends = np.random.default_rng(0).choice(ids, (2, 5 * n_nodes))
    return pd.DataFrame({"source": ends[0], "target": ends[1]}, dtype=dtype)


def _seconds(job, given):
    start = process_time()
    job(given)
    return process_time() - start


def _row(n_nodes, dtype):
    from skgraph import Graph

    Graph.from_edges(table(30_000, dtype))  # compiles
    edges = table(n_nodes, dtype)
    ends = pd.concat([edges["source"], edges["target"]], ignore_index=True)
    jobs = (Graph.from_edges, edges), (pd.factorize, ends)
    ours, theirs = np.min([[_seconds(*job) for job in jobs] for _ in range(3)], axis=0)
    return {
        "dtype": dtype,
        "ids": f"{n_nodes:,}",
        "edges": f"{len(edges):,}",
        "from_edges": f"{ours:.2f} s",
        "pandas.factorize": f"{theirs:.2f} s",
        "ratio": Verdict("at most 2", ours <= 2 * theirs, f"{ours / theirs:.1f}"),
    }


class TextIds:
    name = "graph-text-ids"
    title = "Graph.from_edges on text ids, over pandas.factorize of the ends"

    def report(self, options):
        dtypes = DTYPES
        if not find_spec("pyarrow"):
            print("Left out: Arrow's strings, since pyarrow is not installed.\n")
            options.left_out.append("pyarrow")
            dtypes = DTYPES[:-1]
        return [isolated(_row, 1_000_000, dtype) for dtype in dtypes]


CASES = [TextIds()]
