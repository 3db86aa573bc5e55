"""Set up .venv beside this file, if need be, and run a task in it.

python dev.py demo [--cora]   the main job: a grid search over graph networks
python dev.py test [...]      the tests; further arguments go to pytest
python dev.py lint            ruff and mypy
python dev.py docs            the manual and its gallery, in build/html
python dev.py bench [...]     skgraph beside its peers; try --list
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# What each task installs, and the Python command lines that it runs.
TASKS = {
    "demo": (".", ["examples/grid_search.py"]),
    "test": (".[dev]", ["-m pytest"]),
    "lint": (".[dev]", ["-m ruff check", "-m ruff format --check", "-m mypy"]),
    "docs": (".[dev]", ["-m sphinx --fail-on-warning docs build/html"]),
    "bench": (".[dev]", ["-m benchmarks"]),
}


def run(*arguments: str) -> None:
    """Run the environment's Python, and stop if it fails."""
    if status := subprocess.call([PYTHON, *arguments], cwd=ROOT):
        sys.exit(status)


def install(target: str) -> None:
    """Install the project, unless that was done for the same requirements."""
    stamp = ENVIRONMENT / f"installed{target}"
    files = "pyproject.toml", "constraints.txt"
    requirements = b"".join((ROOT / name).read_bytes() for name in files)
    if stamp.exists() and stamp.read_bytes() == requirements:
        return
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run("-m", "pip", "install", "--constraint", "constraints.txt", "--editable", target)
    stamp.write_bytes(requirements)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    target, commands = TASKS[sys.argv[1]]
    install(target)
    for command in commands:
        run(*command.split(), *sys.argv[2:])
