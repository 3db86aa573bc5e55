import ast
import os
import subprocess
import sys
from pathlib import Path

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
    ["_compiled", "_storage", "_memory", "_progress"],
]


def output_of(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (
                f"{node.module}.{alias.name}".split(".") for alias in node.names
            )


def test_importing_loads_nothing_heavy():
    loaded = output_of("import sys, skgraph; print(*sys.modules)").split()
    assert not {"torch", "matplotlib", "numba", "networkx"} & set(loaded)


def test_imports_point_down():
    depth = {part: i for i, parts in enumerate(LAYERS) for part in parts}
    for path in PACKAGE.glob("*/*.py"):
        own = path.parent.name
        used = {names[1] for names in imports(path) if names[0] == "skgraph"} - {own}
        assert [part for part in used if depth[part] <= depth[own]] == [], path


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
