"""What every estimator with a net shares: building, training and storing it."""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.utils import check_random_state
from skorch.callbacks import Callback, LRScheduler
from skorch.history import History

from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._gpu.devices import choose_device, device_or_cpu, working_on
from skgraph._io.storage import restore, store
from skgraph._training.distributed import ALONE, Ranks
from skgraph._training.loaders.batches import Batches
from skgraph._training.net import GraphNet
from skgraph._training.run import Job, opened, seeded
from skgraph._validation.constraints import COUNT, N_JOBS, POSITIVE
from skgraph.nn._ops.device import own_threads
from skgraph.nn.models.node import Network

RATE = Interval(Real, 0, 1, closed="left")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
AUTO = StrOptions({"auto"})
_ARGUMENTS = "X", "y", "sample_weight", "X_val", "y_val"


@dataclass(kw_only=True, repr=False, eq=False)
class NetHolder:
    """Gives an estimator ``net_``. It goes before the base class that stores state."""

    dropout: float = 0.5
    input_dropout: float | str = 0.0
    lr: float = 0.01
    weight_decay: float | Sequence[float] | str = "auto"
    max_epochs: int | str = "auto"
    warm_start: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    callbacks: Sequence[Any] | None = None
    device: Any = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _network_class: ClassVar[Any] = Network
    """Takes the architecture, the rates of dropout, a seed and the steps so far."""
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "dropout": [RATE],
        "input_dropout": [RATE],
        "lr": [POSITIVE],
        "weight_decay": [NOT_NEGATIVE, AUTO, list, tuple],
        "max_epochs": [COUNT, AUTO],
        "warm_start": ["boolean"],
        "checkpoint": [str, os.PathLike, None],
        "callbacks": [list, tuple, None],
        "device": [str, torch.device],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }
    _memory_remedy: ClassVar[str] = "Pass a smaller batch_size, or fewer hidden units"
    _job: ClassVar[Job | None] = None
    """An instance has one during a fit with a checkpoint or with other processes."""

    @property
    def history_(self) -> History:
        """One record for each epoch."""
        return self.net_.history

    @property
    def _net_class(self) -> type[GraphNet]:
        raise NotImplementedError

    def _is_resuming(self) -> bool:
        return self.warm_start and hasattr(self, "net_")

    @property
    def _ranks(self) -> Ranks:
        return self._job.ranks if self._job else ALONE

    def _new_seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    def _draw_seed(self) -> None:
        self._seed = self._job.seed if self._job else self._new_seed()

    @contextmanager
    def _as_job(self, *data: Any) -> Iterator[None]:
        """Run a fit on these arguments as ``checkpoint`` and ``distributed`` ask."""
        with opened(self, dict(zip(_ARGUMENTS, data, strict=False))) as job:
            if job is None:
                yield
                return
            state, changes = vars(self), job.former_defaults | {"_job": job}
            if state.get("preprocessor") is not None:
                changes["preprocessor"] = seeded(state["preprocessor"], job.seed)
            given = {name: state[name] for name in changes.keys() & state.keys()}
            state.update(changes)
            try:
                yield
            finally:
                for name in changes:
                    del state[name]
                state.update(given)

    @contextmanager
    def _training(self, device: torch.device | None = None) -> Iterator[None]:
        """Set torch up for a fit, whatever the caller has switched off."""
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            own_threads(self.n_jobs),
            working_on(device or self._training_device(), self._memory_remedy),
        ):
            yield

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        remedy = "Prediction is exact whatever batch_size is: ask for fewer rows a call"
        with (
            own_threads(self.n_jobs),
            working_on(torch.device(self.net_.device), remedy),
        ):
            yield

    def _training_device(self) -> torch.device:
        return self._ranks.gpu or choose_device(self.device)

    def _build_net(
        self,
        architecture: dict[str, Any],
        auto_decay: float,
        callbacks: Sequence[Any] = (),
        auto_input_dropout: float = 0.0,
        **settings: Any,
    ) -> None:
        """Set ``net_`` to a new net, which under ``warm_start`` continues the old."""
        resuming = self._is_resuming()
        if resuming and architecture != self._architecture:
            raise ValueError(
                f"warm_start continues the fitted network, {self._architecture}, but "
                f"this fit needs {architecture}. Pass warm_start=False to start anew."
            )
        network = self._network_class(
            **architecture,
            dropout=self.dropout,
            input_dropout=auto_input_dropout
            if self.input_dropout == "auto"
            else self.input_dropout,
            seed=self._seed,
            step=sum(self.history_[:, "train_batch_count"]) if resuming else 0,
        )
        net = self._net_class.around(
            network,
            self._training_device(),
            self._decays(auto_decay, len(network.layers)),
            lr=self.lr,
            callbacks=[*(self.callbacks or ()), *callbacks],
            verbose=0 if self._ranks.rank else self.verbose,
            **settings,
        )
        if resuming:
            net.resume(self.net_)
        self.net_: GraphNet = net
        self._architecture: dict[str, Any] = architecture

    def _has_own_schedule(self) -> bool:
        """Tell whether ``callbacks`` holds skorch's scheduler, or just its class."""
        given = [c[1] if isinstance(c, tuple) else c for c in self.callbacks or ()]
        kinds = (c if isinstance(c, type) else type(c) for c in given)
        return any(issubclass(kind, LRScheduler) for kind in kinds)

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

    def _run(self, training: Batches, validation: Batches | None, auto: int) -> None:
        """Train for ``max_epochs``, or for ``auto`` epochs."""
        self.net_.max_epochs = auto if self.max_epochs == "auto" else self.max_epochs
        if self._job:
            self._job.train(self.net_, training, validation)
        else:
            self.net_.train_on(training, validation)
        self.n_iter_ = len(self.history_)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if (net := state.pop("net_", None)) is not None:
            state["_weights"], state["_history"] = net.weights(), list(net.history)
        if isinstance(self.callbacks, list | tuple):
            state["callbacks"] = [_without_state(entry) for entry in self.callbacks]
        if isinstance(self.device, torch.device):
            state["device"] = str(self.device)
        if isinstance(self.checkpoint, os.PathLike):
            state["checkpoint"] = os.fspath(self.checkpoint)
        return store(state)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        state = restore(type(self), stored)
        weights, history = state.pop("_weights", None), state.pop("_history", None)
        self.__dict__.update(state)
        if weights is not None:
            device = device_or_cpu(self.device)
            with torch.inference_mode(False):  # or edits to weights would go uncounted
                network = self._network_class(**self._architecture)
                self.net_ = self._net_class.around(network, device)
                self.net_.load(weights, history)


def _without_state(callback: Any) -> Any:
    """Copy a callback without what a fit left in it, such as the optimizer."""
    if isinstance(callback, tuple):
        return callback[0], _without_state(callback[1])
    if not isinstance(callback, Callback):
        return callback
    callback = copy.copy(callback)
    for name in [name for name in vars(callback) if name.endswith("_")]:
        delattr(callback, name)
    return callback
