"""Choosing how far labels spread, by cross-validation on the labelled nodes."""

import numpy as np
from scipy import sparse

from skgraph._linalg.product import multiply
from skgraph.graph._operators import transitions

# 0 stands for a vote of the labelled neighbours.
ALPHAS = np.array([0.9, 0.7, 0.4, 0.1, 0.0])

_FEWEST_LABELS = 30
_N_FOLDS = 5
_N_HOPS = 12
_ENOUGH_PER_CLASS = 2000
_PENALTY = 5  # for falling short of the vote by any one measure
_CLEAR = 3  # standard errors
_TELLING_EDGES = 20  # between labelled nodes, had the edges been drawn at random
_MAX_SHRINKAGE = 0.99  # which keeps the ranking of the nodes


def choose_alpha(
    weights: sparse.csr_array, step: sparse.csr_array, seeds: np.ndarray
) -> tuple[float, float]:
    """Return the best of the `ALPHAS`, for frequent and rare classes alike.

    The first stays unless another is clearly better. With it comes its `_shrinkage`.
    """
    labelled = np.flatnonzero(seeds.any(axis=1))
    if len(labelled) < _FEWEST_LABELS:
        return float(ALPHAS[0]), 0.0
    labelled = np.random.default_rng(0).permutation(labelled)
    codes = seeds[labelled].argmax(axis=1)
    labelled = labelled[codes.argsort(kind="stable")]  # which stratifies the folds
    # By candidate and class: the weight that is predicted, and rightly so.
    predicted, right = np.zeros((2, len(ALPHAS), seeds.shape[1]))
    true, rarest = np.zeros(seeds.shape[1]), np.bincount(codes)[codes].min()
    held_out, probabilities, two_hops = [], [], needs_two_hops(weights, seeds)
    for fold in range(min(_N_FOLDS, -(-_N_FOLDS * _ENOUGH_PER_CLASS // rarest))):
        rows = labelled[fold::_N_FOLDS]
        true += seeds[rows].sum(axis=0)
        held_out.append(seeds[rows])
        probabilities.append(
            _held_out_probabilities(weights, step, seeds, rows, two_hops)
        )
        for i, found in enumerate(probabilities[-1].argmax(axis=2)):
            np.add.at(predicted[i], found, seeds[rows].sum(axis=1))
            np.add.at(right[i], found, seeds[rows, found])

    predicted, right, true = (a[..., true > 0] for a in (predicted, right, true))
    accuracy = right.sum(axis=1) / true.sum()
    balanced_accuracy = (right / true).mean(axis=1)
    f1, is_rare = 2 * right / (true + predicted), true <= np.median(true)
    measures = np.array(
        [accuracy, balanced_accuracy, f1.mean(axis=1), f1[:, is_rare].mean(axis=1)]
    )
    shortfalls = (measures[:, -1:] - measures).max(axis=0).clip(0)
    merits = measures.mean(axis=0) - _PENALTY * shortfalls
    merits[0] += 0.5 / np.sqrt(len(labelled))  # the largest standard error of a share
    best = merits.argmax()
    chosen = np.vstack([candidates[best] for candidates in probabilities])
    return float(ALPHAS[best]), _shrinkage(chosen, np.vstack(held_out))


def needs_two_hops(weights: sparse.csr_array, seeds: np.ndarray) -> bool:
    """Tell whether labelled nodes are never neighbours, and not by mere chance."""
    is_labelled = seeds.any(axis=1)
    n_ends = float(np.diff(weights.indptr)[is_labelled].sum())
    is_telling = n_ends**2 > _TELLING_EDGES * weights.nnz
    return is_telling and not (weights @ is_labelled)[is_labelled].any()


def ballots(weights: sparse.csr_array, seeds: np.ndarray, two_hops: bool) -> np.ndarray:
    """Return what each node votes for: its label, and perhaps its neighbours' mean."""
    return seeds + transitions(weights, np.float64) @ seeds if two_hops else seeds


def vote(votes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return probabilities. The shares of the classes settle ties and empty rows."""
    totals = votes.sum(axis=1, keepdims=True)
    scores = votes / np.where(totals > 0, totals, 1) + 1e-9 * shares
    return scores / scores.sum(axis=1, keepdims=True)


def _shrinkage(probabilities: np.ndarray, seeds: np.ndarray) -> float:
    """Return the weight of the class shares that minimises the held-out Brier score.

    It is 0 if the predictions clearly beat random ones, and if one class holds most
    labels: shrinking would then only stop the rare classes from being predicted.
    """
    strengths = seeds.sum(axis=1) / seeds.sum()
    shares, truth = seeds.sum(axis=0) / seeds.sum(), seeds / seeds.sum(axis=1)[:, None]
    found = probabilities.argmax(axis=1)
    accuracy = strengths @ truth[np.arange(len(found)), found]
    baseline = strengths @ shares[found]
    variance = baseline * (1 - baseline) * (strengths @ strengths)
    if shares.max() > 0.5 or accuracy > baseline + _CLEAR * np.sqrt(variance):
        return 0.0
    change = shares - probabilities
    gain = strengths @ (change * (truth - probabilities)).sum(axis=1)
    size = strengths @ (change**2).sum(axis=1)
    return float(np.clip(gain / max(size, 1e-12), 0, _MAX_SHRINKAGE))


def _held_out_probabilities(
    weights: sparse.csr_array,
    step: sparse.csr_array,
    seeds: np.ndarray,
    rows: np.ndarray,
    two_hops: bool,
) -> np.ndarray:
    """Return what each candidate predicts for some rows without their labels."""
    shares, term = seeds.sum(axis=0) / seeds.sum(), seeds.copy()
    term[rows] = 0
    alphas = ALPHAS[:-1, None, None]
    scores = np.zeros((len(ALPHAS), len(rows), seeds.shape[1]))
    scores[-1] = weights[rows] @ ballots(weights, term, two_hops)
    # All candidates sum the same powers of the step. The last two stand for the rest.
    for hop in range(_N_HOPS):
        term = multiply(step, term)
        repeats = 1 / (1 - alphas**2) if hop >= _N_HOPS - 2 else 1
        scores[:-1] += alphas**hop * repeats * term[rows]
    return np.array([vote(votes, shares) for votes in scores])
