"""Ending a fit whose loss has levelled off, at the mean of its last weights."""

from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from torch import Tensor

_WINDOW = 15  # epochs
_TAIL = 10
# The loss is level if it falls by less than these shares of its first and last values.
_OF_FIRST, _OF_LAST = 0.003, 0.02


class Converged(Exception):
    """Ends the loop over the epochs."""


class Convergence(Callback):
    """Stop soon after the training loss is level, and average the weights till then.

    Under dropout the weights keep moving around a minimum, and their mean is nearer.
    """

    only_looks = True

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.first_epoch_ = len(net.history)
        self.last_epoch_ = self.first_epoch_ + net.max_epochs
        self.sums_: list[Tensor] = []

    @torch.no_grad()
    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        epoch = len(net.history)
        if epoch > self.last_epoch_ - _TAIL:
            self._average(list(net.module_.parameters()), epoch == self.last_epoch_)
        elif (n := epoch - self.first_epoch_) >= 2 * _WINDOW and not n % _TAIL:
            net.epoch_log.read()
            if is_level([row["train_loss"] for row in net.history]):
                self.last_epoch_ = epoch + _TAIL

    def _average(self, weights: list[Tensor], is_last: bool) -> None:
        sums = self.sums_ or [torch.zeros_like(weight) for weight in weights]
        pairs = zip(sums, weights, strict=True)
        self.sums_ = [total.to(weight).add_(weight) for total, weight in pairs]
        if is_last:
            for total, weight in zip(self.sums_, weights, strict=True):
                if weight.requires_grad:
                    weight.copy_(total / _TAIL)
            self.sums_ = []
            raise Converged


def is_level(losses: list[float]) -> bool:
    """Tell whether a loss has stopped falling. One that never halved may yet start."""
    before, last = np.reshape(losses[-2 * _WINDOW :], (2, -1)).mean(axis=1)
    least = min(_OF_FIRST * losses[0], _OF_LAST * last)
    return bool(last < losses[0] / 2 and before - last < least)
