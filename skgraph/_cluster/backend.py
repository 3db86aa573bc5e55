"""joblib's Dask back end, with large inputs sent once and safe from dying workers.

Left alone, it pickles an estimator's graph into every task, and scatters ``X``, ``y``
and the folds to single workers, whose death ends the search.
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import joblib

from skgraph._cluster.broadcast import Broadcast, Call
from skgraph._compat.joblib import DaskDistributedBackend


class DaskBackend(DaskDistributedBackend):
    """What `skgraph.dask_backend` returns."""

    def configure(self, *args: Any, **kwargs: Any) -> int:
        self._n_threads: int = super().configure(*args, **kwargs)
        return self._n_threads

    def start_call(self) -> None:
        super().start_call()
        self._broadcast = Broadcast(
            self.client, self._n_threads, self.data_futures, self.submit_kwargs
        )

    def stop_call(self) -> None:
        super().stop_call()
        self._broadcast.release()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        super().abort_everything(ensure_ready)
        self._broadcast.cancel()

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        broadcast = self._broadcast  # a later call may start before this batch ends
        func.items = [(_nesting, (broadcast.send(call),), {}) for call in func.items]

        def report_failure(job: Future[Any]) -> None:
            # joblib would wait for ever for a task that Dask has given up on.
            if error := job.exception():
                callback((broadcast, error))

        job = super().submit(func, lambda out: callback((broadcast, out)))
        job.add_done_callback(report_failure)
        return job

    def retrieve_result_callback(self, outcome: tuple[Broadcast, Any]) -> list[Any]:
        broadcast, out = outcome
        return [*map(broadcast.receive, super().retrieve_result_callback(out))]

    def __reduce__(self) -> tuple[Any, ...]:
        return DaskBackend, ()


def _nesting(call: Call) -> Any:
    """Make a call on a worker, and the calls nested in it on this back end too."""
    function, args, kwargs = call
    with joblib.parallel_config(backend=DaskBackend()):
        return function(*args, **kwargs)
