"""Learning rates that change during a fit."""

import math
from typing import Any

from skorch.callbacks import Callback

_RISE = 0.1  # of the steps


class OneCycle(Callback):
    """Raise the rate to the net's ``lr``, then lower it to 0 along a cosine."""

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        self.step_, self.n_steps_ = 0, net.max_epochs * X.n_steps

    def on_batch_begin(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if not training:
            return
        progress, self.step_ = (self.step_ + 0.5) / self.n_steps_, self.step_ + 1
        fall = max(progress - _RISE, 0) / (1 - _RISE)
        share = min(progress / _RISE, (1 + math.cos(math.pi * fall)) / 2)
        for group in net.optimizer_.param_groups:
            group["lr"] = net.lr * share


class CosineDecay(Callback):
    """Lower the rate from the net's ``lr`` towards 0 along half a cosine.

    torch's schedulers would import its compiler.
    """

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.first_epoch_ = len(net.history) + 1

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        progress = (len(net.history) - self.first_epoch_) / net.max_epochs
        for group in net.optimizer_.param_groups:
            group["lr"] = net.lr * (1 + math.cos(math.pi * progress)) / 2
