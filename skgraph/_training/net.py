"""The skorch net: its state and optimizer, and the epochs and steps of a fit."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, EpochTimer
from skorch.dataset import get_len
from skorch.utils import TeeGenerator
from torch import Tensor

from skgraph._training.callbacks import EpochLog, StepBar
from skgraph._training.convergence import Converged
from skgraph._training.cuda_graph import CudaGraphStep, suits_cuda_graph
from skgraph._training.distributed import ALONE
from skgraph._training.loaders.batcher import Deferred
from skgraph._training.loaders.batches import Batches, Lookahead, Parts, Share
from skgraph._training.loaders.layerwise import run_in_parts
from skgraph._training.muon import Muon
from skgraph._training.optimizer import Adam, make_optimizer, set_state, with_penalty
from skgraph.nn.models.layer import threads_for

_NAMED = {"adam": Adam, "muon": Muon}
_CONSISTENCY_RAMP = 50  # steps


@dataclass(eq=False)
class _Epochs:
    """skorch builds its iterator once, and goes through it in every epoch."""

    net: NeuralNet
    dataset: Batches
    training: bool

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self.dataset.epoch(len(self.net.history), self.training)


def _split_off(validation: Batches | None, training: Batches) -> tuple[Any, Any]:
    return training, validation


class GraphNet(NeuralNet):
    """A net that trains on `Batches`: alone, distributed, or as a CUDA graph."""

    consistency = 0.0
    """The weight of the disagreement between two passes, on a batch's further rows."""
    ranks = ALONE
    """The processes that share each training step."""
    _cuda_graph: CudaGraphStep | None = None
    _steps: Lookahead | None = None

    @classmethod
    def around(
        cls,
        network: Any,
        device: torch.device,
        optimizer: Any = "adam",
        **settings: Any,
    ) -> Self:
        """Return an initialised net. The weight decay has a value for each layer."""
        defaults = {
            "verbose": 0,
            "optimizer__weight_decay": [0.0] * len(network.layers),
            "optimizer__message_decay_factor": 1.0,
        }
        return cls(
            network,
            optimizer=_NAMED[optimizer] if isinstance(optimizer, str) else optimizer,
            dataset=Batches,
            train_split=None,
            device=device,
            **defaults | cls._task(network) | settings,
        ).initialize()

    @staticmethod
    def _task(network: Any) -> dict[str, Any]:
        """Return the criterion, and the other settings of this kind of net."""
        raise NotImplementedError

    @property
    def epoch_log(self) -> EpochLog:
        return dict(self.callbacks_)["epoch_log"]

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
        is_alike = type(self.optimizer_) is type(other.optimizer_)
        for mine, theirs in zip(self._learned(), other._learned(), strict=True):
            if mine.shape == theirs.shape:  # a criterion's weights may be gone
                mine.detach().copy_(theirs.detach())
                if is_alike:
                    set_state(self.optimizer_, mine, other.optimizer_.state[theirs])

    def _learned(self) -> list[Tensor]:
        return [*self.module_.parameters(), *self.criterion_.parameters()]

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Decay each layer's matrices at its own rate, and no bias or norm."""
        by_decay: dict[float, list[Tensor]] = {}
        factor = self.optimizer__message_decay_factor
        layers = zip(self.module_.layers, self.optimizer__weight_decay, strict=True)
        for layer, decay in layers:
            on_messages = layer.message_parameters() if factor > 1 else ()
            for p in layer.parameters():
                own = decay * factor if p in on_messages else decay
                by_decay.setdefault(own if p.ndim > 1 else 0.0, []).append(p)
        by_decay.setdefault(0.0, []).extend(self.criterion_.parameters())
        return [{"params": p, "weight_decay": d} for d, p in by_decay.items()]

    def initialize_optimizer(self, triggered_directly: None = None) -> Self:
        groups = self.parameter_groups()
        self.optimizer_, self._penalized = make_optimizer(
            self.optimizer, groups, self.lr
        )
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """The estimator has checked everything."""

    def infer(self, x: Any, view: int = 0, **fit_params: Any) -> Tensor:
        if isinstance(x, Share):
            return self.ranks.all_rows(self.infer(x.own), len(x))
        if isinstance(x, Parts):
            return torch.cat([self.infer(step()[0]) for step in x.steps])
        if isinstance(x, Deferred):
            return run_in_parts(x, self.module_.layer_seeds())
        return self.module_(x, view)

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, X: Any = None, training: bool = False
    ) -> Tensor:
        return self.criterion_(y_pred, y_true) @ X.weights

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
            self._cuda_graph = self._cuda_graph_for(training)
            with epochs or nullcontext(self.max_epochs) as n_epochs:
                try:
                    self.fit_loop(training, epochs=n_epochs)
                except Converged:
                    pass
                except KeyboardInterrupt:
                    # That is also how skorch's early stopping ends the loop.
                    stoppers = (c for c in callbacks if isinstance(c, EarlyStopping))
                    if not any(c.misses_ == c.patience for c in stoppers):
                        raise
            self.notify("on_train_end", X=training, y=None)
        finally:
            if self._cuda_graph:
                self._cuda_graph.close()
            self.train_split = self._cuda_graph = self._steps = None
            self.optimizer_.zero_grad()
            for callback in callbacks:
                if isinstance(callback, StepBar):
                    callback.close()

    def _cuda_graph_for(self, training: Batches) -> CudaGraphStep | None:
        """A recording is blind to what a user's callback or another process does."""
        kinds = {type(callback) for _, callback in self.callbacks_}
        kinds -= {EpochTimer, EpochLog, StepBar, EarlyStopping}
        is_plain = self.ranks.size == 1 and self.optimizer is Adam
        is_plain &= all(getattr(kind, "only_looks", False) for kind in kinds)
        step = training.only_step
        if is_plain and step is not None and suits_cuda_graph(self.module_, step[0]):
            return CudaGraphStep(self.module_, self._optimize, self.optimizer_)
        return None

    def __getstate__(self) -> dict[str, Any]:
        # A checkpoint may pickle the net while it holds the validation set.
        state = super().__getstate__() | {"train_split": None}
        for name in "ranks", "_steps":
            state.pop(name, None)
        return state

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        bar = [("step_bar", StepBar())] if self.verbose else []
        return [("epoch_timer", EpochTimer()), ("epoch_log", EpochLog()), *bar]

    def get_iterator(self, dataset: Batches, training: bool = False) -> _Epochs:
        return _Epochs(self, dataset, training)

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Any, **_: Any
    ) -> None:
        """skorch's loop, which leaves it to `EpochLog` when to read the losses."""
        if iterator is None:
            return
        if not training and self.ranks.size > 1 and iterator.dataset.share:
            iterator = [iterator.dataset.share(self.ranks)]
        count, self._steps = 0, Lookahead(iter(iterator))
        for batch in self._steps:
            self.notify("on_batch_begin", batch=batch, training=training)
            step, count = step_fn(batch), count + 1
            self.history.record_batch(f"{prefix}_batch_size", get_len(batch[0]))
            self.notify("on_batch_end", batch=batch, training=training, **step)
        self.history.record(f"{prefix}_batch_count", count)

    def train_step(self, batch: Any, **fit_params: Any) -> dict[str, Tensor]:
        is_ramping = self.consistency and self.module_.step < _CONSISTENCY_RAMP
        if self._cuda_graph is None or is_ramping:
            return self._optimize(batch)
        return self._cuda_graph(batch)

    def _optimize(self, batch: Any) -> dict[str, Tensor]:
        """Take a step. Several evaluations in one step see the same dropout."""
        steps, count = [], self.module_.step

        def closure() -> Tensor:
            self.module_.step = count
            self.optimizer_.zero_grad()
            with threads_for(self.module_):
                step = self.train_step_single(batch)
            if self.ranks.size > 1:
                meanwhile = self._steps.prepare if self._steps else tuple
                step["loss"] = self.ranks.average_step(self, step["loss"], meanwhile)
            steps.append(step)
            loss = with_penalty(step["loss"], self._penalized)
            parameters = TeeGenerator(self.get_all_learnable_params())
            self.notify(
                "on_grad_computed",
                named_parameters=parameters,
                batch=batch,
                training=True,
            )
            return loss

        self.optimizer_.step(closure)
        return steps[0]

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

    def _set_training(self, training: bool = True) -> None:
        if self.module_.training != training:  # the switch visits every submodule
            self.module_.train(training)
