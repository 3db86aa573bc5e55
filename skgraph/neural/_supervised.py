"""Training a network on nodes with known outputs."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from skgraph._base.estimator import all_or_nothing
from skgraph._base.nodes import Nodes
from skgraph._base.sklearn_private import Interval
from skgraph.graph._cache import kept_for
from skgraph.graph._ids import examples, locate_some
from skgraph.neural._batching import fits_in_one_batch
from skgraph.neural._estimator import NetworkEstimator
from skgraph.neural._explanation import Explanation, attribute, ranked
from skgraph.neural._holder import NOT_NEGATIVE
from skgraph.neural._smoothing import correct_and_smooth
from skgraph.neural._stopping import STOPPING_CONSTRAINTS
from skgraph.neural._targets import Targets
from skgraph.neural._tasks import Supervised
from skgraph.nn._data import labelled

_FULL_BATCH_EPOCHS = 200
_SAMPLED_STEPS = 2000


@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedNetwork(Supervised, NetworkEstimator):
    """A network whose last layer predicts ``y``. `GNNClassifier` has the docs."""

    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    patience: int = 50
    consistency: float = 0.0
    correct_and_smooth: bool | float = False
    distributed: bool = False

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NetworkEstimator._parameter_constraints,
        **STOPPING_CONSTRAINTS,
        "consistency": [NOT_NEGATIVE],
        "correct_and_smooth": ["boolean", Interval(Real, 0, 0.99, closed="both")],
        "distributed": ["boolean"],
    }

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on the rows of ``X`` for which ``y`` has something.

        Parameters
        ----------
        X : node ids, DataFrame indexed by node, or matrix
            Ids as from ``graph.ids(mask)``; or, if the graph has no features, those.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            What to predict for each row, with NaN or None where that is not known.
            For a classifier, several columns are labels of 0 or 1.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts in the loss.
        X_val, y_val : optional
            A validation set, in the form of ``X`` and ``y``. It is not trained on.
        """
        with self._fitting(X, y, sample_weight, X_val, y_val):
            given = self._given_targets(self._start_fit(X), y, sample_weight)
            if X_val is None:
                self._train(*self._hold_out(given))
            else:
                others = self._read_nodes(X_val, reset=False, name="X_val")
                self._train(given, self._given_targets(others, y_val, name="y_val"))
            self._keep_for_smoothing(given)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the last hidden layer for each row of ``X``.

        A network of one layer has no hidden one, and returns its output.

        Returns
        -------
        ndarray of shape (n_rows, hidden_units), float32
        """
        check_is_fitted(self)
        n_layers = len(self._architecture["widths"]) - 1
        return self._forward(self._read_request(X), max(n_layers - 1, 1))

    def explain(self, node: Any, X: Any = None, *, target: Any = None) -> Explanation:
        """Return the neighbours and features that moved the network's output.

        The effects add up to the change from what the network would say if every
        scaled feature of every node were 0, which is its usual value.

        Parameters
        ----------
        node : node id
            Under `NeighborsGraph`, the number of a row of ``X``.
        X : DataFrame or matrix, optional
            The features as for ``predict``, if the graph has none. The default is the
            training rows.
        target : class, label or column of ``y``, optional
            What to explain. The default is the most probable class or label, or a
            regressor's first output.

        Returns
        -------
        Explanation
            With the Series ``neighbors`` and ``features``, the largest effects first.
        """
        check_is_fitted(self)
        nodes, names = self._node_asked(node, X), self._output_names()
        graph, row = nodes.graph, nodes.rows
        if target is not None and target not in names:
            raise ValueError(f"target={target!r} is none of {examples(names, 8)}.")
        if target is not None:
            column = names.index(target)
        else:
            column = (
                int(self._predict_nodes(nodes).argmax()) if is_classifier(self) else 0
            )
        batcher = self._batcher(nodes, self._features(graph))
        with self._training(batcher.device):
            heard, effects = attribute(
                self.net_.module_,
                batcher,
                row.item(),
                lambda out: self._explained(out, column),
            )
        by_node, is_own = effects.sum(axis=1), heard == row.item()
        return Explanation(
            node=node if self.form_ == "table" else graph.nodes[nodes.rows].tolist()[0],
            target=names[column],
            own=float(by_node[is_own].sum()),
            neighbors=ranked(by_node[~is_own], graph.nodes[heard[~is_own]]),
            features=ranked(effects.sum(axis=0), self._feature_names(graph)),
        )

    @property
    def _n_features_out(self) -> int:
        return self._architecture["widths"][1]

    def _predictions(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        nodes = self._read_request(X, None if self._smoothing else 0)
        return self._predict_nodes(nodes)

    def _node_asked(self, node: Any, X: Any) -> Nodes:
        """Return the one node that `explain` is asked about."""
        nodes = self._held_nodes() if X is None else self._read_nodes(X, reset=False)
        if self.form_ != "table":
            row = locate_some(
                node, nodes.graph.nodes, "node", "the nodes with features"
            )
        elif isinstance(node, Integral) and 0 <= int(node) < len(nodes.rows):
            row = nodes.rows[[int(node)]]
        else:
            raise ValueError(
                "Under NeighborsGraph, node is the number of a row, from 0 to "
                f"{len(nodes.rows) - 1}; got {node!r}. Use X.index.get_loc(name)."
            )
        if row.size != 1:
            raise ValueError(
                f"explain takes one node; got {row.size}. Call it for each."
            )
        return replace(nodes, rows=row.reshape(1))

    def _predict_nodes(self, nodes: Nodes) -> np.ndarray:
        if not self._smoothing:
            return self._link(self._forward(nodes))
        # torch counts the changes to a weight, as when another is loaded over it.
        edits = [parameter._version for parameter in self.net_.module_.parameters()]
        kept, key = kept_for(self.net_), (nodes.graph, edits)
        kept_key, smoothed = kept.get("smoothed", (None, None))
        if kept_key != key:
            smoothed = self._smoothed(nodes)
            if self._is_one_of_many(nodes):
                kept["smoothed"] = key, smoothed
        return smoothed[nodes.rows]

    def _smoothed(self, nodes: Nodes) -> np.ndarray:
        """Return the predictions for all nodes of the graph."""
        everyone = replace(nodes, rows=np.arange(nodes.graph.n_nodes))
        predicted = self._link(self._forward(everyone))
        rows = nodes.graph.nodes.get_indexer(self._known_nodes)
        known = rows, self._known_outputs, self._known_weights
        with self._predicting():
            return correct_and_smooth(
                nodes, predicted, *known, self._smoothing, smooth=is_classifier(self)
            )

    def _keep_for_smoothing(self, targets: Targets) -> None:
        strength = self.correct_and_smooth
        self._smoothing = 0.8 if strength == 1 else float(strength)
        n_outputs = len(self._output_names())
        known: Any = targets.by_node(n_outputs) if strength else [None] * 3
        self._known_nodes, self._known_outputs, self._known_weights = known

    def _why_bound_to_graph(self) -> str | None:
        if self._smoothing:
            return "correct_and_smooth spreads what it knows of its own graph's nodes"
        return super()._why_bound_to_graph()

    def _train(self, training: Targets, validation: Targets | None) -> None:
        """Build the net and train it."""
        nodes, is_fresh = training.nodes, not self._is_resuming()
        features = self._training_features(nodes.graph)
        n_outputs = len(self._output_names())
        with self._training():
            self._build_net(
                self._describe(features.shape[1], n_outputs, self.graph_),
                self._auto_decay(len(pd.unique(nodes.rows)), n_outputs),
                self._stoppers(validation),
                **self._net_settings(training),
            )
            self.net_.consistency, network = self.consistency, self.net_.module_
            if is_fresh and network.is_linear:  # convex: a random start only delays
                for parameter in network.parameters():
                    torch.nn.init.zeros_(parameter)

            # Batch normalisation takes its statistics from all nodes.
            prune, with_others = not network.mixes_rows, bool(self.consistency)
            batcher = self._batcher(nodes, features, training=True)
            rows = nodes.rows if prune and not with_others else None
            sampling = self._choose_sampling(
                lambda: all(
                    self._ranks.of_all(
                        fits_in_one_batch(batcher, features, rows, 1 + with_others)
                    )
                )
            )
            held_out = None
            if validation is not None:
                other = validation.nodes.graph
                seen = features if other is nodes.graph else self._features(other)
                checker = self._batcher(validation.nodes, seen)
                held_out = labelled(checker, *validation.arrays, sampling)
            data = labelled(
                batcher,
                *training.arrays,
                sampling,
                prune=prune,
                with_others=with_others,
                ranks=self._ranks,
            )
            epochs = np.clip(_SAMPLED_STEPS // data.n_steps, 3, _FULL_BATCH_EPOCHS)
            self._run(data, held_out, int(epochs))

    def _auto_decay(self, n_labels: int, n_outputs: int) -> float:
        # A prior that labels outweigh as they grow in number. With few labels or
        # many classes, one that strong would drive all weights to zero.
        decay = min(0.5 / n_labels, 5e-5 * n_labels, 0.03 / n_outputs)
        needs_large_weights = self._learns_nodes or self.n_layers == 1
        return decay / 10 if needs_large_weights else decay
