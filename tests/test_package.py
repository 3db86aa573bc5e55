import ast
import os
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skgraph

PACKAGE = Path(skgraph.__file__).parent

# A part imports only from parts on later lines.
LAYERS = [
    ["plot", "datasets", "_versions"],
    ["link"],
    ["neural"],
    ["features"],
    ["dictionary", "shallow", "_training"],
    ["nn"],
    ["spectral"],
    ["kernels", "_linalg"],
    ["_cluster", "_encoding"],
    ["_base"],
    ["_validation", "_gpu"],
    ["graph"],
    ["_io"],
    ["_compiled", "_memory", "_progress"],
    ["_compat", "_typing"],
]


def output_of(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def module_at(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return parts[:-1] if path.stem == "__init__" else parts


def imports(path):
    """Yield the parts of each name that a file imports, also inside functions."""
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((*module.split("."), alias.name) for alias in node.names)


@pytest.fixture(scope="module")
def uses():
    """Map each module of ours to those of ours that it imports."""
    paths = {module_at(path): path for path in PACKAGE.rglob("*.py")}
    return {
        module: {
            names if names in paths else names[:-1]
            for names in imports(path)
            if names[0] == "skgraph"
        }
        for module, path in paths.items()
    }


def test_importing_loads_nothing_heavy():
    loaded = output_of("import sys, skgraph; print(*sys.modules)").split()
    assert not {"torch", "matplotlib", "numba", "networkx", "dask"} & set(loaded)


def test_imports_point_down(uses):
    depth = {(part,): i for i, parts in enumerate(LAYERS) for part in parts}
    depth[()] = -1  # skgraph/__init__.py
    upward = [
        (module, other)
        for module, others in uses.items()
        for other in others
        if other[1:2] != module[1:2] and depth[other[1:2]] <= depth[module[1:2]]
    ]
    assert upward == []


def test_no_files_import_each_other(uses):
    assert set(TopologicalSorter(uses).static_order()) == set(uses)  # or CycleError


def test_only_its_compatibility_file_imports_private_names_of_a_library():
    libraries = "sklearn", "numba", "joblib", "dask", "distributed", "torch", "skorch"
    for path in PACKAGE.rglob("*.py"):
        for library, *names in imports(path):
            is_private = any(name.startswith("_") for name in names)
            is_private |= library == "numba" and names[:1] in (["core"], ["np"])
            if library in libraries and is_private:
                assert path == PACKAGE / "_compat" / f"{library}.py"


def test_importing_fitting_and_plotting_leave_other_libraries_as_they_were():
    code = """
import copyreg, os, random, warnings
import joblib, matplotlib, matplotlib.pyplot, numba, numpy as np, pandas, scipy.stats
import sklearn.ensemble, skorch, threadpoolctl, torch, networkx

def state():
    return {
        "back ends": dict(joblib.parallel.BACKENDS),
        "environment": dict(os.environ),
        "copyreg": dict(copyreg.dispatch_table),
        "warnings": list(warnings.filters),
        "matplotlib": dict(matplotlib.rcParams),
        "numba": {k: v for k, v in vars(numba.config).items() if k.isupper()},
        "scikit-learn": sklearn.get_config(),
        "numpy": (np.geterr(), np.random.get_state()[1].tolist()),
        "random": random.getstate(),
        "torch": (torch.get_num_threads(), torch.is_grad_enabled()),
        "torch's generator": torch.get_rng_state().tolist(),
        "threads": sorted(map(str, threadpoolctl.threadpool_info())),
    }

torch.set_num_threads(2)
numba.njit(lambda x: x.sum())(np.ones(1))  # what numba does on its first use
before = state()
import skgraph
[getattr(skgraph, name) for name in dir(skgraph)]
data = skgraph.datasets.make_block_model(60, n_features=4, random_state=0)
graph, ids = data.graph, data.graph.ids()
model = skgraph.GCNClassifier(graph=graph, max_epochs=2, n_jobs=1, random_state=0)
skgraph.plot.labels(graph, model.fit(ids, data.target).predict(ids))
print([name for name, value in state().items() if value != before[name]])
"""
    assert output_of(code, MPLBACKEND="agg").strip() == "[]"


def test_a_fit_needs_neither_pyg_nor_torchs_compiler():
    code = """
import sys
sys.modules["torch_geometric"] = None
from skgraph import GCNClassifier
GCNClassifier(graph=[[0, 1], [1, 0]], max_epochs=2).fit([0, 1], [0, 1]).predict([0])
print("torch._dynamo" in sys.modules)
"""
    assert output_of(code).strip() == "False"
