"""All that a net in training carries from one epoch to the next, as plain data."""

from typing import Any

import numpy as np
from skorch.callbacks import Callback, EpochTimer
from skorch.callbacks.scoring import ScoringBase
from torch import Tensor

from skgraph._training.callbacks import StepBar
from skgraph._training.optimizer import parameters_of, set_state

_ATOMS = (type(None), bool, int, float, str, np.number, np.bool_, Tensor)


def snapshot(net: Any) -> dict[str, Any]:
    """Return the state between two epochs. Its tensors are the net's, not copies."""
    optimizer = net.optimizer_
    return {
        "weights": net.module_.state_dict(),
        "criterion": net.criterion_.state_dict(),
        "step": net.module_.step,
        "moments": [optimizer.state[p] for p in parameters_of(optimizer)],
        "trainable": [
            parameter.requires_grad for parameter in parameters_of(optimizer)
        ],
        "groups": [
            {name: value for name, value in group.items() if name != "params"}
            for group in optimizer.param_groups
        ],
        "history": list(net.history),
        "callbacks": [_state_of(callback) for callback in _with_state(net)],
    }


def go_back(net: Any, state: dict[str, Any]) -> None:
    """Put a net whose callbacks have begun the training into a state of `snapshot`."""
    optimizer = net.optimizer_
    net.module_.load_state_dict(state["weights"])
    net.criterion_.load_state_dict(state["criterion"])
    net.module_.step = state["step"]
    stored = zip(
        parameters_of(optimizer), state["moments"], state["trainable"], strict=True
    )
    for parameter, moments, is_trainable in stored:
        parameter.requires_grad_(is_trainable)
        set_state(optimizer, parameter, moments)
    for group, settings in zip(optimizer.param_groups, state["groups"], strict=True):
        group.update(settings)
    net.history.clear()
    net.history.extend(state["history"])
    for callback, values in zip(_with_state(net), state["callbacks"], strict=True):
        for name, value in values.items():
            if hasattr(held := getattr(callback, name, None), "load_state_dict"):
                held.load_state_dict(value)  # type: ignore[union-attr]
            else:
                setattr(callback, name, value)


def _with_state(net: Any) -> list[Callback]:
    """Leave out those that come and go with ``verbose``, or with the processes."""
    passing = StepBar, EpochTimer
    return [
        callback
        for name, callback in net.callbacks_
        if not isinstance(callback, passing) and not name.startswith("skgraph_")
    ]


def _state_of(callback: Callback) -> dict[str, Any]:
    """Return what a callback has learned; by skorch's rule, those names end in _."""
    if isinstance(callback, ScoringBase):  # the rest is its cache of one epoch
        return {"best_score_": callback.best_score_}
    state, kind = {}, type(callback)
    for name, value in vars(callback).items():
        if not name.endswith("_") or isinstance(value, type):
            continue
        if has_own := hasattr(value, "state_dict"):
            value = value.state_dict()
        if _is_plain(value):
            state[name] = value
        elif has_own or not (callable(value) or kind.__module__.startswith("skorch.")):
            raise ValueError(
                f"A checkpoint cannot hold {kind.__name__}.{name}. It keeps those "
                "attributes of a callback that end in an underscore: numbers, text, "
                "arrays, tensors, and lists and dicts of them. Rename the attribute if "
                "a resumed fit can do without it, or pass checkpoint=None."
            )
    return state


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    return isinstance(value, _ATOMS)
