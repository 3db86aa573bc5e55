"""What a bug report needs to know of this installation."""

import platform
import sys
import warnings
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any

_PACKAGES = (
    "numpy scipy pandas scikit-learn joblib threadpoolctl numba torch skorch networkx "
    "clarabel torch-geometric dask matplotlib"
)


def show_versions() -> None:
    """Print the system, the libraries, and the device that ``"auto"`` takes, and why.

    Examples
    --------
    >>> import skgraph
    >>> skgraph.show_versions()  # doctest: +SKIP
    """
    from threadpoolctl import threadpool_info

    from skgraph._gpu.devices import auto_device  # torch is slow to import

    with warnings.catch_warnings(action="ignore"):  # the reason is printed
        device, reason = auto_device()
    sections: dict[str, dict[str, Any]] = {
        "System": {
            "python": sys.version.replace("\n", " "),
            "executable": sys.executable,
            "machine": platform.platform(),
        },
        "Python dependencies": {"skgraph": import_module("skgraph").__version__}
        | {name: _version(name) for name in _PACKAGES.split()},
        "Threads": {
            f"{pool['prefix']} {pool['version'] or ''}".strip(): pool["num_threads"]
            for pool in threadpool_info()
        },
        "Device": {'device="auto"': device, "because": reason},
    }
    for title, facts in sections.items():
        print(f"\n{title}:")
        for name, value in facts.items():
            print(f"{name:>30}: {value}")


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
