"""Searches on Dask. Importing this extends joblib's back end, and loads no Dask."""

from importlib.util import find_spec
from typing import Any

import joblib


def _dask_backend(**options: Any) -> Any:
    if find_spec("distributed") is None:
        raise ImportError(
            "joblib's Dask back end needs the extra skgraph[dask]. Run: pip install "
            "dask distributed"
        )
    from skgraph._cluster.backend import DaskBackend

    return DaskBackend(**options)


joblib.register_parallel_backend("dask", _dask_backend)
