"""joblib's Dask back end, with large inputs sent once and safe from dying workers.

Left alone, it pickles an estimator's graph into every task, and scatters ``X``, ``y``
and the folds to single workers, whose death ends the search. Calls that involve
nothing of skgraph's still take that path.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import islice
from types import MethodType
from typing import Any

from joblib._dask import DaskDistributedBackend
from sklearn.base import BaseEstimator

from skgraph._base.estimator import GraphEstimator
from skgraph._cluster.shipment import Call, Shipment
from skgraph.graph import Graph

_MOST_SEEN = 1000


class DaskBackend(DaskDistributedBackend):
    """What ``joblib.parallel_config(backend="dask")`` selects."""

    def start_call(self) -> None:
        super().start_call()
        self._shipment = Shipment(self.client, self.data_futures, self.submit_kwargs)

    def stop_call(self) -> None:
        super().stop_call()
        self._shipment.release()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        super().abort_everything(ensure_ready)
        self._shipment.cancel()

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        shipment = self._shipment  # a later call may start before this batch ends
        if any(map(_involves_graph, func.items)):
            func.items = [shipment.send(call) for call in func.items]

        def report_failure(job: Future[Any]) -> None:
            # joblib would wait for ever for a task that Dask has given up on.
            if error := job.exception():
                callback((shipment, error))

        job = super().submit(func, lambda out: callback((shipment, out)))
        job.add_done_callback(report_failure)
        return job

    def retrieve_result_callback(self, outcome: tuple[Shipment, Any]) -> list[Any]:
        shipment, out = outcome
        return [*map(shipment.receive, super().retrieve_result_callback(out))]

    def __reduce__(self) -> tuple[Any, ...]:
        return DaskBackend, ()


def _involves_graph(call: Call) -> bool:
    function, args, kwargs = call
    owner = function.__self__ if isinstance(function, MethodType) else None
    return any(map(_holds_graph, (owner, *args, *kwargs.values())))


def _holds_graph(argument: Any) -> bool:
    """Look for a graph or one of our estimators near the surface of an argument.

    Everybody's calls pass here, so the search is short and runs none of their code.
    """
    found = [argument]
    for value in found:  # which grows meanwhile
        kind = type(value)
        if issubclass(kind, Graph | GraphEstimator):
            return True
        if len(found) < _MOST_SEEN:
            found += islice(_inside(value, kind), _MOST_SEEN // 10)
    return False


def _inside(value: Any, kind: type) -> Iterable[Any]:
    if kind is list or kind is tuple:
        return value
    if issubclass(kind, dict):
        return dict.values(value)
    return vars(value).values() if issubclass(kind, BaseEstimator) else ()
