"""Keeping a worker's copy of an input while it waits for its next task.

Every two seconds, Dask's memory manager drops the copies that no task needs just then.
joblib submits a few tasks at a time, so a graph would be dropped and sent again.
"""

from typing import Any

from distributed.active_memory_manager import ReduceReplicas

PREFIX = "skgraph-input-"


class _ReduceOtherReplicas(ReduceReplicas):
    def run(self) -> Any:
        for suggestion in super().run():
            if not str(suggestion.ts.key).startswith(PREFIX):
                yield suggestion


def spare_inputs(dask_scheduler: Any) -> None:
    """Exempt our inputs from that policy. It treats all other data as before."""
    manager = dask_scheduler.extensions.get("amm")
    for policy in list(manager.policies if manager else ()):
        if type(policy) is ReduceReplicas:
            manager.policies.remove(policy)
            manager.add_policy(_ReduceOtherReplicas())
