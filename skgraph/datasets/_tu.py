"""The TU collections of small graphs, such as molecules and proteins."""

import io
import os
import re
import zipfile
import zlib
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import get_data_home
from sklearn.utils import Bunch

from skgraph._memory import require_memory
from skgraph.datasets._download import read_verified
from skgraph.graph import Graph
from skgraph.graph._convert.tables import take_rows

_UPSTREAM = "https://www.chrsmrrs.com/graphkerneldatasets"
_WHOLE_NUMBERS = ("A", "graph_indicator", "graph_labels", "node_labels", "edge_labels")
_ATTRIBUTES = ("graph_attributes", "node_attributes", "edge_attributes")

_CREDIT = """\
{name}: {n_graphs:,} graphs with {n_nodes:,} nodes in all.

Credit: TUDataset, Morris et al. (2020), and the authors that the notes below name.

"""


def fetch_tu(
    name: str,
    *,
    attributes: bool = True,
    sha256: str | None = None,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    base_url: str | None = None,
    n_retries: int = 3,
) -> Bunch:
    """Load a collection of graphs from TUDataset, downloading it if necessary.

    Parameters
    ----------
    name : str
        Such as ``"MUTAG"``, ``"NCI1"``, ``"PROTEINS"`` or ``"IMDB-BINARY"``.
    attributes : bool, default=True
        Whether the numeric attributes of nodes and edges, if the set has any, follow
        their one-hot labels as features.
    sha256 : str, default=None
        The checksum that the archive must have at every load.
    data_home : str or path-like, default=None
        The archive is kept in its subfolder ``tu``. By default, scikit-learn's data
        folder.
    download_if_missing : bool, default=True
        If False, raise `OSError` when the archive is missing.
    base_url : str, default=None
        Address of a mirror's folder with ``<name>.zip``.
    n_retries : int, default=3
        Further attempts after a failed download.

    Returns
    -------
    data : Bunch
        ``graphs``, an object array of `Graph`; ``target``, with classes from 0 or
        numbers to predict; ``target_names``, the classes' values in the files, or
        None; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import fetch_tu
    >>> fetch_tu("MUTAG").graphs[0]  # doctest: +SKIP
    Graph(17 nodes, 19 edges, 7 features)
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f"name must be that of a set, such as 'MUTAG'; got {name!r}.")
    path = Path(get_data_home(data_home), "tu", f"{name}.zip")
    base_url = _UPSTREAM if base_url is None else base_url
    content = read_verified(
        path, sha256, "fetch_tu", download_if_missing, base_url, n_retries
    )
    try:
        tables, notes = _read_archive(content, name)
        graphs = _graphs(tables, attributes)
        target, names = _target(tables, len(graphs))
    except (zipfile.BadZipFile, zlib.error, _FormatError) as error:
        raise OSError(
            f"{path} is damaged, or no TU data set: {error}. Delete it and try again."
        ) from error
    sizes = {"n_graphs": len(graphs), "n_nodes": len(tables["graph_indicator"])}
    description = _CREDIT.format(name=name, **sizes) + notes
    return Bunch(graphs=graphs, target=target, target_names=names, DESCR=description)


class _FormatError(Exception):
    """The files are not as the format says."""


def _read_archive(content: bytes, name: str) -> tuple[dict[str, np.ndarray], str]:
    """Return the tables by the end of their names, and the notes."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {PurePosixPath(m.filename).name: m for m in archive.infolist()}
        require_memory(
            8 * sum(member.file_size for member in members.values()),
            f"Reading {name}",
            "Choose a smaller set.",
        )
        tables = {}
        for part in _WHOLE_NUMBERS + _ATTRIBUTES:
            if member := members.get(f"{name}_{part}.txt"):
                with archive.open(member) as file:
                    tables[part] = _read_table(file, part)
        notes = archive.read(members["README.txt"]) if "README.txt" in members else b""
    if lacking := [part for part in _WHOLE_NUMBERS[:2] if part not in tables]:
        raise _FormatError(f"it lacks {name}_{lacking[0]}.txt")
    return tables, notes.decode(errors="replace")


def _read_table(file: Any, part: str) -> np.ndarray:
    dtype = np.int64 if part in _WHOLE_NUMBERS else np.float64
    try:
        frame = pd.read_csv(file, header=None, dtype=dtype, skipinitialspace=True)
    except ValueError as error:
        raise _FormatError(f"its table {part} holds other than numbers") from error
    return frame.to_numpy()


def _graphs(tables: dict[str, np.ndarray], attributes: bool) -> np.ndarray:
    owners, edges = tables["graph_indicator"][:, 0], tables["A"] - 1
    if owners[0] != 1 or not np.isin(np.diff(owners), (0, 1)).all():
        raise _FormatError("its graphs are not numbered 1, 2, ... in order")
    if edges.shape[1] != 2 or not 0 <= edges.min() <= edges.max() < len(owners):
        raise _FormatError("its edges are not pairs of its nodes")
    if (owners[edges[:, 0]] != owners[edges[:, 1]]).any():
        raise _FormatError("an edge joins two graphs")
    features = _features(tables, "node", len(owners), attributes)
    edge_features = _features(tables, "edge", len(edges), attributes)
    # This sorts the edges, and keeps the first of any repeats.
    _, kept = np.unique(edges[:, 0] * len(owners) + edges[:, 1], return_index=True)
    sources, targets = edges[kept].T
    indptr = sources.searchsorted(np.arange(len(owners) + 1))
    graphs = np.empty(owners[-1], dtype=object)
    bounds = owners.searchsorted(np.arange(1, len(graphs) + 2))
    for i, (start, stop) in enumerate(pairwise(bounds)):
        first, last = indptr[start], indptr[stop]
        pattern = targets[first:last] - start, indptr[start : stop + 1] - first
        graphs[i] = Graph(
            sp.csr_array((np.ones(last - first), *pattern), (stop - start,) * 2),
            features=take_rows(features, slice(start, stop)),
            edge_features=take_rows(edge_features, kept[first:last]),
        )
    return graphs


def _features(
    tables: dict[str, np.ndarray], kind: str, n_rows: int, attributes: bool
) -> np.ndarray | None:
    """Return the one-hot labels of the nodes or of the edges, then their attributes."""
    blocks = []
    if (labels := _table(tables, f"{kind}_labels", n_rows)) is not None:
        columns = [(column, np.unique(column)) for column in labels.T]
        require_memory(
            9 * n_rows * sum(len(values) for _, values in columns),
            f"One-hot encoding the labels of {n_rows:,} {kind}s",
            "Choose a smaller set.",
        )
        blocks += [column[:, None] == values for column, values in columns]
    numbers = _table(tables, f"{kind}_attributes", n_rows)
    if attributes and numbers is not None:
        blocks.append(numbers)
    return np.hstack(blocks, dtype=np.float32) if blocks else None


def _target(tables: dict[str, np.ndarray], n_graphs: int) -> tuple[np.ndarray, Any]:
    labels = _table(tables, "graph_labels", n_graphs)
    if labels is not None and labels.shape[1] == 1:
        names, codes = np.unique(labels[:, 0], return_inverse=True)
        return codes, names
    values = _table(tables, "graph_attributes", n_graphs) if labels is None else labels
    if values is None:
        raise _FormatError("it has neither labels nor attributes for its graphs")
    return np.array(values[:, 0] if values.shape[1] == 1 else values), None


def _table(tables: dict[str, np.ndarray], part: str, n_rows: int) -> np.ndarray | None:
    table = tables.get(part)
    if table is not None and len(table) != n_rows:
        raise _FormatError(f"its table {part} has {len(table)} rows, not {n_rows}")
    return table
