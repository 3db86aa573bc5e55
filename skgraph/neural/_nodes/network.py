"""Training a network on nodes with known outputs."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import pandas as pd
import torch
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from skgraph._base.estimator import all_or_nothing
from skgraph._base.nodes import Nodes
from skgraph._compat.sklearn import Interval
from skgraph._compat.torch import n_edits
from skgraph._encoding.scaling import Matrix, scaled
from skgraph._io.mapped import is_mapped
from skgraph._training.loaders.batches import labelled
from skgraph._training.loaders.sizes import fits_in_one_batch
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.ids import examples, locate_some
from skgraph.graph._operators import gcn_operator
from skgraph.neural._base import AUTO, NOT_NEGATIVE, RATE
from skgraph.neural._estimator import NetworkEstimator
from skgraph.neural._nodes.choices import Choices, base_decay
from skgraph.neural._nodes.explanation import Explanation, attribute, ranked
from skgraph.neural._nodes.probes import MIN_LABELS, Probes, recall
from skgraph.neural._nodes.smoothing import (
    STRENGTH,
    correct_and_smooth,
    has_most,
    some_edges,
)
from skgraph.neural._nodes.trend import Inputs, learn_trend, trend_at, trend_effects
from skgraph.neural._stopping import STOPPING_CONSTRAINTS
from skgraph.neural._tasks import Supervised
from skgraph.nn.conv.catalogue import has_self_term, n_hops_of

_FULL_BATCH_EPOCHS = 200
_SAMPLED_STEPS = 2000
_BRIEF_EPOCHS = 50  # a network that stops sooner may not have learned all it can


@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedNetwork(Supervised, NetworkEstimator):
    """A network whose last layer predicts ``y``. `GNNClassifier` has the docs."""

    self_term: bool | str = "auto"
    input_dropout: float | str = "auto"
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    patience: int = 50
    consistency: float = 0.0
    correct_and_smooth: bool | float | str = "auto"
    distributed: bool = False

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NetworkEstimator._parameter_constraints,
        **STOPPING_CONSTRAINTS,
        "consistency": [NOT_NEGATIVE],
        "input_dropout": [RATE, AUTO],
        "self_term": ["boolean", AUTO],
        "correct_and_smooth": ["boolean", AUTO, Interval(Real, 0, 0.99, closed="both")],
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
                training, validation = self._hold_out(given)
            else:
                others = self._read_nodes(X_val, reset=False, name="X_val")
                training = given
                validation = self._given_targets(others, y_val, name="y_val")
            choices = self._train(training, validation)
            self._keep_for_smoothing(given, choices)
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
            field, by_node, by_feature = attribute(
                self.net_.module_,
                batcher,
                row.item(),
                lambda out: self._explained(out, column),
            )
        if self._trend:
            inputs, usual = self._trend_inputs(nodes), self._scaling.get("offset", [])
            linear = trend_effects(self._trend, inputs, row.item(), column, usual)
            scale = self._trend["residual_scales"][column]
            unit = self._explained(np.ones(len(names)), column)
            by_node = scale * by_node + unit * linear[field].sum(axis=1)
            by_feature = scale * by_feature + unit * linear.sum(axis=0)
        is_own = field == row.item()
        return Explanation(
            node=node if self.form_ == "table" else graph.nodes[nodes.rows].tolist()[0],
            target=names[column],
            own=float(by_node[is_own].sum()),
            neighbors=ranked(by_node[~is_own], graph.nodes[field[~is_own]]),
            features=ranked(by_feature, self._feature_names(graph)),
        )

    @property
    def self_term_(self) -> bool:
        """Whether the layers were given a self term."""
        return bool(self._architecture["self_term"])

    @property
    def correct_and_smooth_(self) -> bool:
        """Whether predictions use the known targets nearby."""
        return bool(self._smoothing)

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
            return self._unsmoothed(nodes)
        # torch counts the changes to a weight, as when another is loaded over it.
        edits = [n_edits(parameter) for parameter in self.net_.module_.parameters()]
        kept, key = kept_for(self.net_), (nodes.graph, edits)
        kept_key, smoothed = kept.get("smoothed", (None, None))
        if kept_key != key:
            smoothed = self._smoothed(nodes)
            if self._is_one_of_many(nodes):
                kept["smoothed"] = key, smoothed
        return smoothed[nodes.rows]

    def _unsmoothed(self, nodes: Nodes) -> np.ndarray:
        outputs = self._link(self._forward(nodes))
        if not self._trend:
            return outputs
        linear = trend_at(self._trend, self._trend_inputs(nodes), nodes.rows)
        return linear + outputs * self._trend["residual_scales"]

    def _smoothed(self, nodes: Nodes) -> np.ndarray:
        """Return the predictions for all nodes of the graph."""
        everyone = replace(nodes, rows=np.arange(nodes.graph.n_nodes))
        predicted = self._unsmoothed(everyone)
        rows = nodes.graph.nodes.get_indexer(self._known_nodes)
        kept = rows >= 0  # a later graph may lack some
        known = rows[kept], self._known_outputs[kept], self._known_weights[kept]
        nodes = replace(nodes, graph=self._weighted(nodes.graph))
        with self._predicting():
            return correct_and_smooth(
                nodes, predicted, *known, self._smoothing, smooth=is_classifier(self)
            )

    def _keep_for_smoothing(self, targets: Targets, choices: Choices | None) -> None:
        strength: Any = self.correct_and_smooth
        self._known_edges = None
        if strength == "auto" and (strength := self._needs_smoothing(targets, choices)):
            self._known_edges = some_edges(targets.nodes.graph)
        self._smoothing = STRENGTH if strength == 1 else float(strength)
        n_outputs = len(self._output_names())
        known: Any = targets.by_node(n_outputs) if strength else [None] * 3
        self._known_nodes, self._known_outputs, self._known_weights = known

    def _needs_smoothing(self, targets: Targets, choices: Choices | None) -> bool:
        """Tell whether a vote of the neighbours would beat the trained network."""
        graph = targets.nodes.graph
        is_on_disk = is_mapped(graph.adjacency) or is_mapped(graph.features)
        # These networks read all that the vote could tell them.
        knows_vote = self._learns_nodes or self.form_ == "table"
        is_brief = self.max_epochs != "auto" and int(self.max_epochs) < _BRIEF_EPOCHS
        if choices is None or is_on_disk or knows_vote or is_brief:
            return False
        with self._predicting():
            return choices.needs_smoothing(
                lambda rows: self._unsmoothed(replace(targets.nodes, rows=rows))
            )

    def _why_bound_to_graph(self) -> str | None:
        if self._smoothing and self._known_edges is None:
            return "correct_and_smooth spreads what it knows of its own graph's nodes"
        return super()._why_bound_to_graph()

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        if self._known_edges is not None:
            self._smoothing = STRENGTH * has_most(graph, self._known_edges)

    def _train(self, training: Targets, validation: Targets | None) -> Choices | None:
        """Build the net and train it."""
        nodes, is_fresh = training.nodes, not self._is_resuming()
        if is_fresh:
            self._learn_weighting(nodes.graph, nodes.rows, training.values)
        features = self._training_features(nodes.graph)
        n_outputs = len(self._output_names())
        architecture = self._describe(features.shape[1], n_outputs, self.graph_)
        with self._training():
            choices = self._choices(training, features, architecture)
            if is_fresh:
                self._learn_trend(training, features, architecture)
            training = self._detrended(training)
            validation = validation and self._detrended(validation)
            architecture["self_term"] = self._self_term(architecture, choices)
            decay, factor = self._auto_decay(len(pd.unique(nodes.rows)), n_outputs), 1.0
            if choices and self.weight_decay == "auto" and self._uses_probes:
                decay, factor = choices.decay(decay), choices.message_decay_factor
            self._build_net(
                architecture,
                decay,
                self._stoppers(validation),
                self._auto_input_dropout(architecture, choices),
                optimizer__message_decay_factor=factor,
                **self._net_settings(training),
            )
            self._run_on(training, validation, features, is_fresh)
        return choices

    def _run_on(
        self,
        training: Targets,
        validation: Targets | None,
        features: Matrix,
        is_fresh: bool,
    ) -> None:
        nodes, network = training.nodes, self.net_.module_
        self.net_.consistency = self.consistency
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

    @property
    def _uses_probes(self) -> bool:
        return self._job is None or self._job.version > 1

    def _choices(
        self, training: Targets, features: Matrix, architecture: dict[str, Any]
    ) -> Choices | None:
        """Return the evidence for ``"auto"``, unless there are too few labels."""
        nodes = training.nodes
        rows, first = np.unique(nodes.rows, return_index=True)
        if len(rows) < MIN_LABELS:
            return None
        graph = self._weighted(nodes.graph)
        probes = Probes(
            partial(gcn_operator, graph, nodes.direction, True),
            partial(scaled, features, **self._scaling),
            rows,
            training.values[first],
            min(n_hops_of(architecture), 2),
        )
        if self.preprocessor_ is None:  # the candidates of a search share the errors
            key = joblib.hash((nodes.direction, self._scaling, probes.identity))
            probes.found = recall(graph, key)
        return Choices(probes, features.shape[1])

    def _self_term(self, architecture: dict[str, Any], choices: Choices | None) -> Any:
        if self.self_term != "auto":
            return self.self_term
        if self._is_resuming():
            return self._architecture["self_term"]
        if has_self_term(architecture["conv"], architecture["options"]):
            return False
        return choices is not None and choices.needs_self_term

    def _auto_input_dropout(
        self, architecture: dict[str, Any], choices: Choices | None
    ) -> float:
        conv, options = architecture["conv"], architecture["options"]
        keeps_own = architecture["self_term"] or has_self_term(conv, options)
        is_at_risk = keeps_own and self._scaling["keep_sparse"]
        if choices and is_at_risk and self.input_dropout == "auto":
            return choices.input_dropout
        return 0.0

    def _learn_trend(
        self, training: Targets, features: Matrix, architecture: dict[str, Any]
    ) -> None:
        self._trend = None
        if self.scale_features and not is_classifier(self) and self._uses_probes:
            nodes = training.nodes
            self._trend = learn_trend(
                Inputs(nodes.graph, nodes.direction, self._weighting, features),
                nodes.rows,
                training.values,
                is_damped="unit" in self._scaling,
                uses_graph=n_hops_of(architecture) > 0,
            )

    def _trend_inputs(self, nodes: Nodes) -> Inputs:
        features = self._features(nodes.graph)
        return Inputs(nodes.graph, nodes.direction, self._weighting, features)

    def _detrended(self, targets: Targets) -> Targets:
        if not self._trend:
            return targets
        nodes = targets.nodes
        linear = trend_at(self._trend, self._trend_inputs(nodes), nodes.rows)
        residuals = (targets.values - linear) / self._trend["residual_scales"]
        return replace(targets, values=residuals.astype(np.float32))

    def _auto_decay(self, n_labels: int, n_outputs: int) -> float:
        return base_decay(n_labels, n_outputs, self._learns_nodes or self.n_layers == 1)
