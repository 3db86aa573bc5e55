"""What is recorded and shown while a network trains."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, EpochTimer
from torch import Tensor
from torch.linalg import vector_norm

from skgraph._gpu.transfer import read_numbers
from skgraph._progress import ProgressBar
from skgraph._training.convergence import Convergence
from skgraph.nn._ops import backend

# 1 if less is better
_SIGNS = {"train_loss": 1, "valid_loss": 1, "valid_acc": -1, "valid_score": -1}
# The host may run so far ahead of a GPU; a diverged fit stops within as many steps.
_MAX_UNREAD = 256
_USUAL_WEIGHT = 10  # below this, the last step is not worth one more pass
_LARGEST_OUTPUT = 1e18  # its square is still a float32


class EpochLog(Callback):
    """Record losses and validation accuracy under skorch's names, and any score.

    Reading a number makes the host wait for a GPU. There they are read in bulk, as late
    as the other callbacks allow.
    """

    score: Callable[[Any], float] | None = None
    """Turns the outputs for the validation set into ``valid_score``, during a fit."""

    def initialize(self) -> "EpochLog":
        self.best_: dict[str, float] = {}
        self._unread: list[tuple[Tensor, Callable[[float], None]]] = []
        self._ended: list[dict[str, Any]] = []
        return self

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        for epoch in net.history:
            for name in _SIGNS:
                if epoch.get(f"{name}_best"):
                    self.best_[name] = epoch[name]
        readers = [
            type(callback)
            for _, callback in net.callbacks_
            if not isinstance(callback, EpochLog | EpochTimer | Convergence)
        ]
        indifferent = Callback.on_batch_end, StepBar.on_batch_end
        self._reads_epochs = bool(readers)
        self._reads_steps = backend.uses_numba(torch.device(net.device)) or any(
            reader.on_batch_end not in indifferent for reader in readers
        )

    def on_batch_end(
        self, net: Any, batch: Any = None, training: bool = False, **step: Any
    ) -> None:
        epoch = net.history[-1]
        note = partial(_note_loss, epoch, len(epoch["batches"]), training)
        self._unread.append((step["loss"].detach(), note))
        if not training and isinstance(net, NeuralNetClassifier):
            hits = step["y_pred"].argmax(dim=1) == batch[1]
            note_hits = lambda n: epoch.update(valid_acc=n / len(hits))  # noqa: E731
            self._unread.append((hits.sum(), note_hits))
        if not training and self.score is not None:
            self.read()  # a fit that has diverged says so first
            epoch["valid_score"] = self.score(step["y_pred"].float().numpy(force=True))
        if self._reads_steps or len(self._unread) >= _MAX_UNREAD:
            self.read()

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        self._ended.append(net.history[-1])
        if self._reads_epochs or not self._unread:
            self.read()

    def on_train_end(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        """No loss has seen the weights that the last step left."""
        weights = [w.detach() for w in net.module_.parameters() if w.numel()]
        sizes = torch.stack([vector_norm(weight, math.inf) for weight in weights])
        self._unread.append((sizes.max(), partial(_check_last_step, net, X)))
        self.read()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"score": None}  # a checkpoint may pickle the net

    def read(self) -> None:
        """Bring the history up to date."""
        unread, self._unread = self._unread, []
        values = read_numbers([tensor for tensor, _ in unread])
        for (_, note), value in zip(unread, values, strict=True):
            note(value)
        for epoch in self._ended:
            for name in filter(epoch.__contains__, _SIGNS):
                best, sign = self.best_.get(name), _SIGNS[name]
                is_best = best is None or sign * epoch[name] < sign * best
                epoch[f"{name}_best"] = is_best
                if is_best:
                    self.best_[name] = epoch[name]
        self._ended.clear()


def _note_loss(epoch: dict[str, Any], count: int, training: bool, loss: float) -> None:
    """Record the loss of an epoch's ``count``-th batch."""
    name = "train_loss" if training else "valid_loss"
    if not math.isfinite(loss):
        raise _divergence(f"{name} is {loss} in epoch {epoch['epoch']}")
    epoch["batches"][count - 1][name] = loss
    # Validation is one batch. Training comes first, and keeps a running mean.
    mean = epoch.get(name, 0.0)
    epoch[name] = mean + (loss - mean) / (count if training else 1)


def _check_last_step(net: Any, training: Any, largest_weight: float) -> None:
    if largest_weight < _USUAL_WEIGHT:
        return
    with closing(training.epoch(len(net.history), True)) as steps:
        largest = vector_norm(net.evaluation_step(next(steps)), math.inf).item()
    if not largest < _LARGEST_OUTPUT:
        raise _divergence(f"the last step left an output of {largest:.3g}")


def _divergence(sign: str) -> FloatingPointError:
    return FloatingPointError(
        f"Training diverged: {sign}. Lower lr, and if the input has large values, keep "
        "its scaling switched on."
    )


class StepBar(Callback):
    """One progress bar for the whole fit, with the time left and the latest losses."""

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        unit = "epoch" if X.n_steps == 1 else "batch"
        self.bar_ = ProgressBar(total=net.max_epochs * X.n_steps, unit=unit)

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        self.on_epoch_end(net)
        self.bar_.update(int(training))

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        self.shown_ = getattr(self, "shown_", {})
        self.shown_ |= {n: v for n, v in net.history[-1].items() if n in _SIGNS}
        self.bar_.set_postfix(self.shown_, refresh=False)

    def skip(self, n_steps: int) -> None:
        """Count steps of an earlier run as done, but not towards the speed."""
        self.bar_.n = self.bar_.last_print_n = self.bar_.initial = n_steps

    def close(self) -> None:
        """End the bar, however the fit ended."""
        if hasattr(self, "bar_"):
            self.__dict__.pop("bar_").close()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # a checkpoint may pickle the net while the bar is open
