"""Searches on Dask. Importing this extends joblib's back end, and loads no Dask."""

from typing import Any

import joblib


def _dask_backend(**options: Any) -> Any:
    from skgraph._cluster.backend import DaskBackend

    return DaskBackend(**options)


joblib.register_parallel_backend("dask", _dask_backend)
