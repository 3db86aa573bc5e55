"""The base of all neural estimators, with their one ``fit``."""

import copy
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from skorch.callbacks import Callback
from skorch.history import History

from skgraph._base.estimator import GraphEstimator, all_or_nothing
from skgraph._encoding.features import FeatureEncoder
from skgraph._gpu.devices import choose_device, device_or_cpu, or_on_cpu
from skgraph._gpu.fallback import survives_fork, with_cpu_fallback
from skgraph._io.storage import restore, store
from skgraph._training.run import Run, open_run
from skgraph._training.tasks import NETS, GraphNet
from skgraph._training.trainer import Plan, Trainer, with_gradients
from skgraph._typing import ArrayLike, MatrixLike, RandomStateLike
from skgraph._validation.scoring import score_outputs
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.neural._declaration import with_parameters

Auto = Literal["auto"]
Optimizer = Literal["auto", "adam", "muon"] | Callable[..., torch.optim.Optimizer]
Scoring = str | Callable[..., float] | None


@with_parameters
class NeuralEstimator(GraphEstimator):
    """An estimator that trains a network. A subclass supplies the parts of its task.

    The parts are made anew for each fit, and the first three are stored:

    - ``_parser`` tells which samples the rows of ``X`` are;
    - ``_targets`` encodes ``y``, and decodes the network's outputs;
    - ``_features`` gives the network its inputs;
    - `_plan` shapes a module of ``_module_class``, and `_loader` makes its batches.
    """

    dropout: float = 0.5
    input_dropout: float | Auto = 0.0
    optimizer: Optimizer = "adam"
    lr: float = 0.01
    weight_decay: float | Sequence[float] | Auto = "auto"
    max_epochs: int | Auto = "auto"
    warm_start: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    callbacks: Sequence[Callback | tuple[str, Callback]] | None = None
    device: str | torch.device = "auto"
    n_jobs: int | None = None
    random_state: RandomStateLike = None
    verbose: int = 0

    # Most subclasses make these parameters.
    early_stopping = "auto"  # type: bool | Auto
    validation_fraction = 0.1
    patience = 50
    scoring = None  # type: Scoring

    _module_class: ClassVar[Any]
    """Takes the architecture, the rates of dropout, a seed and the steps so far."""
    _memory_remedy: ClassVar[str] = "Pass a smaller batch_size, or fewer hidden units"

    @with_cpu_fallback
    @all_or_nothing
    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        X_val: MatrixLike | None = None,
        y_val: MatrixLike | None = None,
    ) -> Self:
        """Train on the rows of ``X`` for which ``y`` has something.

        Parameters
        ----------
        X : array-like
            The samples, as the estimator's description says.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            What to predict for each row, with NaN or None where that is not known.
            For a classifier, several columns are labels of 0 or 1.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts in the loss.
        X_val, y_val : optional
            A validation set, in the form of ``X`` and ``y``. It is not trained on.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together. Pass both, or neither.")
        fitted = copy.copy(self) if self.warm_start and hasattr(self, "net_") else None
        data = self._arguments(X, y, sample_weight, X_val, y_val)
        with open_run(self, data, is_warm=fitted is not None) as run:
            self._seed = run.seed
            self._features: Any = (
                fitted._features if fitted else self._feature_encoder(run)
            )

            # Parse the samples.
            self._parser = self._sample_parser()
            if fitted:
                samples = self._parser.resume(
                    self, X, fitted._parser, self._is_transductive
                )
            else:
                samples = self._parser.fit(self, X)

            # Encode the targets.
            self._targets = self._target_encoder()
            given = self._targets.fit(
                samples, y, sample_weight, fitted and fitted._targets
            )
            training, validation = self._split(given, X_val, y_val)

            # Encode the features.
            if fitted:
                inputs = self._features.transform(training.surveyed.samples)
            else:
                inputs = self._features.fit(
                    training.surveyed, getattr(self, "graph_", None)
                )
            self.__dict__.update(self._targets.attributes | self._features.attributes)

            trainer = self._trainer(run, has_validation=validation is not None)
            with with_gradients(trainer.device, self.n_jobs, self._memory_remedy):
                # Build the module.
                plan = self._plan(training, inputs, run, fitted)
                _check_same_shape(plan, fitted)
                self._architecture = plan.architecture
                task, net = self._targets.task, fitted and fitted.net_
                self.net_: GraphNet = trainer.build(self._module_class, task, plan, net)

                # Make the batches, and train.
                loader = self._loader(training, inputs, run)
                batches, held_out, score = loader.training(training), None, None
                if validation is not None:
                    if not validation.samples.has_same_features(training.samples):
                        inputs = self._features.transform(validation.samples)
                    held_out = loader.validation(validation, inputs)
                    if self.scoring is not None:
                        score = partial(self._valid_score, validation, inputs)
                self.best_epoch_ = trainer.train(self.net_, batches, held_out, score)
                self.n_iter_ = len(self.history_)
                self._finish(given, plan, loader)
        return self

    @property
    def history_(self) -> History:
        """One record for each epoch."""
        return self.net_.history

    @property
    def fitted_(self) -> bool:
        """True, and absent before ``fit``; for libraries that go by attribute names."""
        return self.net_ is not None

    def _sample_parser(self) -> Any:
        raise NotImplementedError

    def _target_encoder(self) -> Any:
        raise NotImplementedError

    def _feature_encoder(self, run: Run) -> Any:
        raise NotImplementedError

    def _plan(self, training: Targets, inputs: Any, run: Run, fitted: Any) -> Plan:
        """Shape the module. ``fitted`` is this estimator before a warm start."""
        raise NotImplementedError

    def _loader(self, training: Targets, inputs: Any, run: Run) -> Any:
        raise NotImplementedError

    def _valid_score(self, targets: Targets, inputs: Any, outputs: np.ndarray) -> float:
        """Score the network's last layer on the validation set."""
        outputs = self._activated(outputs, targets.samples, inputs)
        return score_outputs(self.scoring, self._targets, targets, outputs)

    def _activated(self, outputs: np.ndarray, samples: Any, inputs: Any) -> np.ndarray:
        """Return probabilities, or standardised numbers."""
        return self._targets.activate(outputs)

    def _finish(self, given: Targets, plan: Any, loader: Any) -> None:
        """Keep what prediction needs besides the network."""

    @property
    def _is_transductive(self) -> bool:
        """Whether the network holds something for each node of its graph."""
        return False

    def _arguments(self, *data: Any) -> dict[str, Any]:
        """Return the arguments of ``fit`` by which a checkpoint knows it."""
        names = "X", "y", "sample_weight", "X_val", "y_val"
        return dict(zip(names, data, strict=False))

    def _split(self, given: Targets, X: Any, y: Any) -> tuple[Targets, Targets | None]:
        """Return the training set and, given ``X_val`` or early stopping, another."""
        if X is not None:
            samples = self._parser.read(self, X, "X_val")
            return given, self._targets.transform(samples, y, "y_val")
        if not self.early_stopping or self.early_stopping == "auto":
            return given, None
        is_held_out = given.hold_out(self.validation_fraction, self._seed)
        return given[~is_held_out], given[is_held_out]

    def _trainer(self, run: Run, has_validation: bool) -> Trainer:
        return Trainer(
            run=run,
            device=run.ranks.gpu or choose_device(self.device),
            optimizer=self.optimizer,
            lr=self.lr,
            weight_decay=self.weight_decay,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
            max_epochs=self.max_epochs,
            patience=self.patience if has_validation and self.early_stopping else None,
            watches_score=self.scoring is not None,
            callbacks=self.callbacks or (),
            verbose=self.verbose,
        )

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        if isinstance(self._features, FeatureEncoder) and graph.n_nodes:
            self._features.check_graph(self.graph_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")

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
        if isinstance(features := state.get("_features"), FeatureEncoder):
            features.name_vectors(state.get("graph_"))
        if weights is not None:
            self.net_ = or_on_cpu(
                self.device,
                lambda: self._net_on(device_or_cpu(self.device), weights, history),
            )
            survives_fork(self)

    def _net_on(self, device: torch.device, weights: Any, history: Any) -> GraphNet:
        with torch.inference_mode(False):  # or edits to weights would go uncounted
            module = self._module_class(**self._architecture)
            net = NETS[self._targets.task].around(module, device)
            net.load(weights, history)
        return net


def _check_same_shape(plan: Plan, fitted: NeuralEstimator | None) -> None:
    if fitted and plan.architecture != fitted._architecture:
        raise ValueError(
            f"warm_start continues the fitted network, {fitted._architecture}, but "
            f"this fit needs {plan.architecture}. Pass warm_start=False to start anew."
        )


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
