"""The skorch net for each task: its criterion, and how a batch meets it."""

from typing import Any

import numpy as np
import torch
from skorch import NeuralNetClassifier
from torch import Tensor

from skgraph._compiled.jit import frozen
from skgraph._training.losses import ClassLoss, LabelLoss, LinkLoss, SquaredLoss
from skgraph._training.net import GraphNet
from skgraph._training.objectives import EmbeddingLoss
from skgraph.nn._ops import backend
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.link import FusedLinkLoss
from skgraph.nn.models.node import Network


def _softmax(output: Tensor) -> Tensor:
    return output.softmax(dim=1)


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
        if not isinstance(x, list):
            return super().infer(x)
        outputs = [self.module_(batch, view) for view, batch in enumerate(x)]
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]

    def get_loss(
        self, y_pred: Tensor, y_true: Any, X: Any = None, training: bool = False
    ) -> Tensor:
        return self.criterion_(y_pred, y_true)


class LinkNet(GraphNet):
    """The net whose inputs are `PairBatch` objects."""

    @staticmethod
    def _task(network: Network) -> dict[str, Any]:
        return {"criterion": LinkLoss, "predict_nonlinearity": torch.sigmoid}

    def parameter_groups(self) -> list[dict[str, Any]]:
        head = {"params": list(self.module_.head), "weight_decay": 0.0}
        return [*super().parameter_groups(), head]

    def train_step_single(self, batch: Any, **fit_params: Any) -> dict[str, Tensor]:
        """On the CPU, spare the head's small operations, whose calls cost the most."""
        (X, y), network = batch, self.module_
        if not backend.uses_numba(y.device):
            return super().train_step_single(batch)
        self._set_training(True)
        x, pairs = network.ends(network(X.nodes).contiguous(), X.pairs)
        head = network.head.parameters()
        loss, logits = FusedLinkLoss.apply(x, frozen(pairs, np.int64), X, y, *head)
        loss.backward()
        return {"loss": loss, "y_pred": torch.from_numpy(logits)}

    def infer(self, x: Any, view: int = 0, **fit_params: Any) -> Tensor:
        if isinstance(x, Batch):  # no pairs: the vectors themselves are wanted
            return self.module_(x)
        return self.module_.score(self.module_(x.nodes), x.pairs, x.pair_features)


NETS: dict[str, type[GraphNet]] = {
    "classes": ClassifierNet,
    "labels": MultilabelNet,
    "numbers": RegressorNet,
    "embedding": EmbedderNet,
    "links": LinkNet,
}
"""The net for each ``task`` of a target encoder."""
