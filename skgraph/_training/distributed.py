"""The processes that train one network together, and what they tell each other."""

import atexit
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from skorch.callbacks import Callback
from torch import Tensor
from torch import distributed as dist

from skgraph._compat.torch import abort_group, cpu_backend
from skgraph._training.optimizer import parameters_of

_Value = TypeVar("_Value")
_one_fit = threading.Lock()
_NO_WORKERS = (
    "With distributed=True, each process that torchrun started runs one fit at a time, "
    "and this fit is in a parallel worker. Give the search n_jobs=None, or pass "
    "distributed=False."
)


@dataclass(eq=False)
class Ranks:
    """One of ``size`` processes. Each makes the same calls, in the same order."""

    rank: int = 0
    size: int = 1
    group: Any = None
    gpu: torch.device | None = None

    def own(self, rows: np.ndarray) -> np.ndarray:
        """Return this process's share, or all rows if some process would get none."""
        return rows[self.rank :: self.size] if self.n_shares(len(rows)) > 1 else rows

    def n_shares(self, n_rows: int) -> int:
        """Return into how many shares `own` cuts so many rows."""
        return self.size if n_rows >= self.size else 1

    def of_first(self, value: _Value) -> _Value:
        """Return the value that process 0 has."""
        box = [value]
        self._call(dist.broadcast_object_list, box, src=0)
        return box[0]

    def of_all(self, value: _Value) -> list[_Value]:
        """Return the value that each process has."""
        values = [value] * self.size
        self._call(dist.all_gather_object, values, value)
        return values

    def copy_first(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite tensors with those of process 0."""
        for tensor in tensors:
            if tensor.numel():
                self._call(dist.broadcast, tensor.detach(), src=0)

    def all_rows(self, own: Tensor, n_rows: int) -> Tensor:
        """Put together the outputs for the shares of ``n_rows`` rows."""
        return _AllRows.apply(own, n_rows, self) if self.n_shares(n_rows) > 1 else own

    def average_step(
        self, net: Any, loss: Tensor, meanwhile: Callable[[], Any]
    ) -> Tensor:
        """Average gradients, running statistics and the loss, in one message.

        Work done ``meanwhile`` hides the message's way, and a slower process's delay.
        """
        learned = [p for p in parameters_of(net.optimizer_) if p.requires_grad]
        for parameter in learned:
            if parameter.grad is None:  # another process's rows may have reached it
                parameter.grad = torch.zeros_like(parameter)
        tensors = [parameter.grad for parameter in learned]
        tensors += [b for b in net.module_.buffers() if b.is_floating_point()]
        flat = torch.cat([t.detach().reshape(-1) for t in (*tensors, loss)])
        self.add_up(flat, meanwhile)
        *means, loss = flat.div_(self.size).split([*map(torch.numel, tensors), 1])
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view_as(tensor))
        return loss[0].clone()

    def add_up(self, tensor: Tensor, meanwhile: Callable[[], Any] = tuple) -> None:
        """Sum over the processes. Two just swap theirs, in half the time of a ring."""
        swaps = self.size == 2 and tensor.device.type == "cpu"
        theirs, other = torch.empty_like(tensor) if swaps else None, 1 - self.rank
        messages: list[Any] = []  # they keep the connections open: none may be left

        def send(group: Any) -> None:
            if theirs is None:
                messages.append(dist.all_reduce(tensor, group=group, async_op=True))
            else:
                messages.append(dist.irecv(theirs, other, group))
                messages.append(dist.isend(tensor, other, group))

        def wait(group: Any) -> None:
            while messages:
                messages.pop().wait()

        try:
            self._call(send)
            try:
                meanwhile()
            finally:
                self._call(wait)
        finally:
            messages.clear()
        if theirs is not None:
            tensor += theirs

    def _call(self, collective: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        if self.size == 1:
            return
        try:
            collective(*args, **kwargs, group=self.group)
            return
        except RuntimeError as error:
            reason = str(error)
        # Its traceback would keep the connections open, and other processes waiting.
        raise RuntimeError(
            f"Process {self.rank} of {self.size} lost contact with another, which has "
            "died or left the fit; that one's output has the cause. With checkpoint=, "
            f"starting the job again resumes it. torch.distributed says: {reason}"
        )


ALONE = Ranks()


@contextmanager
def joined(wants_gpu: bool) -> Iterator[Ranks]:
    """Meet the other processes of the default group or of torchrun, if there are any.

    A fit has connections of its own. They close however it ends, so that nobody waits
    for a process that has caught an exception and lives on.
    """
    is_started = dist.is_available() and dist.is_initialized()
    size = dist.get_world_size() if is_started else int(os.getenv("WORLD_SIZE") or 1)
    if size == 1:
        yield ALONE
        return
    # A worker inherits the variables of its parent, and would pass for it.
    is_worker = not is_started and multiprocessing.parent_process() is not None
    if is_worker or not _one_fit.acquire(blocking=False):
        raise ValueError(_NO_WORKERS)
    with ExitStack() as stack:
        stack.callback(_one_fit.release)
        if not is_started:
            dist.init_process_group("gloo")
            atexit.register(_leave)
        ranks, has_own_gpu = Ranks(dist.get_rank(), size), False
        if wants_gpu:
            ranks.gpu, has_own_gpu = _local_gpu()
            stack.enter_context(torch.cuda.device(ranks.gpu))
        # Asking also notices the dead, whom new_group would wait for.
        suits_nccl = has_own_gpu and dist.is_nccl_available()
        answers = ranks.of_all((wants_gpu, suits_nccl))
        all_want_gpus, suits_nccl = map(all, zip(*answers, strict=True))
        if wants_gpu and not all_want_gpus:  # the two kinds send different messages
            ranks.gpu = torch.device("cpu")
        backend = "cpu:gloo,cuda:nccl" if suits_nccl else "gloo"
        ranks.group = dist.new_group(backend=backend)
        # After an error, destroying NCCL's group would wait for the others for ever.
        close = abort_group if suits_nccl else dist.destroy_process_group
        try:
            yield ranks
            ranks._call(dist.barrier)  # nobody hangs up on a message under way
            close = dist.destroy_process_group
        finally:
            # In torch 2.6 a group holds the GIL while it joins gloo's threads, which
            # may need it. The back end releases it, so that has to go last.
            gloo = cpu_backend(ranks.group)
            close(ranks.group)
            ranks.group = None
            del gloo


def _local_gpu() -> tuple[torch.device, bool]:
    """Deal out this machine's GPUs, and tell whether one was left for this process."""
    local = int(os.getenv("LOCAL_RANK") or torch.cuda.current_device())
    n_gpus = torch.cuda.device_count()
    return torch.device("cuda", local % n_gpus), local < n_gpus


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


class SameHistory(Callback):
    """Give all processes the first one's record of an epoch, so they decide alike."""

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        net.history[-1].update(net.ranks.of_first(net.history[-1]))


class _AllRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, n_rows: int, ranks: Ranks) -> Tensor:
        ctx.rows = slice(ranks.rank, None, ranks.size)
        whole = own.new_zeros(n_rows, own.shape[1])
        whole[ctx.rows] = own
        ranks.add_up(whole)
        return whole

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        # The shares' gradients should add up, and the step will take their mean.
        return grad[ctx.rows] * ctx.rows.step, None, None
