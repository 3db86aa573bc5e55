"""Cora, Citeseer and Pubmed, with the public split of Planetoid."""

import io
import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import get_data_home
from sklearn.utils import Bunch

from skgraph.datasets._checksums import COMMIT, SHA256
from skgraph.datasets._common import (
    TEST,
    TRAIN,
    UNUSED,
    VAL,
    node_bunch,
    undirected,
)
from skgraph.datasets._download import read_verified

_UPSTREAM = f"https://raw.githubusercontent.com/kimiyoung/planetoid/{COMMIT}/data"
_N_VAL = 500

# The files number their classes without naming them. These names come from matching
# class sizes, all distinct, with the LINQS releases.
_CLASSES = {
    "cora": [
        "Theory",
        "Reinforcement_Learning",
        "Genetic_Algorithms",
        "Neural_Networks",
        "Probabilistic_Methods",
        "Case_Based",
        "Rule_Learning",
    ],
    "citeseer": ["AI", "ML", "IR", "DB", "Agents", "HCI"],
}

_DESCRIPTION = """\
{title}: scientific papers linked by citations, with their words as features and their
topics as the target. The masks are the public split.

Credit: {credit}. Files and split by Yang, Cohen and Salakhutdinov (2016),
from github.com/kimiyoung/planetoid (MIT licence).
"""


def fetch_cora(
    *,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    base_url: str | None = None,
    n_retries: int = 3,
) -> Bunch:
    """Load the Cora citation graph, downloading it if necessary.

    2,708 papers in 7 classes, with 1,433 binary word features. The public split has
    140 training, 500 validation and 1,000 test nodes.

    Parameters
    ----------
    data_home : str or path-like, default=None
        Files are kept in its subfolder ``planetoid``. By default, scikit-learn's data
        folder.
    download_if_missing : bool, default=True
        If False, raise `OSError` when a file is missing or damaged.
    base_url : str, default=None
        Address of a mirror's folder of ``ind.cora.*`` files. The same checksums
        apply.
    n_retries : int, default=3
        Further attempts after a failed download.

    Returns
    -------
    data : Bunch
        ``graph``, with sparse features; ``target`` and the boolean ``train_mask``,
        ``val_mask`` and ``test_mask``, each of shape (2708,);
        ``target_names``; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import fetch_cora
    >>> fetch_cora().graph.features.shape  # doctest: +SKIP
    (2708, 1433)
    """
    files = _read("cora", data_home, download_if_missing, base_url, n_retries)
    return _assemble("cora", files, credit="Sen et al. (2008)")


def fetch_citeseer(
    *,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    base_url: str | None = None,
    n_retries: int = 3,
) -> Bunch:
    """Load the Citeseer citation graph, downloading it if necessary.

    3,327 papers in 6 classes, with 3,703 binary word features. The public split has
    120 training, 500 validation and 1,000 test nodes. Fifteen papers have neither words
    nor a label: their target is -1 and they are in no mask.

    Parameters
    ----------
    data_home : str or path-like, default=None
        Files are kept in its subfolder ``planetoid``. By default, scikit-learn's data
        folder.
    download_if_missing : bool, default=True
        If False, raise `OSError` when a file is missing or damaged.
    base_url : str, default=None
        Address of a mirror's folder of ``ind.citeseer.*`` files. The same checksums
        apply.
    n_retries : int, default=3
        Further attempts after a failed download.

    Returns
    -------
    data : Bunch
        ``graph``, with sparse features; ``target`` and the boolean ``train_mask``,
        ``val_mask`` and ``test_mask``, each of shape (3327,);
        ``target_names``; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import fetch_citeseer
    >>> fetch_citeseer().graph.features.shape  # doctest: +SKIP
    (3327, 3703)
    """
    files = _read("citeseer", data_home, download_if_missing, base_url, n_retries)
    return _assemble("citeseer", files, credit="Sen et al. (2008)")


def fetch_pubmed(
    *,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    base_url: str | None = None,
    n_retries: int = 3,
) -> Bunch:
    """Load the Pubmed citation graph, downloading it if necessary.

    19,717 papers in 3 classes, with 500 TF-IDF features. The public split has 60
    training, 500 validation and 1,000 test nodes.

    Parameters
    ----------
    data_home : str or path-like, default=None
        Files are kept in its subfolder ``planetoid``. By default, scikit-learn's data
        folder.
    download_if_missing : bool, default=True
        If False, raise `OSError` when a file is missing or damaged.
    base_url : str, default=None
        Address of a mirror's folder of ``ind.pubmed.*`` files. The same checksums
        apply.
    n_retries : int, default=3
        Further attempts after a failed download.

    Returns
    -------
    data : Bunch
        ``graph``, with sparse features; ``target`` and the boolean ``train_mask``,
        ``val_mask`` and ``test_mask``, each of shape (19717,);
        ``target_names``, which is None; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import fetch_pubmed
    >>> fetch_pubmed().graph.features.shape  # doctest: +SKIP
    (19717, 500)
    """
    files = _read("pubmed", data_home, download_if_missing, base_url, n_retries)
    return _assemble("pubmed", files, credit="Namata et al. (2012)")


def _read(
    name: str,
    data_home: str | os.PathLike[str] | None,
    download: bool,
    base_url: str | None,
    n_retries: int,
) -> dict[str, bytes]:
    """Return the verified content of a data set's files, by suffix."""
    folder = Path(get_data_home(data_home), "planetoid")
    base_url = _UPSTREAM if base_url is None else base_url
    files = {}
    for suffix in ("allx", "ally", "tx", "ty", "y", "graph", "test.index"):
        path = folder / f"ind.{name}.{suffix}"
        files[suffix] = read_verified(
            path, SHA256[path.name], f"fetch_{name}", download, base_url, n_retries
        )
    return files


class _Python2Unpickler(pickle.Unpickler):
    """Reads the files without the deprecated NumPy and SciPy names that they hold."""

    def find_class(self, module: str, name: str) -> Any:
        if name == "csr_matrix":
            return sp.csr_matrix
        if name == "dtype":  # stored with integer flags, where NumPy wants booleans
            return lambda code, *flags: np.dtype(code, *map(bool, flags))
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def _assemble(name: str, files: dict[str, bytes], credit: str) -> Bunch:
    """Join the test nodes' rows, stored apart and shuffled, to those of the others."""
    test = np.array(files.pop("test.index").split(), dtype=np.intp)
    parts = {
        suffix: _Python2Unpickler(io.BytesIO(content), encoding="latin1").load()
        for suffix, content in files.items()
    }
    neighbors = parts["graph"]
    n_nodes, n_train = len(neighbors), len(parts["y"])
    sources = np.repeat(list(neighbors), [len(ends) for ends in neighbors.values()])
    targets = np.concatenate(list(neighbors.values()))

    node_of_row = np.concatenate([np.arange(len(parts["ally"])), test])
    rows = sp.vstack([parts["allx"], parts["tx"]], format="coo", dtype=np.float32)
    features = sp.csr_array(
        (rows.data, (node_of_row[rows.row], rows.col)), shape=(n_nodes, rows.shape[1])
    )
    target = np.full(n_nodes, -1)
    target[node_of_row] = np.vstack([parts["ally"], parts["ty"]]).argmax(axis=1)

    split = np.full(n_nodes, UNUSED)
    split[:n_train], split[n_train : n_train + _N_VAL], split[test] = TRAIN, VAL, TEST
    return node_bunch(
        adjacency=undirected(sources, targets, n_nodes),
        features=features,
        target=target,
        target_names=_CLASSES.get(name),
        split=split,
        description=_DESCRIPTION.format(title=name.title(), credit=credit),
    )
