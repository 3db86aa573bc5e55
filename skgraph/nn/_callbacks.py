"""What is recorded and shown while a network trains."""

import math
from contextlib import closing
from typing import Any

from skorch import NeuralNetClassifier
from skorch.callbacks import Callback
from torch.linalg import vector_norm

from skgraph._progress import ProgressBar

_SIGNS = {"train_loss": 1, "valid_loss": 1, "valid_acc": -1}  # 1 if less is better
_USUAL_WEIGHT = 10  # below this, the last step is not worth one more pass
_LARGEST_OUTPUT = 1e18  # its square is still a float32


class EpochLog(Callback):
    """Record each epoch's losses and validation accuracy under skorch's names."""

    def initialize(self) -> "EpochLog":
        self.best_: dict[str, float] = {}
        return self

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        for epoch in net.history:
            for name in _SIGNS:
                if epoch.get(f"{name}_best"):
                    self.best_[name] = epoch[name]

    def on_batch_end(
        self, net: Any, batch: Any = None, training: bool = False, **step: Any
    ) -> None:
        epoch = net.history[-1]
        name = "train_loss" if training else "valid_loss"
        loss = epoch["batches"][-1][name]
        if not math.isfinite(loss):
            raise _divergence(f"{name} is {loss} in epoch {epoch['epoch']}")
        # Validation is one batch. Training comes first, and keeps a running mean.
        mean = epoch.get(name, 0.0)
        epoch[name] = mean + (loss - mean) / (len(epoch["batches"]) if training else 1)
        if not training and isinstance(net, NeuralNetClassifier):
            hits = step["y_pred"].argmax(dim=1) == batch[1]
            epoch["valid_acc"] = hits.sum().item() / len(hits)

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        epoch, best = net.history[-1], self.best_
        for name, sign in _SIGNS.items():
            if name in epoch:
                is_best = name not in best or sign * epoch[name] < sign * best[name]
                epoch[f"{name}_best"] = is_best
                if is_best:
                    best[name] = epoch[name]

    def on_train_end(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        """No loss has seen the weights that the last step left."""
        weights = (w.detach() for w in net.module_.parameters() if w.numel())
        if all(vector_norm(w, math.inf) < _USUAL_WEIGHT for w in weights):
            return
        with closing(X.epoch(len(net.history), True)) as steps:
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
        self.shown_ = getattr(self, "shown_", {})
        self.shown_ |= {n: v for n, v in net.history[-1].items() if n in _SIGNS}
        self.bar_.set_postfix(self.shown_, refresh=False)
        self.bar_.update(int(training))

    def close(self) -> None:
        """End the bar, however the fit ended."""
        if hasattr(self, "bar_"):
            self.__dict__.pop("bar_").close()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # a checkpoint may pickle the net while the bar is open
