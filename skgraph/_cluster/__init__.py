"""Searches on Dask. Importing this extends joblib's back end, and loads no Dask."""

from typing import Any

import joblib


def _dask_backend(**options: Any) -> Any:
    from joblib._dask import DaskDistributedBackend, distributed

    if distributed is None:  # joblib says what to install
        return DaskDistributedBackend(**options)
    from skgraph._cluster.backend import DaskBackend

    return DaskBackend(**options)


# A back end that someone else has registered under this name stays.
_registered = joblib.parallel.BACKENDS.get("dask")
if _registered is None or getattr(_registered, "__module__", None) == "joblib._dask":
    joblib.register_parallel_backend("dask", _dask_backend)
