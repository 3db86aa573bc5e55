"""The road network of Minnesota."""

import io
import os
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.io import loadmat
from sklearn.datasets import get_data_home
from sklearn.utils import Bunch

from skgraph.datasets._common import undirected
from skgraph.datasets._download import read_verified
from skgraph.graph import Graph

_UPSTREAM = (
    "https://raw.githubusercontent.com/epfl-lts2/pygsp/v0.6.1/pygsp/data/pointclouds"
)
_SHA256 = "a3cbf534020de2e4cf10fe0d5ba57e903466f5712e757f74e28e0bb91027de08"
_BRIDGE = 348, 354

_DESCRIPTION = """\
Minnesota: road junctions, with their longitude and latitude, linked by roads.

Credit: D. Gleich (MatlabBGL). The file is that of github.com/epfl-lts2/pygsp
(BSD 3-clause licence).
"""


def fetch_minnesota(
    *,
    connected: bool = True,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    base_url: str | None = None,
    n_retries: int = 3,
) -> Bunch:
    """Load the road network of Minnesota, downloading it if necessary.

    Parameters
    ----------
    connected : bool, default=True
        Add the one edge that joins two stray nodes to the rest, and give all edges
        weight 1, as PyGSP does. If False, the graph is as stored.
    data_home : str or path-like, default=None
        The file is kept in its subfolder ``minnesota``. By default, scikit-learn's
        data folder.
    download_if_missing : bool, default=True
        If False, raise `OSError` when the file is missing or damaged.
    base_url : str, default=None
        Address of a mirror's folder with ``minnesota.mat``. The same checksum applies.
    n_retries : int, default=3
        Further attempts after a failed download.

    Returns
    -------
    data : Bunch
        ``graph``, of 2,642 nodes with longitude and latitude as ``coords``; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import fetch_minnesota
    >>> fetch_minnesota().graph  # doctest: +SKIP
    Graph(2,642 nodes, 3,304 edges)
    """
    path = Path(get_data_home(data_home), "minnesota", "minnesota.mat")
    base_url = _UPSTREAM if base_url is None else base_url
    content = read_verified(
        path, _SHA256, "fetch_minnesota", download_if_missing, base_url, n_retries
    )
    stored = loadmat(io.BytesIO(content), variable_names=["A", "xy"], spmatrix=False)
    roads = sp.coo_array(stored["A"])
    if connected:
        ends = np.column_stack([roads.coords, _BRIDGE])
        roads = undirected(ends[0], ends[1], roads.shape[0])
    return Bunch(graph=Graph(roads, coords=stored["xy"]), DESCR=_DESCRIPTION)
