"""The skorch net that trains a network on prepared batches."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from skorch import NeuralNet, NeuralNetClassifier
from skorch.callbacks import EarlyStopping, EpochTimer
from skorch.dataset import get_len
from skorch.utils import TeeGenerator
from torch import Tensor

from skgraph.nn._adam import Adam
from skgraph.nn._batch import Batch
from skgraph.nn._callbacks import EpochLog, StepBar
from skgraph.nn._data import Batches
from skgraph.nn._losses import ClassLoss, LabelLoss, SquaredLoss
from skgraph.nn._network import Network
from skgraph.nn._objectives import EmbeddingLoss
from skgraph.nn._ranks import ALONE
from skgraph.nn._replay import Replay, can_replay

_CONSISTENCY_RAMP = 50  # steps


@dataclass(eq=False)
class _Epochs:
    """skorch builds its iterator once, and goes through it in every epoch."""

    net: NeuralNet
    dataset: Batches
    training: bool

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self.dataset.epoch(len(self.net.history), self.training)


def _softmax(output: Tensor) -> Tensor:
    return output.softmax(dim=1)


def _split_off(validation: Batches | None, training: Batches) -> tuple[Any, Any]:
    return training, validation


class GraphNet(NeuralNet):
    """A skorch net whose inputs are `Batch` objects on its device."""

    consistency = 0.0
    """The weight of the disagreement between two passes, on a batch's further rows."""
    ranks = ALONE
    """The processes that share each training step."""
    _replay: Replay | None = None

    @classmethod
    def around(
        cls,
        network: Network,
        device: torch.device,
        weight_decay: Sequence[float] | None = None,
        **settings: Any,
    ) -> Self:
        """Return an initialised net. ``weight_decay`` has a value for each layer."""
        return cls(
            network,
            optimizer=Adam,
            optimizer__weight_decay=weight_decay or [0.0] * len(network.layers),
            dataset=Batches,
            train_split=None,
            device=device,
            **{"verbose": 0} | cls._task(network) | settings,
        ).initialize()

    @staticmethod
    def _task(network: Network) -> dict[str, Any]:
        """Return the criterion, and the other settings of this kind of net."""
        raise NotImplementedError

    def weights(self) -> dict[str, np.ndarray]:
        """Return the state of the network as plain arrays."""
        state = self.module_.state_dict()
        return {name: tensor.numpy(force=True) for name, tensor in state.items()}

    def load(self, weights: dict[str, np.ndarray], history: list[Any]) -> None:
        """Take over stored weights and the epochs that led to them."""
        self.module_.load_state_dict({k: torch.tensor(v) for k, v in weights.items()})
        self.history.extend(history)

    def resume(self, other: "GraphNet") -> None:
        """Take over another net's weights, optimizer state and history."""
        self.load(other.weights(), other.history)
        for mine, theirs in zip(self._learned(), other._learned(), strict=True):
            if mine.shape == theirs.shape:  # a criterion's weights may be gone
                mine.detach().copy_(theirs.detach())
                for name, value in other.optimizer_.state[theirs].items():
                    self.optimizer_.state[mine][name].copy_(value)

    def _learned(self) -> list[Tensor]:
        return [*self.module_.parameters(), *self.criterion_.parameters()]

    def train_on(
        self,
        training: Batches,
        validation: Batches | None,
        epochs: AbstractContextManager[int] | None = None,
    ) -> None:
        """Run ``max_epochs`` epochs. Unlike skorch's ``fit``, let Ctrl-C through.

        ``epochs`` is entered around the loop, and gives another number of them.
        """
        callbacks = [callback for _, callback in self.callbacks_]
        self.train_split: Any = partial(_split_off, validation)
        try:
            self.notify("on_train_begin", X=training, y=None)
            self._replay = self._replay_for(training)
            with epochs or nullcontext(self.max_epochs) as n_epochs:
                try:
                    self.fit_loop(training, epochs=n_epochs)
                except KeyboardInterrupt:
                    # That is also how skorch's early stopping ends the loop.
                    stoppers = (c for c in callbacks if isinstance(c, EarlyStopping))
                    if not any(c.misses_ == c.patience for c in stoppers):
                        raise
            self.notify("on_train_end", X=training, y=None)
        finally:
            self.train_split = self._replay = None
            self.optimizer_.zero_grad()
            for callback in callbacks:
                if isinstance(callback, StepBar):
                    callback.close()

    def _replay_for(self, training: Batches) -> Replay | None:
        """A recording is blind to what a user's callback or another process does."""
        kinds = {type(callback) for _, callback in self.callbacks_}
        kinds -= {EpochTimer, EpochLog, StepBar, EarlyStopping}
        is_plain = self.ranks.size == 1 and all(
            getattr(kind, "only_looks", False) for kind in kinds
        )
        step = training.only_step
        if is_plain and step is not None and can_replay(self.module_, step[0]):
            return Replay(self.module_, self._optimize)
        return None

    def __getstate__(self) -> dict[str, Any]:
        # A checkpoint may pickle the net while it holds the validation set.
        state = super().__getstate__() | {"train_split": None}
        state.pop("ranks", None)
        return state

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        bar = [("step_bar", StepBar())] if self.verbose else []
        return [("epoch_timer", EpochTimer()), ("epoch_log", EpochLog()), *bar]

    def initialize_optimizer(self, triggered_directly: None = None) -> "GraphNet":
        """Decay each layer's matrices at its own rate, and no bias or norm."""
        by_decay: dict[float, list[Tensor]] = {}
        layers = zip(self.module_.layers, self.optimizer__weight_decay, strict=True)
        for layer, decay in layers:
            for p in layer.parameters():
                by_decay.setdefault(decay if p.ndim > 1 else 0.0, []).append(p)
        by_decay.setdefault(0.0, []).extend(self.criterion_.parameters())
        groups = [{"params": p, "weight_decay": d} for d, p in by_decay.items()]
        self.optimizer_ = self.optimizer(groups, lr=self.lr)
        return self

    def get_iterator(self, dataset: Batches, training: bool = False) -> _Epochs:
        return _Epochs(self, dataset, training)

    def check_data(self, X: Any, y: Any) -> None:
        """The estimator has checked everything."""

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Any, **_: Any
    ) -> None:
        """skorch's loop, which leaves it to `EpochLog` when to read the losses."""
        if iterator is None:
            return
        count = 0
        for batch in iterator:
            self.notify("on_batch_begin", batch=batch, training=training)
            step, count = step_fn(batch), count + 1
            self.history.record_batch(f"{prefix}_batch_size", get_len(batch[0]))
            self.notify("on_batch_end", batch=batch, training=training, **step)
        self.history.record(f"{prefix}_batch_count", count)

    def train_step(self, batch: Any, **fit_params: Any) -> dict[str, Tensor]:
        is_ramping = self.consistency and self.module_.step < _CONSISTENCY_RAMP
        if self._replay is None or is_ramping:
            return self._optimize(batch)
        return self._replay(batch)

    def _optimize(self, batch: Any) -> dict[str, Tensor]:
        """skorch's step, without the closure that only other optimizers need."""
        self.optimizer_.zero_grad()
        step = self.train_step_single(batch)
        if self.ranks.size > 1:
            step["loss"] = self.ranks.average_step(self, step["loss"])
        parameters = TeeGenerator(self.get_all_learnable_params())
        self.notify(
            "on_grad_computed", named_parameters=parameters, batch=batch, training=True
        )
        self.optimizer_.step()
        return step

    def train_step_single(self, batch: Any, **fit_params: Any) -> dict[str, Tensor]:
        if not self.consistency:
            return super().train_step_single(batch)
        self._set_training(True)
        (X, y), first_step = batch, self.module_.step
        views = torch.stack([self.infer(X, view=view) for view in range(2)])
        known, others = views.split([len(y), len(X) - len(y)], dim=1)
        # Early on, confidence would only entrench the guesses of random weights.
        weight = self.consistency * min(first_step / _CONSISTENCY_RAMP, 1)
        loss = sum(self.get_loss(view, y, X, training=True) for view in known) / 2
        loss = loss + weight * self.criterion_.disagreement(others)
        loss.backward()
        return {"loss": loss, "y_pred": known[0]}

    def infer(self, x: Batch, view: int = 0, **fit_params: Any) -> Tensor:
        return self.module_(x, view)

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, X: Any = None, training: bool = False
    ) -> Tensor:
        return self.criterion_(y_pred, y_true) @ X.weights

    def _set_training(self, training: bool = True) -> None:
        if self.module_.training != training:  # the switch visits every submodule
            self.module_.train(training)


class ClassifierNet(GraphNet, NeuralNetClassifier):
    """The net for one class a row."""

    @staticmethod
    def _task(network: Network) -> dict[str, Any]:
        return {
            "criterion": ClassLoss,
            "predict_nonlinearity": _softmax,
            "classes": np.arange(network.n_outputs),
        }


class MultilabelNet(GraphNet):
    """The net for several labels a row."""

    @staticmethod
    def _task(network: Network) -> dict[str, Any]:
        return {"criterion": LabelLoss, "predict_nonlinearity": torch.sigmoid}


class RegressorNet(GraphNet):
    """The net for standardised numbers."""

    @staticmethod
    def _task(network: Network) -> dict[str, Any]:
        return {"criterion": SquaredLoss}


class EmbedderNet(GraphNet):
    """The net for embeddings. A training step has a batch for each view."""

    @staticmethod
    def _task(network: Network) -> dict[str, Any]:
        return {"criterion": EmbeddingLoss}

    def infer(self, x: Any, view: int = 0, **fit_params: Any) -> Tensor:
        batches = x if isinstance(x, list) else [x]
        outputs = [self.module_(batch, view) for view, batch in enumerate(batches)]
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]

    def get_loss(
        self, y_pred: Tensor, y_true: Any, X: Any = None, training: bool = False
    ) -> Tensor:
        return self.criterion_(y_pred, y_true)
