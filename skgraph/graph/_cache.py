"""One store per process for what is derived from graphs.

Entries are keyed by a graph's content, so they also serve the copies of a graph
that a parallel search sends to its workers.
"""

import hashlib
import io
import os
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from scipy import sparse

from skgraph._io.mapped import source_of, unchanged
from skgraph.graph._convert.tables import read_only
from skgraph.graph._graph import Graph

MAX_BYTES = 512 * 2**20
MAX_ENTRIES = 32

_Function = TypeVar("_Function", bound=Callable[..., sparse.csr_array])

_entries: OrderedDict[Hashable, sparse.csr_array] = OrderedDict()
_kept: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire,
        after_in_parent=_lock.release,
        after_in_child=_lock.release,
    )


def per_graph(function: _Function) -> _Function:
    """Keep the matrices that ``function(graph, ...)`` returns, and share them."""

    @wraps(function)
    def cached(graph: Graph, *args: Any, **kwargs: Any) -> sparse.csr_array:
        # What comes from a file may point into it, so other graphs must not get it.
        adjacency = unchanged(graph._parts["adjacency"])
        sources = source_of(adjacency.data), source_of(adjacency.indices)
        content = graph._fingerprint, *(s and s.identity for s in sources)
        key = function, content, args, frozenset(kwargs.items())
        matrix = _entries.get(key)
        if matrix is None:
            matrix = function(graph, *args, **kwargs)
            matrix.sum_duplicates()  # SciPy would do it later, and in place
        with _lock:
            _entries[key] = matrix
            _entries.move_to_end(key)
            while _is_too_full():
                _entries.popitem(last=False)
        return read_only(matrix)

    return cast(_Function, cached)


def kept_for(owner: Any) -> dict[Hashable, Any]:
    """Return a store that lives as long as its owner, and is never pickled with it.

    What goes in must not refer to the owner. `clear_cache` empties it.
    """
    with _lock:
        return _kept.setdefault(owner, {})


def digest(value: Any) -> bytes:
    """Return a key for a store. Equal values that were made alike share it."""
    pickler = pickle.Pickler(file := io.BytesIO(), protocol=4)
    pickler.fast = True  # no references back, which would tell copies apart
    try:
        pickler.dump(value)
    except (ValueError, RecursionError):  # an id may be an object that refers to itself
        pickle.dump(value, file := io.BytesIO())
    return hashlib.sha256(file.getbuffer()).digest()


def clear_cache() -> None:
    """Free the operators kept for recent graphs; they are computed again on demand."""
    with _lock:
        _entries.clear()
        _kept.clear()


def _is_too_full() -> bool:
    """The newest entry stays whatever its size, since it is in use."""
    size = sum(m.data.nbytes + m.indices.nbytes for m in _entries.values())
    return len(_entries) > (1 if size > MAX_BYTES else MAX_ENTRIES)
