"""joblib's Dask back end, with large inputs sent once and safe from dying workers.

Left alone, it pickles an estimator's graph into every task, and scatters ``X``, ``y``
and the folds to single workers, whose death ends the search. Calls that involve
nothing of skgraph's still take that path.
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib._dask import DaskDistributedBackend

from skgraph._base.estimator import graph_steps
from skgraph._cluster.shipment import Call, Shipment
from skgraph.graph import Graph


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
    values = [getattr(function, "__self__", None), *args, *kwargs.values()]
    has_estimator = next(graph_steps(values), None) is not None
    return has_estimator or any(isinstance(value, Graph) for value in values)
