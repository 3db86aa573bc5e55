"""The recorded result of each case: ``benchmarks/results/<case>.json``."""

import json
import os
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.harness.tables import without_verdicts

RESULTS = Path(__file__).parents[1] / "results"
PACKAGES = [
    *("numpy", "scipy", "scikit-learn", "numba", "torch", "torch-geometric"),
    *("pygsp", "scikit-network", "spams-bin", "fastnode2vec", "gensim", "nodevectors"),
]


def environment(device):
    """Return the release, machine and versions that a run measures."""
    versions = {"python": platform.python_version()}
    for name in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    machine = f"{_processor()}, {os.cpu_count()} cores"
    if device.startswith("cuda"):
        machine += f", {resolve_name('torch.cuda:get_device_name')(device)}"
    if threads := os.environ.get("OMP_NUM_THREADS"):
        machine += f", OMP_NUM_THREADS={threads}"
    return {
        "release": resolve_name("skgraph:__version__"),
        "machine": machine,
        "device": device,
        "versions": versions,
    }


def _processor():
    with suppress(OSError):
        if found := re.search(
            r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()
        ):
            return found[1]
    return platform.processor() or platform.machine()


def read(name):
    """Return a case's record, or None. It may hold a ``note`` on that one run."""
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else None


def write(name, tables, facts):
    """Replace a case's record."""
    tables = {caption: without_verdicts(rows) for caption, rows in tables.items()}
    text = json.dumps({**facts, "tables": tables}, indent=1, ensure_ascii=False)
    (RESULTS / f"{name}.json").write_text(f"{text}\n", "utf-8", newline="\n")


def set_ups(name):
    """Name the contenders that have a row in a case's record."""
    tables = record["tables"].values() if (record := read(name)) else []
    return {row["set-up"] for rows in tables for row in rows if "set-up" in row}
