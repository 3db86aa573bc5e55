"""A learning rate that falls during a fit."""

import math
from typing import Any

from skorch.callbacks import Callback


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
