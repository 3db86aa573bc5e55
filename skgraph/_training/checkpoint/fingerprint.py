"""Telling, across processes and runs, whether two fits get the same things.

A pickle would copy the features, and differs with what an object has cached.
"""

import hashlib
import io
import logging
import threading
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sized
from functools import partial
from pickle import PicklingError
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from skorch.callbacks import Callback

from skgraph._training.checkpoint.code import code_parts, is_by_value
from skgraph.graph import Graph, as_graph
from skgraph.graph._convert.foreign import is_from

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_CHUNK_SIZE = 2**20
# Code merely holds on to these.
_HANDLES = (
    logging.Logger,
    io.TextIOBase,
    type(threading.Lock()),
    type(threading.RLock()),
)


def fingerprint(value: Any, seen: dict[int, Any] | None = None) -> str:
    """Return a digest of data or of a parameter, reading arrays piece by piece."""
    digest = hashlib.sha256()
    for piece in _pieces(value, dict(seen or {})):
        digest.update(piece)
    return digest.hexdigest()


def _pieces(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """``seen`` has the containers around a value, and all code that was read."""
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
    elif id(value) not in seen:
        seen[id(value)] = value
        yield b"("
        for part in _parts(value, partial(fingerprint, seen=seen)):
            yield from _pieces(part, seen)
        yield b")"
        if not is_by_value(value):
            del seen[id(value)]
    elif is_by_value(value):
        yield f"#{list(seen).index(id(value))},".encode()


def _parts(value: Any, digest: Callable[[Any], str]) -> Any:
    """Return the simpler things that make a value what it is."""
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, OrderedDict):
        return value.items()
    if isinstance(value, dict):  # one made from a set has another order in each run
        return sorted(value.items(), key=lambda item: digest(item[0]))
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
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
    if isinstance(value, type | FunctionType | ModuleType):
        return code_parts(value)
    if isinstance(value, _HANDLES):
        return ()
    if isinstance(value, BuiltinFunctionType):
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
        if graph._parts["relations"]:
            typed = [*graph._node_sets.values(), *graph._relations]
            return graph.adjacency, graph.coords, [vars(part) for part in typed]
        return graph.adjacency, graph.nodes, *tables
    if isinstance(value, Callback):
        given = {n: v for n, v in vars(value).items() if not n.endswith("_")}
        return type(value), {name: _setting(one) for name, one in given.items()}
    if isinstance(value, BaseEstimator) and not isinstance(value, FrozenEstimator):
        return type(value), changed(value, value.get_params(deep=False))
    if isinstance(value, CodeType):  # wherever in its file it stands
        value = value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
    try:
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(2)
    except (TypeError, PicklingError) as error:
        raise ValueError(
            f"checkpoint and distributed compare the data and parameters of fits, and "
            f"cannot read the {type(value).__name__} among them, or among the values "
            "that their code uses. Pass arrays, lists and objects that can be pickled, "
            "and let a function open or make anything else itself."
        ) from error
    if isinstance(recipe, str):
        return (
            [recipe, value.__wrapped__] if hasattr(value, "__wrapped__") else [recipe]
        )
    parts = (list(part) if isinstance(part, Iterator) else part for part in recipe[1:])
    return type(value), *parts


def _setting(value: Any) -> Any:
    """Leave out where a callback reports to, such as TensorBoard's writer."""
    is_record = isinstance(value, list | tuple | dict | Namespace | SimpleNamespace)
    if not (is_record or callable(value) or is_by_value(type(value))):
        try:
            cloudpickle.dumps(value)
        except (TypeError, PicklingError, RuntimeError):
            return {}
    return value


def changed(estimator: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out the defaults, to which a later release may add."""

    def is_default(name: str, value: Any) -> bool:
        default = getattr(type(estimator), name, None)
        is_simple = type(value) in ATOMS or type(value) is tuple
        return is_simple and repr(value) == repr(default)

    return {n: value for n, value in settings.items() if not is_default(n, value)}
