"""A month of hourly readings from weather stations in Brittany."""

import io
import os
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.io import loadmat
from sklearn.datasets import get_data_home
from sklearn.neighbors import kneighbors_graph
from sklearn.utils import Bunch

from skgraph.datasets._download import read_verified
from skgraph.graph import Graph

_UPSTREAM = (
    "https://raw.githubusercontent.com/bgirault-usc/Molene-Dataset/"
    "a32fd4459e8ecaf986477a459b1a50b94dc75ab3/Matlab"
)
_SHA256 = "16ad27be959c32154b9ae01afd993686da8169ea05479f1415f937615379ca78"

# The place of each variable in the file, and what it is.
_VARIABLES = {
    "temperature": (1, "air temperature in kelvin"),
    "wind": (0, "wind speed in m/s, as a mean over 10 minutes"),
}
_EXTRA_STATIONS = [
    "BEG_MEIL",
    "GUISCRIFF",
    "MORLAIX",
    "PLOVAN",
    "SAINT-JOACHIM_SAE",
    "TREGUNC",
]
_N_NEIGHBORS = 5
_MERCATOR_RADIUS = 6_378_137

_DESCRIPTION = """\
Molene: {what}, at {n_stations} weather stations in Brittany, for each of the 744
hours of January 2014. Each station is linked to its five nearest; an edge of length d
weighs exp(-(d / mean length) ** 2).

Credit: Météo-France; prepared by B. Girault (2015). The file is that of
github.com/bgirault-usc/Molene-Dataset (Licence Ouverte / Open Licence, Etalab).
"""


def fetch_molene(
    variable: str = "temperature",
    *,
    all_stations: bool = False,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    base_url: str | None = None,
    n_retries: int = 3,
) -> Bunch:
    """Load hourly weather in Brittany in January 2014, downloading it if necessary.

    Parameters
    ----------
    variable : {"temperature", "wind"}, default="temperature"
        Air temperature in kelvin at 32 stations, or wind speed in m/s at 26.
    all_stations : bool, default=False
        Add the five further stations that the file holds for each variable.
    data_home : str or path-like, default=None
        The file is kept in its subfolder ``molene``. By default, scikit-learn's data
        folder.
    download_if_missing : bool, default=True
        If False, raise `OSError` when the file is missing or damaged.
    base_url : str, default=None
        Address of a mirror's folder with ``gsp_molene_data.mat``. The same checksum
        applies.
    n_retries : int, default=3
        Further attempts after a failed download.

    Returns
    -------
    data : Bunch
        ``graph``, with the stations' names as ``nodes`` and longitude and latitude as
        ``coords``; ``signals``, of shape (744, n_stations), in order of time and with
        none missing; ``altitudes`` in metres; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import fetch_molene
    >>> fetch_molene().graph  # doctest: +SKIP
    Graph(32 nodes, 101 edges, weighted)
    """
    if not isinstance(variable, str) or variable not in _VARIABLES:
        raise ValueError(f"variable must be 'temperature' or 'wind'; got {variable!r}.")
    path = Path(get_data_home(data_home), "molene", "gsp_molene_data.mat")
    base_url = _UPSTREAM if base_url is None else base_url
    content = read_verified(
        path, _SHA256, "fetch_molene", download_if_missing, base_url, n_retries
    )
    place, what = _VARIABLES[variable]
    file = loadmat(io.BytesIO(content), simplify_cells=True, spmatrix=False)
    stored = file["gsp_molene_graphs"][place]
    names = stored["grasp_node_names"]
    kept = all_stations | ~np.isin(names, _EXTRA_STATIONS)

    # The file has web Mercator coordinates.
    east, north, altitudes = stored["coordinates"][kept].T
    longitudes = east / _MERCATOR_RADIUS
    latitudes = np.arctan(np.sinh(north / _MERCATOR_RADIUS))
    places = np.column_stack([latitudes, longitudes])
    edges = sp.csr_array(
        kneighbors_graph(places, _N_NEIGHBORS, mode="distance", metric="haversine")
    )
    edges.data = np.exp(-((edges.data / edges.data.mean()) ** 2))
    coords = np.degrees(places[:, ::-1])
    return Bunch(
        graph=Graph(edges.maximum(edges.T), nodes=names[kept], coords=coords),
        signals=np.ascontiguousarray(stored["data"][0][kept].T),
        altitudes=altitudes,
        DESCR=_DESCRIPTION.format(what=what, n_stations=len(coords)),
    )
