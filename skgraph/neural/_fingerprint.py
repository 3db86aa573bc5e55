"""Telling, across processes and runs, whether two fits get the same things.

A pickle would copy the features, and differs with what an object has cached.
"""

import copyreg
import hashlib
from collections import OrderedDict
from collections.abc import Iterator, Sized
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from skorch.callbacks import Callback

from skgraph.graph import Graph, as_graph
from skgraph.graph._foreign import is_from
from skgraph.neural._code import ATOMS, class_parts, function_parts, setting

_CHUNK_SIZE = 2**20


def fingerprint(value: Any) -> str:
    """Return a digest of data or of a parameter, reading arrays piece by piece."""
    digest = hashlib.sha256()
    for piece in _pieces(value, ()):
        digest.update(piece)
    return digest.hexdigest()


def _pieces(value: Any, parents: tuple[int, ...]) -> Iterator[Any]:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    elif isinstance(value, np.ma.MaskedArray):
        value = np.ma.getmaskarray(value), value.compressed()
    if type(value) in ATOMS:
        yield f"{value!r},".encode()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype}{value.shape}".encode()
        flags: Any = ["external_loop", "buffered", "zerosize_ok"]
        for chunk in np.nditer(value, flags, order="C", buffersize=_CHUNK_SIZE):
            yield np.ascontiguousarray(chunk).view(np.uint8)
    elif isinstance(value, list | tuple) and ATOMS.issuperset(map(type, value)):
        yield repr(list(value)).encode()
    elif id(value) not in parents:
        yield b"("
        for part in _parts(value):
            yield from _pieces(part, (*parents, id(value)))
        yield b")"


def _parts(value: Any) -> Any:
    """Return the simpler things that make a value what it is."""
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, OrderedDict):
        return value.items()
    if isinstance(value, dict):  # one made from a set has another order in each run
        return sorted(value.items(), key=lambda item: fingerprint(item[0]))
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, np.ndarray):
        starts = range(0, value.size, _CHUNK_SIZE)
        return (value.flat[start : start + _CHUNK_SIZE].tolist() for start in starts)
    if isinstance(value, torch.Tensor):
        return [value.to_dense().numpy(force=True)]
    if sparse.issparse(value):
        matrix = value.tocsr()
        return matrix.shape, matrix.indptr, matrix.indices, matrix.data
    if isinstance(value, pd.DataFrame):
        columns = (column.array for _, column in value.items())
        return value.index, value.columns, *columns
    if isinstance(value, pd.Series):
        return value.index, value.array
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return [np.asarray(value)]
    if isinstance(value, type):
        return class_parts(value)
    if isinstance(value, BuiltinFunctionType | ModuleType):
        return getattr(value, "__module__", ""), value.__name__
    if is_from("torch_geometric", value) and hasattr(type(value), "edge_stores"):
        return [value.to_dict()]
    if isinstance(value, torch.utils.data.Dataset) and isinstance(value, Sized):
        return (value[i] for i in range(len(value)))
    if isinstance(value, Graph) or (
        is_from("networkx", value) and hasattr(value, "adj")
    ):
        graph = as_graph(value)
        tables = graph.features, graph.edge_features, graph.coords
        return graph.adjacency, graph.nodes, *tables
    if isinstance(value, FunctionType):
        return function_parts(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, Callback):
        given = {n: v for n, v in vars(value).items() if not n.endswith("_")}
        return type(value), setting(given)
    if isinstance(value, BaseEstimator) and not isinstance(value, FrozenEstimator):
        return type(value), changed(value, value.get_params(deep=False))
    try:
        reducer = copyreg.dispatch_table.get(type(value))  # as pickle finds it
        recipe = reducer(value) if reducer else value.__reduce_ex__(2)
    except TypeError as error:
        raise ValueError(
            f"checkpoint and distributed compare the data and parameters of fits, and "
            f"cannot read the {type(value).__name__} among them. Pass arrays, lists "
            "and objects that can be pickled."
        ) from error
    if isinstance(recipe, str):
        return [recipe]
    parts = (list(part) if isinstance(part, Iterator) else part for part in recipe[1:])
    return type(value), *parts


def changed(estimator: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out the defaults, to which a later release may add."""

    def is_default(name: str, value: Any) -> bool:
        default = getattr(type(estimator), name, None)
        is_simple = type(value) in ATOMS or type(value) is tuple
        return is_simple and repr(value) == repr(default)

    return {n: value for n, value in settings.items() if not is_default(n, value)}
