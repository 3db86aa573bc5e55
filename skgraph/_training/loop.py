"""The epochs and steps of a fit, within skorch's loop and with its callbacks."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, EpochTimer
from skorch.dataset import get_len
from skorch.utils import TeeGenerator
from torch import Tensor

from skgraph._training.callbacks import EpochLog, StepBar
from skgraph._training.cuda_graph import Replay, can_replay
from skgraph._training.distributed import ALONE
from skgraph._training.loaders.batches import Batches, Lookahead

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


class TrainingLoop(NeuralNet):
    """How a net trains on `Batches`: alone, with other processes, or by replay."""

    consistency = 0.0
    """The weight of the disagreement between two passes, on a batch's further rows."""
    ranks = ALONE
    """The processes that share each training step."""
    _replay: Replay | None = None
    _steps: Lookahead | None = None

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
            self.train_split = self._replay = self._steps = None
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
        if self._replay is None or is_ramping:
            return self._optimize(batch)
        return self._replay(batch)

    def _optimize(self, batch: Any) -> dict[str, Tensor]:
        """skorch's step, without the closure that only other optimizers need."""
        self.optimizer_.zero_grad()
        step = self.train_step_single(batch)
        if self.ranks.size > 1:
            meanwhile = self._steps.prepare if self._steps else tuple
            step["loss"] = self.ranks.average_step(self, step["loss"], meanwhile)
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

    def _set_training(self, training: bool = True) -> None:
        if self.module_.training != training:  # the switch visits every submodule
            self.module_.train(training)
