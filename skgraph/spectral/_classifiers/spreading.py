"""Classifying nodes by letting a few labels diffuse along the edges."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skgraph._base.estimator import all_or_nothing, check_fitted
from skgraph._base.lookup import NodeLookup
from skgraph._base.nodes import NodeClassifier
from skgraph._compat.sklearn import Interval
from skgraph._io.storage import public
from skgraph._linalg.diffusion import diffuse
from skgraph._memory import require_memory
from skgraph._typing import ArrayLike, GraphLike, MatrixLike
from skgraph._validation.constraints import AUTO, COUNT
from skgraph._validation.targets import check_label_weights
from skgraph.graph._new_nodes import extend
from skgraph.graph._operators import loopless_weights, normalized
from skgraph.graph._weighting import learn_weighting, reweighted
from skgraph.spectral._classifiers.reach import (
    ballots,
    choose_alpha,
    needs_two_hops,
    vote,
)

# At the edge of the labels' reach, scores this far off may even have the wrong sign.
_UNSETTLED = 0.01


@public
@dataclass(kw_only=True, repr=False, eq=False)
class LabelSpreading(NodeClassifier, NodeLookup):
    """Spread the known labels over the graph (Zhou et al., 2004).

    The scores F solve ``F = alpha D^-1/2 W D^-1/2 F + Y``, where Y marks the labels.
    Features and self-loops are ignored. A node too far for the scores to arrive, a new
    row, or a new node after `with_graph` takes the mean probabilities of its neighbours
    on the way to the labels. One with no way there gets the shares of the classes.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the rows of ``X`` are. Types and times are dropped.
    node_type : str, optional
        The type whose ids ``X`` holds; needed only if the graph has several.
    alpha : float or "auto", default="auto"
        What is left of a label after each hop, between 0 and 1. The higher it is,
        the further labels reach, and the more readily a wrong one is overruled.
        ``"auto"`` chooses among 0.9, 0.7, 0.4, 0.1 and a vote of the labelled
        neighbours, by cross-validation on the labels. With under 30 it is 0.9.
        On a bipartite graph the vote is among the nodes that share a neighbour.
        Where the edges prove uninformative, it also sets ``shrinkage_``.
    scale_weights : bool, default=True
        Whether to even out edge weights, unless they prove informative. False takes
        the weights as they are.
    tol : float, default=1e-6
        Labels travel until each node's scores meet the equation to this relative
        precision, and at most until this share of a label is left.
    max_iter : int, default=10_000
        Hops after which ``fit`` stops and warns, if ``tol`` is not yet reached.
    direction : {"both", "in", "out"}, default="both"
        Labels pass along the edges (``"in"``), against them (``"out"``), or both.
    unlabeled : "auto", label or None, default="auto"
        The value in ``y`` that means no label, besides NaN and None. ``"auto"`` takes
        -1 for it when ``X`` is a matrix with a row for each node.

    Attributes
    ----------
    alpha_ : float
        The ``alpha`` that was used; 0 for the vote.
    shrinkage_ : float
        The weight of the class shares in the probabilities of unlabelled nodes.
    classes_ : ndarray of shape (n_classes,)
        The distinct labels.
    label_distributions_ : ndarray of shape (n_nodes, n_classes)
        The probabilities of all nodes that ``fit`` saw.
    transduction_ : ndarray of shape (n_nodes,)
        Their most probable classes.
    nodes_ : pandas.Index of shape (n_nodes,)
        Their ids; with several node types, the type and id of each.
    n_iter_ : int
        Hops that the labels travelled.

    Examples
    --------
    >>> from skgraph import Graph, LabelSpreading
    >>> graph = Graph.from_edges([("ann", "bo"), ("bo", "cy"), ("cy", "di")])
    >>> model = LabelSpreading(graph=graph).fit(["ann", "di"], ["tea", "coffee"])
    >>> model.predict(["bo", "cy"]).tolist()
    ['tea', 'coffee']
    """

    graph: GraphLike | None = None
    node_type: str | None = None
    alpha: float | str = "auto"
    scale_weights: bool = True
    tol: float = 1e-6
    max_iter: int = 10_000
    direction: str = "both"
    unlabeled: Hashable = "auto"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeClassifier._parameter_constraints,
        **NodeLookup._parameter_constraints,
        "alpha": [Interval(Real, 0, 1, closed="neither"), AUTO],
        "scale_weights": ["boolean"],
        "tol": [Interval(Real, 0, 1, closed="neither")],
        "max_iter": [COUNT],
    }

    @all_or_nothing
    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Spread the labels of the rows of ``X``, each as strong as its weight."""
        nodes = self._read_fitted_nodes(X)
        codes = self._fit_codes(nodes, y)
        strengths = nodes.weights(sample_weight)[codes >= 0]
        check_label_weights(strengths)
        shape = nodes.graph.n_nodes, len(self.classes_)
        require_memory(
            64 * shape[0] * max(shape[1], 8),
            f"Spreading {shape[1]:,} classes over {shape[0]:,} nodes",
            "Check that y holds classes and not ids, or merge the rare ones.",
        )
        seeds = np.zeros(shape)
        np.add.at(seeds, (nodes.rows[codes >= 0], codes[codes >= 0]), strengths)
        self._shares = seeds.sum(axis=0) / seeds.sum()
        seeds /= seeds.max()

        if self.scale_weights:
            rows = np.flatnonzero(seeds.any(axis=1))
            self._weighting = learn_weighting(
                nodes.graph, rows, seeds[rows].argmax(axis=1), use_features=False
            )
        graph = reweighted(nodes.graph, self._weighting)
        weights = loopless_weights(graph, nodes.direction)
        step = normalized(weights, np.float64)
        if self.alpha == "auto":
            self.alpha_, self.shrinkage_ = choose_alpha(weights, step, seeds)
        else:
            self.alpha_, self.shrinkage_ = float(self.alpha), 0.0
        if self.alpha_:
            scores = self._spread(step, seeds)
        else:
            votes = weights @ ballots(weights, seeds, needs_two_hops(weights, seeds))
            votes = np.where(seeds.any(axis=1, keepdims=True), seeds, votes)
            scores, self.n_iter_ = vote(votes, self._shares), 1
        totals = scores.sum(axis=1, keepdims=True)
        is_reached = totals >= np.finfo(float).tiny
        np.divide(scores, totals, out=scores, where=is_reached)
        if not is_reached.all():
            scores[~is_reached.ravel()] = self._shares
            extend(weights, scores, np.flatnonzero(is_reached))
        self._keep(scores, is_unlabelled=seeds.max(axis=1) == 0)
        return self

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probabilities of the rows of ``X``: (n_samples, n_classes)."""
        check_fitted(self)
        return self._look_up(
            X, self.label_distributions_, self._shares, self.shrinkage_
        )

    def _keep(self, scores: np.ndarray, is_unlabelled: np.ndarray) -> None:
        if self.shrinkage_:
            scores += self.shrinkage_ * is_unlabelled[:, None] * (self._shares - scores)
        self.label_distributions_ = scores
        self.transduction_ = self.classes_[scores.argmax(axis=1)]

    def _place_nodes(self) -> None:
        scores = self._carry_over(self.label_distributions_, self._shares)
        self._keep(scores, is_unlabelled=self._is_placed)

    def _spread(self, step: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
        """Return the scores, with zeros for the nodes at which they did not settle."""
        n_hops = math.ceil(math.log(self.tol) / math.log(self.alpha_))
        scores, residuals, self.n_iter_ = diffuse(
            step,
            seeds,
            self.alpha_,
            is_symmetric=self.direction == "both" and self.form_ != "table",
            tol=self.tol,
            max_steps=min(n_hops, self.max_iter),
        )
        if n_hops > self.max_iter and residuals.max() > self.tol:
            warnings.warn(
                f"With alpha={self.alpha_}, labels need {n_hops:,} hops to fade to tol="
                f"{self.tol:g}, and max_iter={self.max_iter} stops them sooner. Raise "
                "max_iter or tol, or lower alpha.",
                ConvergenceWarning,
                stacklevel=4,
            )
        scores[residuals > max(self.tol, _UNSETTLED)] = 0
        return np.maximum(scores, seeds, out=scores)
