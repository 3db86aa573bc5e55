"""The skorch nets around a network: their state, optimizer and losses."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from skorch import NeuralNetClassifier
from torch import Tensor

from skgraph._training.adam import Adam
from skgraph._training.loaders.batcher import Batch
from skgraph._training.loaders.batches import Batches, Share
from skgraph._training.loop import TrainingLoop
from skgraph._training.losses import ClassLoss, LabelLoss, SquaredLoss
from skgraph._training.objectives import EmbeddingLoss
from skgraph.nn.models.node import Network


def _softmax(output: Tensor) -> Tensor:
    return output.softmax(dim=1)


class GraphNet(TrainingLoop):
    """A skorch net whose inputs are `Batch` objects on its device."""

    optimizer__message_decay_factor = 1.0
    """How much more the weights on messages decay than their layer's others."""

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

    def initialize_optimizer(self, triggered_directly: None = None) -> "GraphNet":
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
        groups = [{"params": p, "weight_decay": d} for d, p in by_decay.items()]
        self.optimizer_ = self.optimizer(groups, lr=self.lr)
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """The estimator has checked everything."""

    def infer(self, x: Batch | Share, view: int = 0, **fit_params: Any) -> Tensor:
        if isinstance(x, Share):
            return self.ranks.all_rows(self.module_(x.own), len(x))
        return self.module_(x, view)

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, X: Any = None, training: bool = False
    ) -> Tensor:
        return self.criterion_(y_pred, y_true) @ X.weights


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
