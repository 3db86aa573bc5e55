"""Every private name of torch that skgraph uses."""

from typing import Any, TypeVar

import torch

_Step = TypeVar("_Step")


def abort_group(group: Any) -> None:
    """End an NCCL process group without waiting for the messages under way."""
    torch.distributed.distributed_c10d._abort_process_group(group)


def cpu_backend(group: Any) -> Any:
    """Return the back end that a process group uses for tensors on the CPU."""
    return group._get_backend(torch.device("cpu"))


def n_edits(tensor: torch.Tensor) -> int:
    """Count the changes in place to a tensor."""
    return tensor._version


def without_hooks(step: _Step) -> _Step:
    """Keep torch from wrapping an optimizer's ``step`` in its profiler and hooks."""
    step.hooked = True  # type: ignore[attr-defined]
    return step
