"""What is recorded and shown while a network trains."""

import math
from typing import Any

from skorch.callbacks import Callback
from tqdm import tqdm


class EpochLog(Callback):
    """Record each epoch's losses and validation accuracy under skorch's names."""

    def initialize(self) -> "EpochLog":
        self.best_: dict[str, float] = {}
        return self

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        for epoch in net.history:
            for name in ("train_loss", "valid_loss", "valid_acc"):
                if epoch.get(f"{name}_best"):
                    self.best_[name] = epoch[name]

    def on_batch_end(
        self, net: Any, batch: Any = None, training: bool = False, **step: Any
    ) -> None:
        epoch = net.history[-1]
        name = "train_loss" if training else "valid_loss"
        loss = epoch["batches"][-1][name]
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"Training diverged: {name} is {loss} in epoch {epoch['epoch']}. Lower "
                "lr, and keep scale_features=True if the features are large."
            )
        self._record(epoch, name, loss, sign=1)
        if not training:
            hits = step["y_pred"].argmax(dim=1) == batch[1]
            self._record(epoch, "valid_acc", hits.sum().item() / len(hits), sign=-1)

    def _record(
        self, epoch: dict[str, Any], name: str, value: float, sign: int
    ) -> None:
        is_best = name not in self.best_ or sign * value < sign * self.best_[name]
        epoch[name], epoch[f"{name}_best"] = value, is_best
        if is_best:
            self.best_[name] = value


class EpochBar(Callback):
    """One progress bar for the whole fit, with the time left and the latest losses."""

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.bar_ = tqdm(total=net.max_epochs, unit="epoch")

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        epoch = net.history[-1]
        names = ("train_loss", "valid_loss", "valid_acc")
        self.bar_.set_postfix({n: epoch[n] for n in names if n in epoch}, refresh=False)
        self.bar_.update()

    def close(self) -> None:
        """End the bar, however the fit ended."""
        if hasattr(self, "bar_"):
            self.__dict__.pop("bar_").close()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # a checkpoint may pickle the net while the bar is open
