"""The skorch net that trains a network on prepared batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping, EpochTimer
from skorch.dataset import Dataset
from skorch.utils import TeeGenerator
from torch import Tensor

from skgraph.nn._adam import Adam
from skgraph.nn._batch import Batch
from skgraph.nn._callbacks import EpochBar, EpochLog
from skgraph.nn._network import Network


@dataclass(eq=False)
class FullBatch(Dataset):
    """A data set that is one batch; skorch's own would be fetched row by row."""

    X: Batch
    y: Tensor | None = None

    @classmethod
    def with_targets(
        cls, batch: Batch, y: np.ndarray, weights: np.ndarray, device: torch.device
    ) -> "FullBatch":
        """Attach the known outputs, and weights that make the loss a mean."""
        shares = weights / weights.sum()
        batch.weights = torch.tensor(shares, dtype=torch.float32, device=device)
        return cls(batch, torch.tensor(y, device=device))

    def __len__(self) -> int:
        return len(self.X)


def _in_one_piece(dataset: FullBatch, **kwargs: Any) -> list[tuple[Any, Any]]:
    return [(dataset.X, dataset.y)]


def _split_off(validation: FullBatch | None, training: FullBatch) -> tuple[Any, Any]:
    return training, validation


class GraphNet(NeuralNetClassifier):
    """A skorch classifier whose inputs are `Batch` objects on its device."""

    @classmethod
    def around(
        cls,
        network: Network,
        device: torch.device,
        weight_decay: Sequence[float] | None = None,
        **settings: Any,
    ) -> "GraphNet":
        """Return an initialised net. ``weight_decay`` has a value for each layer."""
        return cls(
            network,
            criterion=torch.nn.CrossEntropyLoss,
            criterion__reduction="none",
            optimizer=Adam,
            optimizer__weight_decay=weight_decay or [0.0] * len(network.layers),
            classes=np.arange(network.n_outputs),
            dataset=FullBatch,
            iterator_train=_in_one_piece,
            iterator_valid=_in_one_piece,
            train_split=None,
            batch_size=-1,
            device=device,
            **{"verbose": 0} | settings,
        ).initialize()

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
        for mine, theirs in zip(
            self.module_.parameters(), other.module_.parameters(), strict=True
        ):
            for name, value in other.optimizer_.state[theirs].items():
                self.optimizer_.state[mine][name].copy_(value)

    def train_on(self, training: FullBatch, validation: FullBatch | None) -> None:
        """Run ``max_epochs`` epochs. Unlike skorch's ``fit``, let Ctrl-C through."""
        callbacks = [callback for _, callback in self.callbacks_]
        self.train_split: Any = partial(_split_off, validation)
        try:
            self.notify("on_train_begin", X=training, y=None)
            try:
                self.fit_loop(training)
            except KeyboardInterrupt:
                # That is also how skorch's early stopping ends the loop.
                stoppers = (c for c in callbacks if isinstance(c, EarlyStopping))
                if not any(c.misses_ == c.patience for c in stoppers):
                    raise
            self.notify("on_train_end", X=training, y=None)
        finally:
            self.train_split = None
            self.optimizer_.zero_grad()
            for callback in callbacks:
                if isinstance(callback, EpochBar):
                    callback.close()

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        bar = [("epoch_bar", EpochBar())] if self.verbose else []
        return [("epoch_timer", EpochTimer()), ("epoch_log", EpochLog()), *bar]

    def initialize_optimizer(self, triggered_directly: None = None) -> "GraphNet":
        """Decay each layer's matrices at its own rate, and no bias or norm."""
        by_decay: dict[float, list[Tensor]] = {}
        layers = zip(self.module_.layers, self.optimizer__weight_decay, strict=True)
        for layer, decay in layers:
            for p in layer.parameters():
                by_decay.setdefault(decay if p.ndim > 1 else 0.0, []).append(p)
        groups = [{"params": p, "weight_decay": d} for d, p in by_decay.items()]
        self.optimizer_ = self.optimizer(groups, lr=self.lr)
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """The estimator has checked everything."""

    def train_step(self, batch: Any, **fit_params: Any) -> dict[str, Tensor]:
        """skorch's step, without the closure that only other optimizers need."""
        self.optimizer_.zero_grad()
        step = self.train_step_single(batch)
        parameters = TeeGenerator(self.get_all_learnable_params())
        self.notify(
            "on_grad_computed", named_parameters=parameters, batch=batch, training=True
        )
        self.optimizer_.step()
        return step

    def infer(self, x: Batch, **fit_params: Any) -> Tensor:
        return self.module_(x)

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, X: Any = None, training: bool = False
    ) -> Tensor:
        return self.criterion_(y_pred, y_true) @ X.weights

    def _set_training(self, training: bool = True) -> None:
        if self.module_.training != training:  # the switch visits every submodule
            self.module_.train(training)
