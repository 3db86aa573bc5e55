"""The networks that predict something for each node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    is_classifier,
)
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skgraph._base.estimator import check_fitted
from skgraph._compat.torch import n_edits
from skgraph._encoding.inputs import NodeInputs
from skgraph._io.mapped import is_mapped
from skgraph._training.loaders.nodes import NodeLoader
from skgraph._training.loaders.sizes import check_batching, read_fanout
from skgraph._training.loaders.timed import TimedLoader
from skgraph._training.run import Run
from skgraph._training.trainer import Plan, predicting
from skgraph._typing import GraphLike, MatrixLike
from skgraph._validation.constraints import AUTO
from skgraph._validation.nodes import NodeParser
from skgraph._validation.samples import Nodes
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._recognition import some_edges
from skgraph.neural._base import Auto, Scoring
from skgraph.neural._declaration import with_parameters
from skgraph.neural._explanation import explain
from skgraph.neural._message_passing import MessagePassingEstimator
from skgraph.neural._nodes.attention import attends, attention_table
from skgraph.neural._nodes.choices import Choices, base_decay
from skgraph.neural._nodes.inference import Inference, check_times
from skgraph.neural._nodes.smoothing import Smoother
from skgraph.neural._nodes.trend import Trend
from skgraph.neural._parameters import BOOLEAN, RATE
from skgraph.nn.conv.catalogue import has_self_term, n_hops_of
from skgraph.nn.models.initialization import initialize
from skgraph.nn.models.node import Network

_BRIEF_EPOCHS = 50  # a network that stops sooner may not have learned all it can


@dataclass(kw_only=True)
class _NodePlan(Plan):
    choices: Choices | None
    memorizes_classes: bool = False


@with_parameters
class NodeNetwork(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, MessagePassingEstimator
):
    """A network whose last layer predicts ``y``.

    Parameters
    ----------
    self_term : bool or "auto"
        Whether each layer adds a linear layer on the node's own features. It helps
        deep networks, and under heterophily. ``"auto"`` asks linear probes.
    input_dropout : float or "auto"
        The share of features dropped in training. ``"auto"`` is 0, but 0.5 where a self
        term would memorise sparse features, and 0.7 if labels are few too.
    """

    graph: "GraphLike | None" = None
    node_type: str | None = None
    self_term: bool | Auto = "auto"
    input_dropout: float | Auto = "auto"
    batch_size: int | Auto | None = "auto"
    fanout: int | Sequence[int] | None = (25, 10)
    early_stopping: bool | Auto = "auto"
    validation_fraction: float = 0.1
    patience: int = 50
    scoring: Scoring = None
    consistency: float = 0.0
    correct_and_smooth: bool | float | Auto = "auto"
    distributed: bool = False
    mixed_precision: bool | Auto = "auto"

    _takes_times: ClassVar = True
    _module_class: ClassVar = Network
    _constraints: ClassVar = {
        "self_term": [*BOOLEAN, AUTO],
        "input_dropout": [RATE, AUTO],
    }

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the last hidden layer for each row of ``X``.

        A network of one layer has no hidden one, and returns its output.

        Returns
        -------
        ndarray of shape (n_rows, hidden_units), float32
        """
        check_fitted(self)
        inference, n_layers = Inference(self), len(self._architecture["widths"]) - 1
        return inference.forward(inference.read(X), max(n_layers - 1, 1))

    explain = explain

    @available_if(attends)
    def attention(self, X: MatrixLike, layer: int = 0) -> pd.DataFrame:
        """Return how much each node of ``X`` attends to each of its neighbours.

        Parameters
        ----------
        X : node ids, DataFrame indexed by node, or matrix
            As for ``predict``.
        layer : int, default=0
            Which of the attention layers; -1 is the last.

        Returns
        -------
        DataFrame
            Indexed by ``node`` and ``neighbor``, with a column for each ``head``. A
            node's weights sum to 1 in each column. Under `NeighborsGraph`, nodes are
            numbers of rows of ``X``, and neighbours those of the training rows, which
            the rows of ``X`` follow.
        """
        check_fitted(self)
        if self._features.timing is not None:
            raise ValueError(
                "attention is for a model that was fitted without times. Fit one on "
                f"graph.before(t), with X.drop(columns={self.graph_.time!r})."
            )
        return attention_table(self, X, layer)

    @property
    def self_term_(self) -> bool:
        """Whether the layers were given a self term."""
        return bool(self._architecture["self_term"])

    @property
    def correct_and_smooth_(self) -> bool:
        """Whether predictions use the known targets nearby."""
        return self._smoother is not None and self._smoother.is_active

    def _sample_parser(self) -> NodeParser:
        check_batching(self.graph, self.batch_size, self.fanout)
        return NodeParser.of(self.graph, self.direction, self._features)

    def _split(self, given: Targets, X: Any, y: Any) -> tuple[Targets, Targets | None]:
        training, validation = super()._split(given, X, y)
        is_timed = training.samples.times is not None
        if self._features.scaling:  # a warm start
            is_timed = self._features.timing is not None
        for part in filter(None, (training, validation)):
            check_times(self, part.samples, is_timed)
        return training, validation

    def _plan(
        self, training: Targets, inputs: NodeInputs, run: Run, fitted: Any
    ) -> Plan:
        n_outputs = len(self._targets.output_names)
        n_labels, graph = len(pd.unique(training.samples.rows)), self.graph_
        if is_timed := inputs.roots is not None:
            n_labels, graph = len(training.values), inputs.graph
        layers = self._layers(inputs, n_outputs, graph, run)
        loss_settings = self._targets.loss_settings(training)
        n_hops, is_former = n_hops_of(layers), run.version == 1
        if is_timed:
            training = replace(training.surveyed, samples=inputs.roots)
        if is_timed and not fitted:
            blocks = self._features.blocks
            blocks.timing = blocks.timing.reaching(n_hops, read_fanout(self.fanout))
        choices = None if is_former else Choices.of(training, inputs, n_hops)
        if not fitted:
            self._trend: Any = None
            is_additive = self._targets.task == "numbers"
            if self.scale_features and is_additive and not is_former:
                self._trend = Trend.learn(training, inputs, uses_graph=n_hops > 0)

        keeps_own = has_self_term(layers["conv"], layers["options"])
        if self.self_term == "auto" and fitted:
            layers["self_term"] = fitted._architecture["self_term"]
        elif self.self_term == "auto":
            layers["self_term"] = bool(
                not keeps_own and (is_timed or (choices and choices.needs_self_term))
            )
        plan = _NodePlan(
            layers,
            self._base_decay(n_labels),
            loss_settings=loss_settings,
            initialize=partial(initialize, is_scaled=self.scale_features),
            adjust=self._adjust,
            choices=choices,
        )
        has_own = keeps_own or layers["self_term"]
        if choices and self.weight_decay == "auto":
            has_relations = layers["options"].get("n_relations", 1) > 2
            has_relations &= not self._features.learns_nodes
            plan.weight_decay = choices.decay(
                plan.weight_decay, is_timed, has_relations
            )
            if has_own or not isinstance(layers["conv"], str):  # or it has no effect
                plan.message_decay_factor = choices.message_decay_factor
        if choices and has_own and inputs.scaling["keep_sparse"]:
            self._restrain_self_term(plan, choices, run)
        return plan

    def _restrain_self_term(self, plan: _NodePlan, choices: Choices, run: Run) -> None:
        """Keep it from memorising sparse features that say less than messages."""
        has_few_labels = choices.has_few_labels and run.version > 3
        if self.input_dropout == "auto" and choices.self_term_overfits:
            plan.input_dropout = 0.7 if has_few_labels else 0.5
        may_smooth = has_few_labels and self._targets.task == "classes"
        plan.memorizes_classes = may_smooth and choices.self_term_overfits

    def _base_decay(self, n_labels: int) -> float:
        needs_large_weights = self._features.learns_nodes or self.n_layers == 1
        return base_decay(
            n_labels, len(self._targets.output_names), needs_large_weights
        )

    def _adjust(self, net: Any) -> None:
        net.consistency = self.consistency
        net.module_.mixes_precision = self._mixes_precision(net)

    def _loader(self, training: Targets, inputs: NodeInputs, run: Run) -> NodeLoader:
        loader: Any = NodeLoader
        if inputs.roots is not None:
            loader = partial(TimedLoader, encoder=self._features)
        return loader(
            self.net_.module_,
            inputs,
            run,
            self.batch_size,
            self.fanout,
            with_others=bool(self.consistency),
            residuals=self._trend and self._trend.residuals,
        )

    def _finish(self, given: Targets, plan: _NodePlan, loader: NodeLoader) -> None:
        self.batch_size_ = loader.sampling and loader.sampling.batch_size
        # When a label became known is not known, so none is spread among timed rows.
        strength: Any = self._features.timing is None and self.correct_and_smooth
        if is_auto := strength == "auto":
            strength = self._auto_smoothing(given.samples, plan)
        self._smoother: Any = None
        if strength:
            n_outputs = len(self._targets.output_names)
            self._smoother = Smoother.of(given, n_outputs, strength, is_auto)

    def _auto_smoothing(self, nodes: Nodes, plan: _NodePlan) -> bool | float:
        is_on_disk = is_mapped(nodes.graph.adjacency) or is_mapped(nodes.graph.features)
        # These networks read all that the vote could tell them.
        knows_vote = self._features.learns_nodes or self.form_ == "table"
        is_brief = self.max_epochs != "auto" and self.max_epochs < _BRIEF_EPOCHS
        if plan.choices is None or is_on_disk or knows_vote or is_brief:
            return False
        return plan.choices.smoothing(
            lambda rows: self._unsmoothed(nodes.at(rows)), plan.memorizes_classes
        )

    def _predict(self, X: Any) -> np.ndarray:
        """Return probabilities, or standardised numbers."""
        check_fitted(self)
        n_more_hops = None if self.correct_and_smooth_ else 0
        return self._predict_nodes(Inference(self).read(X, n_more_hops))

    def _predict_nodes(self, nodes: Nodes) -> np.ndarray:
        if not self.correct_and_smooth_:
            return self._unsmoothed(nodes)
        # torch counts the changes to a weight, as when another is loaded over it.
        edits = [n_edits(parameter) for parameter in self.net_.module_.parameters()]
        kept, key = kept_for(self.net_), (nodes.graph, edits)
        own = nodes.graph._node_set(nodes.node_type)
        kept_key, smoothed = kept.get("smoothed", (None, None))
        if kept_key != key:
            outputs = self._unsmoothed(nodes.at(np.arange(own.start, own.stop)))
            graph = self._features.weighted(nodes.graph)
            with predicting(self.net_, self.n_jobs):
                smoothed = self._smoother(
                    graph, own, nodes.direction, outputs, is_classifier(self)
                )
            if Inference(self).is_one_of_many(nodes):
                kept["smoothed"] = key, smoothed
        return smoothed[nodes.rows - own.start]

    def _unsmoothed(self, nodes: Nodes) -> np.ndarray:
        return self._activated(Inference(self).forward(nodes), nodes, None)

    def _activated(self, outputs: np.ndarray, samples: Any, inputs: Any) -> np.ndarray:
        outputs = self._targets.activate(outputs)
        if not self._trend:
            return outputs
        if self._features.timing is None:
            inputs = inputs or self._features.transform(samples)
            return self._trend.plus(outputs, samples, inputs)
        parts = Inference(self).pasts(samples)
        return np.vstack([self._trend.plus(outputs[p], i.roots, i) for p, i in parts])

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        if self._smoother is not None and graph.n_nodes:
            self._smoother = self._smoother.moved_to(graph)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        super().__setstate__(stored)
        if (smoother := vars(self).get("_smoother")) and smoother.edges is None:
            self._smoother = replace(smoother, edges=some_edges(self.graph_))

    @property
    def _n_features_out(self) -> int:
        return self._architecture["widths"][1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
