"""Searches on Dask. Importing this loads no Dask."""

from typing import Any


def dask_backend(**options: Any) -> Any:
    """Return a joblib back end for Dask that sends a graph to each worker once.

    Select it with ``joblib.parallel_config(backend=skgraph.dask_backend())``. Unlike
    ``backend="dask"``, it also survives the death of a worker.

    Parameters
    ----------
    **options
        Those of joblib's ``"dask"`` back end, such as ``client`` and ``workers``.
    """
    try:
        from skgraph._cluster.backend import DaskBackend
    except ModuleNotFoundError as error:
        raise ImportError(
            'dask_backend needs Dask. Run: pip install "dask[distributed]"'
        ) from error
    return DaskBackend(**options)
