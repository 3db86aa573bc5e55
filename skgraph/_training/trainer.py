"""The trainer: it wraps a module in a skorch net, and runs that net's epochs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import torch
from skorch.callbacks import EarlyStopping, LRScheduler

from skgraph._gpu.devices import working_on
from skgraph._training.convergence import Convergence
from skgraph._training.loaders.batches import Batches
from skgraph._training.run import Run
from skgraph._training.tasks import NETS, GraphNet
from skgraph.nn._ops.backend import own_threads

_STOPPER = "patience"  # its name among the net's callbacks


@dataclass
class Plan:
    """The module that an estimator wants, and what its ``"auto"`` values come to."""

    architecture: dict[str, Any]
    """The arguments that fix the module's shape. They are stored."""
    weight_decay: float = 0.0
    optimizer: str = "adam"
    lr: float = 0.01
    message_decay_factor: float = 1.0
    input_dropout: float = 0.0
    callbacks: Sequence[Any] = ()
    loss_settings: dict[str, Any] = field(default_factory=dict)
    initialize: Callable[[Any], None] | None = None
    """May change the random weights of a new module, which is still on the CPU."""
    adjust: Callable[[GraphNet], None] | None = None
    """Gets the net before it is trained."""


@dataclass(kw_only=True)
class Trainer:
    """Trains by the parameters that all neural estimators share."""

    run: Run
    device: torch.device
    optimizer: Any
    lr: Any
    weight_decay: Any
    dropout: float
    input_dropout: Any
    max_epochs: Any
    patience: int | None
    """None for no early stopping."""
    watches_score: bool
    """Whether early stopping goes by ``valid_score`` rather than by the loss."""
    callbacks: Sequence[Any]
    verbose: int

    def build(
        self, kind: type, task: str, plan: Plan, fitted: GraphNet | None
    ) -> GraphNet:
        """Return a net around a new module, which continues the ``fitted`` net."""
        is_auto = self.input_dropout == "auto"
        module = kind(
            **plan.architecture,
            dropout=self.dropout,
            input_dropout=plan.input_dropout if is_auto else self.input_dropout,
            seed=self.run.seed,
            step=sum(fitted.history[:, "train_batch_count"]) if fitted else 0,
        )
        if plan.initialize and not fitted:
            plan.initialize(module)
        net = NETS[task].around(
            module,
            self.device,
            optimizer=plan.optimizer if self.optimizer == "auto" else self.optimizer,
            optimizer__weight_decay=self._decays(plan.weight_decay, len(module.layers)),
            optimizer__message_decay_factor=plan.message_decay_factor,
            lr=plan.lr if self.lr == "auto" else self.lr,
            callbacks=[*self.callbacks, *plan.callbacks, *self._stoppers()],
            verbose=0 if self.run.ranks.rank else self.verbose,
            **{f"criterion__{name}": v for name, v in plan.loss_settings.items()},
        )
        if fitted:
            net.resume(fitted)
        if plan.adjust:
            plan.adjust(net)
        return net

    def train(
        self,
        net: GraphNet,
        training: Batches,
        validation: Batches | None,
        score: Callable[[np.ndarray], float] | None = None,
    ) -> int | None:
        """Run the epochs. Return the one that early stopping went back to, if any.

        ``score`` gets the module's outputs for the validation set.
        """
        is_auto = self.max_epochs == "auto"
        net.max_epochs = training.auto_epochs if is_auto else self.max_epochs
        if is_auto and training.levels_off and self._may_converge:
            net.callbacks_.append(("convergence", Convergence()))
        log = net.epoch_log
        log.score = score
        try:
            self.run.train(net, training, validation)
        finally:
            log.score = None
        return self.patience and dict(net.callbacks_)[_STOPPER].best_epoch_

    @property
    def _may_converge(self) -> bool:
        """Early stopping and schedulers have their own way to end a fit."""
        has_own_end = self.patience is not None or has_scheduler(self.callbacks)
        return self.run.version > 3 and not has_own_end

    def _stoppers(self) -> list[tuple[str, EarlyStopping]]:
        if self.patience is None:
            return []
        stopper = EarlyStopping(
            monitor="valid_score" if self.watches_score else "valid_loss",
            lower_is_better=not self.watches_score,
            patience=self.patience,
            threshold=0,
            load_best=True,
            sink=_say_nothing,
        )
        return [(_STOPPER, stopper)]

    def _decays(self, auto: float, n_layers: int) -> list[float]:
        decay: Any = auto if isinstance(self.weight_decay, str) else self.weight_decay
        decays = [decay] * n_layers if isinstance(decay, Real) else list(decay)
        is_valid = all(isinstance(d, Real) and 0 <= float(d) < np.inf for d in decays)
        if len(decays) != n_layers or not is_valid:
            raise ValueError(
                f"weight_decay must be one number of at least 0, or one for each of "
                f"the {n_layers} layers; got {self.weight_decay!r}."
            )
        return [float(decay) for decay in decays]


@contextmanager
def with_gradients(
    device: torch.device, n_jobs: int | None, remedy: str
) -> Iterator[None]:
    """Set torch up for training, whatever the caller has switched off.

    ``remedy`` says what to do if the device runs out of memory.
    """
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        own_threads(n_jobs),
        working_on(device, remedy),
    ):
        yield


@contextmanager
def predicting(net: GraphNet, n_jobs: int | None) -> Iterator[None]:
    """Set torch up for a prediction."""
    remedy = "Prediction is exact whatever batch_size is: ask for fewer rows a call"
    with own_threads(n_jobs), working_on(torch.device(net.device), remedy):
        yield


def has_scheduler(callbacks: Sequence[Any] | None) -> bool:
    """Tell whether ``callbacks`` holds skorch's scheduler, or just its class."""
    given = [c[1] if isinstance(c, tuple) else c for c in callbacks or ()]
    kinds = (c if isinstance(c, type) else type(c) for c in given)
    return any(issubclass(kind, LRScheduler) for kind in kinds)


def _say_nothing(message: str) -> None:
    """Take the messages of skorch's early stopping, which would break the bar."""
