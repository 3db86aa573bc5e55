"""Keeping an estimator's network usable where its GPU is not."""

import copy
import os
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import torch

from skgraph._gpu.devices import CPU, or_on_cpu

_Method = TypeVar("_Method", bound=Callable[..., Any])
_on_gpu: WeakValueDictionary[int, Any] = WeakValueDictionary()
_spares: list[tuple[Any, Any, Any]] = []


def with_cpu_fallback(fit: _Method) -> _Method:
    """Under ``"auto"``, start a fit again on the CPU if the GPU fails."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        job = partial(fit, self, *args, **kwargs)
        # One process of a distributed fit cannot start again alone.
        is_alone = not getattr(self, "distributed", False)
        return survives_fork(or_on_cpu(self.device, job) if is_alone else job())

    return cast(_Method, guarded)


def predicts_with_cpu_fallback(method: _Method) -> _Method:
    """Under ``"auto"``, call a fitted estimator's CPU copy if the GPU fails."""

    @wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        return or_on_cpu(
            self.device,
            lambda: method(self, *args, **kwargs),
            lambda: method(copy_on_cpu(self), *args, **kwargs),
        )

    return cast(_Method, guarded)


def copy_on_cpu(model: Any) -> Any:
    """Return a shallow copy of a fitted estimator, with a net of its own on the CPU."""
    twin = copy.copy(model)
    twin.net_ = model._net_on(CPU, model.net_.weights(), model.history_)
    return twin


def survives_fork(model: Any) -> Any:
    """See to it that a forked child, which cannot use CUDA, gets a net on the CPU."""
    if _uses_cuda(model):
        _on_gpu[id(model)] = model
    return model


def _uses_cuda(model: Any) -> bool:
    return torch.device(model.net_.device).type == "cuda"


def _make_spares() -> None:
    _spares.clear()
    for model in list(_on_gpu.values()):
        if _uses_cuda(model):
            # The old net is kept too, so that the child never frees its tensors.
            _spares.append((model, copy_on_cpu(model).net_, model.net_))


def _use_spares() -> None:
    for model, spare, _ in _spares:
        model.net_ = spare


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_make_spares, after_in_parent=_spares.clear, after_in_child=_use_spares
    )
