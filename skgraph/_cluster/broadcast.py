"""The large inputs of one parallel call, each held by a Dask task of its own.

The scheduler keeps a task's arguments, so it can restore an input that died with a
worker. It copies the input to each worker that needs it, and frees all copies when
the future is dropped or the client goes away.
"""

import copy
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import dask
import joblib
import numpy as np
import pandas as pd
from distributed import Client, Future
from scipy import sparse

from skgraph._base.estimator import GraphEstimator
from skgraph._cluster.packing import pack, unpack
from skgraph.graph import Graph

# Fewer numbers, or graphs in a list, cost less to repeat than to keep track of.
MIN_SIZE = 10_000
MIN_GRAPHS = 50

Call = tuple[Callable[..., Any], Any, dict[str, Any]]

# The graphs of the task that is running, for the parallel calls nested in it.
_at_hand: ContextVar[dict[str, Graph] | None] = ContextVar("graphs", default=None)
_config_lock = threading.Lock()


class Broadcast:
    """Turns calls into small tasks, and their replies back into results."""

    def __init__(
        self,
        client: Client,
        n_threads: int,
        scattered: dict[int, Future],
        options: dict[str, Any],
    ) -> None:
        self._client, self._n_threads, self._scattered = client, n_threads, scattered
        self._placement = {
            name: options[name]
            for name in ("workers", "allow_other_workers")
            if name in options
        }
        self._borrowed = _at_hand.get() or {}
        self._graphs = dict(self._borrowed)
        self._by_id: dict[int, Future] = {
            id(graph): Future(key, client) for key, graph in self._borrowed.items()
        }
        self._by_content: dict[str, Future] = {}
        self._watchers: list[Any] = []
        self._pins: weakref.WeakKeyDictionary[Future, Any] = weakref.WeakKeyDictionary()

    def send(self, call: Call) -> Call:
        """Return a call that has futures in place of the large inputs."""
        _, args, kwargs = call
        arguments = {id(value) for value in (*args, *kwargs.values())}
        matrix_parts: set[int] = set()
        needed: dict[str, Future] = {}

        def name(value: Any) -> str | None:
            if isinstance(value, Future):
                future = value
            elif id(value) in arguments and id(value) in self._scattered:
                future = self._scattered[id(value)]
            elif (isinstance(value, Graph) or id(value) in arguments) and _large(value):
                future = self._share_object(value)
            elif id(value) in matrix_parts and _large(value):
                future = self._share_content(value)
            else:
                matrix_parts.update(map(id, _parts_of_bare_graph(value)))
                return None
            needed[str(future.key)] = future
            return str(future.key)

        try:
            packed = pack(call, name)
        except Exception as error:  # raised in Dask's event loop, it would be lost
            return _fail, (error,), {}
        return _run, (packed, list(needed), list(needed.values())), {}

    def receive(self, result: Any) -> Any:
        """Return a task's result, with the caller's own graphs back in it."""
        if isinstance(result, _Reply):
            return unpack(result.packed, self._graphs)
        return result

    def release(self) -> None:
        """Let the cluster forget everything."""
        for held in (self._watchers, self._pins, self._by_id, self._by_content):
            held.clear()

    def cancel(self) -> None:
        """Withdraw the inputs, and with them the unfinished tasks that need them."""
        futures = [*self._by_id.values(), *self._by_content.values()]
        own = [future for future in futures if future.key not in self._borrowed]
        if loop := self._client.loop:
            loop.add_callback(self._client.cancel, own, asynchronous=True)

    def _share_object(self, value: Any) -> Future:
        key, by_id = id(value), self._by_id
        if key not in by_id:
            future = by_id[key] = self._upload(value)
            # An id stands for its object only while that lives.
            if isinstance(value, list):
                self._watchers.append(value)
            else:
                self._watchers.append(weakref.ref(value, lambda _: by_id.pop(key, 0)))
            if isinstance(value, Graph):
                self._graphs[str(future.key)] = value
        return by_id[key]

    def _share_content(self, array: np.ndarray) -> Future:
        """Recognise the copies of a bare matrix that ``clone`` makes for each task."""
        content = joblib.hash(array)
        if content not in self._by_content:
            self._by_content[content] = self._upload(array)
        return self._by_content[content]

    def _upload(self, value: Any) -> Future:
        key = f"skgraph-input-{uuid4().hex}"
        # Dask warns of large tasks because they tend to repeat their data.
        quiet = {"distributed.admin.large-graph-warning-threshold": 2**62}
        with _config_lock, dask.config.set(quiet):
            future = self._client.submit(
                _keep, _Input(value), key=key, **self._placement
            )
        self._pins[future] = self._pin(future)
        return future

    def _pin(self, future: Future) -> list[Future]:
        """Keep the copies on idle workers, for as long as the returned futures live.

        Dask drops all but one copy for each task that waits for it, and joblib submits
        only a few at a time. These tasks wait for one that no worker can run.
        """
        client, n = self._client, self._n_threads
        never = client.submit(int, resources={"skgraph-pin": 1}, pure=False)
        return list(client.map(_wait, [future] * n, [never] * n, pure=False))


@dataclass(eq=False, repr=False)
class _Input:
    """Hides a value's size, or Dask would keep tasks on the first worker to have it."""

    value: Any


@dataclass(eq=False, repr=False)
class _Reply:
    packed: bytes


def _large(value: Any) -> bool:
    if isinstance(value, Graph):
        parts = [value.adjacency, value.edge_features, value.coords]
        parts += [nodes.features for nodes in value._node_sets.values()]
        return sum(part.size for part in parts if part is not None) >= MIN_SIZE
    if isinstance(value, list):  # the X of an estimator for whole graphs
        return len(value) >= MIN_GRAPHS and isinstance(value[0], Graph)
    is_table = isinstance(value, np.ndarray | pd.DataFrame | pd.Series)
    return (is_table or sparse.issparse(value)) and value.size >= MIN_SIZE


def _parts_of_bare_graph(value: Any) -> list[Any]:
    """Return the arrays of an estimator's ``graph``, or of a matrix in a grid."""
    if isinstance(value, GraphEstimator):
        value = getattr(value, "graph", None)
        if isinstance(value, np.ndarray):
            return [value]
    if sparse.issparse(value):
        return [*vars(value).values(), *getattr(value, "coords", ())]
    return []


def _keep(held: _Input) -> _Input:
    return held


def _wait(*needed: Any) -> None:
    pass


def _fail(error: Exception) -> None:
    raise error


def _run(packed: bytes, names: list[str], inputs: list[Any]) -> _Reply:
    """Make a call on a worker. Graphs never change, so they need not travel back."""
    named, graphs = dict(zip(names, inputs, strict=True)), {}
    for name, held in named.items():
        if isinstance(held, _Input):
            named[name] = held.value
            if isinstance(held.value, Graph):
                graphs[name] = held.value
            else:  # a task may change it in place
                named[name] = copy.deepcopy(held.value)
    function, args, kwargs = unpack(packed, named)
    token = _at_hand.set(graphs)
    try:
        result = function(*args, **kwargs)
    finally:
        _at_hand.reset(token)
    known = {id(graph): name for name, graph in graphs.items()}
    return _Reply(pack(result, lambda value: known.get(id(value))))
