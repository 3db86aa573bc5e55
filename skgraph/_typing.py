"""Names for the kinds of argument that public signatures take."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

if TYPE_CHECKING:
    import networkx
    from torch_geometric.data import Data

__all__ = [
    "ArrayLike",
    "EdgesLike",
    "GraphLike",
    "KernelLike",
    "MatrixLike",
    "NodeIds",
    "RandomStateLike",
]


class SupportsAdjacency(Protocol):
    """A `Graph`, whose module imports this one."""

    @property
    def adjacency(self) -> sparse.csr_array: ...


class SupportsBuild(Protocol):
    """A `NeighborsGraph`."""

    def build(self, X: Any) -> SupportsAdjacency: ...


MatrixLike: TypeAlias = ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix
"""A dense or sparse table; or, as the ``X`` of a node estimator, node ids."""

GraphLike: TypeAlias = Union[
    SupportsAdjacency, SupportsBuild, MatrixLike, "networkx.Graph", "Data"
]
EdgesLike: TypeAlias = ArrayLike | pd.DataFrame | Iterable[Sequence[Hashable]]
_Response: TypeAlias = Callable[[np.ndarray], np.ndarray]
KernelLike: TypeAlias = str | _Response | Sequence[str | _Response]
NodeIds: TypeAlias = ArrayLike | Iterable[Hashable]
RandomStateLike: TypeAlias = int | np.random.RandomState | None
