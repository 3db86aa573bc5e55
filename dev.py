"""Set up an environment beside this file, if need be, and run a task in it.

python dev.py demo [--cora]   the main job: a grid search over graph networks
python dev.py test [...]      the tests; further arguments go to pytest
python dev.py lowest [...]    the tests, on the oldest versions that we allow
python dev.py newest [...]    the tests, on the newest versions, with this Python
python dev.py lint            ruff and mypy
python dev.py docs            the manual and its gallery, in build/html
python dev.py bench [...]     skgraph beside its peers; try --list
python dev.py gpu             all tests and races for a GPU, within ten minutes
"""

import os
import re
import subprocess
import sys
import venv
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYPROJECT = (ROOT / "pyproject.toml").read_text("utf-8")

# What each task installs, and the Python command lines that it runs.
TASKS = {
    "demo": (".", ["examples/grid_search.py"]),
    "test": (".[dev]", ["-m pytest"]),
    "lowest": (".[dev]", ["-m pytest"]),
    "newest": (".[dev]", ["-m pytest"]),
    "lint": (".[dev]", ["-m ruff check", "-m ruff format --check", "-m mypy"]),
    "docs": (".[dev]", ["-m sphinx --fail-on-warning docs build/html"]),
    "bench": (".[dev]", ["-m benchmarks"]),
    "gpu": (".[dev]", ["-m benchmarks.neural.gpu_speed"]),
}


def lower_bounds() -> list[str]:
    """Pin every requirement, those of the extras too, to its lower bound."""
    import tomllib  # here, so that a Python before 3.11 gets as far as pip's message

    project = tomllib.loads(PYPROJECT)["project"]
    groups = project["dependencies"], *project["optional-dependencies"].values()
    lines = "\n".join(line for group in groups for line in group)
    return sorted({"==".join(b) for b in re.findall(r"(\S+)>=([\d.]+)", lines)})


def can_test_here() -> bool:
    """Tell whether the running Python has all that the task ``gpu`` imports."""
    required = PYPROJECT.partition("\ndependencies = [")[2].partition("\n]")[0]
    names = {
        *re.findall(r'"([\w-]+)', required),
        "torch-geometric",
        "pytest",
        "hypothesis",
    }
    return names <= {(d.name or "").lower().replace("_", "-") for d in distributions()}


def run(environment: Path, *arguments: str) -> None:
    """Run the environment's Python, and stop if it fails."""
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if status := subprocess.call([python, *arguments], cwd=ROOT):
        sys.exit(status)


def create(environment: Path) -> None:
    """Make an empty environment, in place of any that is there."""
    venv.create(environment, clear=True, with_pip=True, symlinks=os.name != "nt")


def upgrade(environment: Path, target: str) -> None:
    """Install the project with today's releases, for the Python that runs this file."""
    settings = environment / "pyvenv.cfg"
    version = "version = {}.{}.".format(*sys.version_info)
    if not settings.exists() or version not in settings.read_text("utf-8"):
        create(environment)
    options = "--upgrade", "--upgrade-strategy", "eager"
    run(environment, "-m", "pip", "install", "--editable", target, *options)


def install(environment: Path, target: str, options: list[str]) -> None:
    """Install the project, unless that was done for the same requirements."""
    stamp = environment / f"installed{target}"
    requirements = PYPROJECT + (ROOT / "constraints.txt").read_text("utf-8")
    if stamp.exists() and stamp.read_text("utf-8") == requirements:
        return
    if not (environment / "pyvenv.cfg").exists():
        create(environment)
    run(environment, "-m", "pip", "install", "--editable", target, *options)
    stamp.write_text(requirements, "utf-8")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    task = sys.argv[1]
    target, commands = TASKS[task]
    if task == "gpu" and can_test_here():  # its torch suits the card, and no download
        sys.exit(subprocess.call([sys.executable, *commands[0].split()], cwd=ROOT))
    environment = ROOT / ".venv"
    if task in ("lowest", "newest"):
        environment = ROOT / f".venv-{task}"
        # Two versions of numba would keep overwriting each other's compiled loops.
        os.environ["NUMBA_CACHE_DIR"] = str(environment / "numba")
    if task == "newest":
        upgrade(environment, target)
    elif task == "lowest":
        install(environment, target, lower_bounds())
    else:
        install(environment, target, ["--constraint", "constraints.txt"])
    for command in commands:
        run(environment, *command.split(), *sys.argv[2:])
