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
    ["plot", "datasets"],
    ["link"],
    ["neural"],
    ["dictionary", "shallow"],
    ["nn"],
    ["spectral"],
    ["kernels"],
    ["_cluster"],
    ["_base", "_gpu"],
    ["graph"],
    ["_storage"],
    ["_migrations"],
    ["_compiled", "_memory", "_progress"],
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
    assert not {"torch", "matplotlib", "numba", "networkx"} & set(loaded)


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


def test_one_file_imports_private_names_of_scikit_learn():
    users = {
        path.name
        for path in PACKAGE.rglob("*.py")
        for names in imports(path)
        if names[0] == "sklearn" and any(name.startswith("_") for name in names)
    }
    assert users == {"sklearn_private.py"}


def test_a_fit_needs_neither_pyg_nor_torchs_compiler():
    code = """
import sys
sys.modules["torch_geometric"] = None
from skgraph import GCNClassifier
GCNClassifier(graph=[[0, 1], [1, 0]], max_epochs=2).fit([0, 1], [0, 1]).predict([0])
print("torch._dynamo" in sys.modules)
"""
    assert output_of(code).strip() == "False"
