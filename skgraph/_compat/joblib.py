"""Every private name of joblib that skgraph uses. Importing this loads Dask."""

from joblib._dask import DaskDistributedBackend

__all__ = ["DaskDistributedBackend"]
