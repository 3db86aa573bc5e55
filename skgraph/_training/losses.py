"""Losses on known outputs, each with a measure of how far two predictions differ."""

import torch
from torch import Tensor
from torch.nn import functional as F

# A prediction is pulled towards the mean of both, with its logits multiplied by this.
_SHARPENING = 3.0


class ClassLoss(torch.nn.Module):
    """Cross-entropy for each row."""

    def forward(self, output: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(output, y, reduction="none")

    def disagreement(self, views: Tensor) -> Tensor:
        """Take outputs of shape (n_views, n_rows, n_classes)."""
        probs = views.transpose(1, 2).softmax(dim=1)  # quicker along a long axis
        target = probs.detach().mean(dim=0) ** _SHARPENING
        target /= target.sum(dim=0)
        return (probs - target).square().sum(dim=1).mean()


class LabelLoss(torch.nn.Module):
    """Binary cross-entropy, summed over the labels that a row has."""

    def __init__(self, positive_weights: list[float] | None = None) -> None:
        super().__init__()
        weights = None if positive_weights is None else torch.tensor(positive_weights)
        self.positive_weights: Tensor | None
        self.register_buffer("positive_weights", weights)

    def forward(self, output: Tensor, y: Tensor) -> Tensor:
        losses = F.binary_cross_entropy_with_logits(
            output, y.nan_to_num(), pos_weight=self.positive_weights, reduction="none"
        )
        return (losses * ~y.isnan()).sum(dim=1)

    def disagreement(self, views: Tensor) -> Tensor:
        probs = views.sigmoid()
        target = (probs.detach().mean(dim=0).logit(1e-6) * _SHARPENING).sigmoid()
        return (probs - target).square().sum(dim=2).mean()


class SquaredLoss(torch.nn.Module):
    """The squared error, averaged over the outputs; one that is unknown counts 0."""

    def forward(self, output: Tensor, y: Tensor) -> Tensor:
        return ((output - y.nan_to_num()).square() * ~y.isnan()).mean(dim=1)

    def disagreement(self, views: Tensor) -> Tensor:
        return (views - views.mean(dim=0)).square().mean()


class LinkLoss(torch.nn.Module):
    """Binary cross-entropy for each pair."""

    def forward(self, output: Tensor, y: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(output, y, reduction="none")
