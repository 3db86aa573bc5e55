"""The one form in which every data set is returned, and checks of arguments."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Bunch

from skgraph.graph import Graph

# The part of the split that a node belongs to.
TRAIN, VAL, TEST, UNUSED = range(4)


def node_bunch(
    *,
    adjacency: sp.csr_array,
    features: np.ndarray | sp.csr_array | None,
    target: np.ndarray,
    target_names: Sequence[str] | None,
    split: np.ndarray,
    description: str,
) -> Bunch:
    """Gather the parts of a node classification data set."""
    return Bunch(
        graph=Graph(adjacency, features=features),
        target=np.asarray(target, dtype=np.int64),
        target_names=None if target_names is None else np.array(target_names),
        train_mask=split == TRAIN,
        val_mask=split == VAL,
        test_mask=split == TEST,
        DESCR=description,
    )


def undirected(sources: np.ndarray, targets: np.ndarray, n_nodes: int) -> sp.csr_array:
    """Return the symmetric boolean adjacency in which repeated pairs are one edge."""
    present = np.ones(len(sources), dtype=bool)
    edges = sp.csr_array((present, (sources, targets)), shape=(n_nodes, n_nodes))
    return edges + edges.T


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, integer: bool = False
) -> None:
    """Refuse all but a finite number from ``low`` to ``high``, both included."""
    kind, noun = (Integral, "an integer") if integer else (Real, "a finite number")
    span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
    message = f"{name} must be {noun} {span}; got {value!r}."
    if isinstance(value, bool) or not isinstance(value, kind):
        raise TypeError(message)
    if not (low <= float(value) <= high and np.isfinite(float(value))):
        raise ValueError(message)
