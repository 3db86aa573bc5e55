"""Fitting a network to a graph's links, and keeping what prediction needs."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from skgraph._compat.sklearn import HasMethods, Interval
from skgraph._encoding.features import FeatureReader
from skgraph._encoding.scaling import Matrix, scaled
from skgraph._gpu.devices import choose_device
from skgraph._memory import require_memory
from skgraph._training.loaders.batcher import Batch
from skgraph._training.loaders.batches import Batches
from skgraph._validation.constraints import COUNT
from skgraph.graph import Graph
from skgraph.link._evidence import Evidence, n_columns
from skgraph.link._links import Links, mean_weight, with_links
from skgraph.link._steps import Examples, hidden_link_steps
from skgraph.neural._message_passing import LayerStack
from skgraph.neural._stopping import StopsEarly
from skgraph.nn._ops.csr import CompiledCSR
from skgraph.nn._ops.sparse import SparseMatrix
from skgraph.nn._ops.tiles import TiledCSR
from skgraph.nn.models.link import LinkNet, PairNetwork

Labelled = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Pairs of positions, their answers and their weights."""

_EPOCHS = 100
_DECAY = 1e-5
_CACHES = "_known", "_inputs", "_evidence"


@dataclass(kw_only=True, repr=False, eq=False)
class LinkTrainer(StopsEarly, LayerStack, FeatureReader):
    """The training of `LinkPredictor`, which has the docs."""

    graph: Any = None
    n_components: int = 32
    n_layers: int = 1
    n_folds: int = 5
    patience: int = 50
    direction: str = "both"
    preprocessor: Any = None
    scale_features: bool = True
    scale_weights: bool = True

    form_ = "ids"  # for the base classes; it never varies, so it is not stored
    _net_class = LinkNet
    _network_class = PairNetwork
    _memory_remedy = "Links have no batch_size: pass fewer n_components or hidden_units"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **FeatureReader._parameter_constraints,
        **LayerStack._parameter_constraints,
        "n_components": [COUNT],
        "n_folds": [Interval(Integral, 2, None, closed="left")],
        "patience": [COUNT],
        "preprocessor": [HasMethods(["fit_transform", "transform"]), None],
        "scale_features": ["boolean"],
        "scale_weights": ["boolean"],
    }

    def _train(self, given: Labelled, validation: Labelled | None) -> None:
        """Learn from the edges of ``graph_`` and the given pairs."""
        self._forget()
        self._direction = self.direction
        self._new_links = given[0][given[1] == 1]
        links, directed = Links(self._known), self.graph_.directed
        if not (len(links) and links.n_absent):
            raise ValueError(
                f"The graph and the pairs hold {len(links)} links and leave "
                f"{links.n_absent} pairs unlinked, and learning needs some of each. "
                "Pass a graph in which some pairs of distinct nodes have an edge."
            )
        if not self._is_resuming():
            self._draw_seed()
            self._learn_weighting(self.graph_)
            self._scaling, self._unit = {}, mean_weight(self._weighted(self._known))
        n_inputs = self._training_features(self._known).shape[1]
        n_outputs = self.n_components * (1 + directed)
        architecture = self._describe(n_inputs, n_outputs, self._known)
        architecture |= {"n_evidence": n_columns(directed), "directed": directed}
        self._require_memory(architecture["widths"])
        device = choose_device(self.device)
        with self._training():
            self._build_net(
                architecture, self._auto_decay(), self._stoppers(validation)
            )
            shared: dict[str, SparseMatrix] = {}
            steps = hidden_link_steps(
                links,
                self._examples(given),
                self._evidence,
                lambda graph: self._training_batch(graph, shared),
                n_folds=self.n_folds,
                directed=directed,
                seed=self._seed,
                device=device,
            )
            held_out = None
            if validation is not None:
                whole = self._batch(self._known)
                held_out = Batches(*self._examples(validation).step(whole, device))
            self._run(steps, held_out, _EPOCHS)
        self._embed_nodes()

    def _auto_decay(self) -> float:
        # A vector for each node overfits more easily, most of all on a small graph.
        decay = 0.25 / self.graph_.n_nodes if self._learns_nodes else 0.0
        return min(max(decay, _DECAY), 10 * _DECAY)

    def _require_memory(self, widths: list[int]) -> None:
        graph, inputs = self._known, self._inputs
        stored = inputs.size  # of a sparse matrix, the stored entries
        per_fold = 32 * graph.adjacency.nnz + 4 * stored
        per_step = 16 * (graph.n_nodes * sum(widths[1:]) + widths[0] * widths[1])
        require_memory(
            self.n_folds * per_fold + per_step + 150 * graph.adjacency.nnz,
            f"Training on all of {graph}",
            "Lower hidden_units, n_components or n_folds; or fit on "
            "graph.subgraph(ids), and move the model with with_graph(model, graph).",
        )

    def _examples(self, labelled: Labelled) -> Examples:
        return Examples(*labelled, self._evidence.of(labelled[0]))

    def _training_batch(self, graph: Graph, shared: dict[str, SparseMatrix]) -> Batch:
        batch = self._batch(graph, training=True)
        if graph.features is not None and isinstance(batch.features, SparseMatrix):
            csr = batch.features.csr
            if isinstance(csr, CompiledCSR):
                csr = TiledCSR(csr.matrix, csr.device, csr.keys)
            batch.features = shared.setdefault("features", SparseMatrix(csr))
        return batch

    def _batch(self, graph: Graph, training: bool = False) -> Batch:
        """Return the input that gives all nodes their vectors on this graph."""
        # Stand-ins for features are made of edges, so hidden ones must leave them too.
        inputs = self._scaled(graph) if graph.features is None else self._inputs
        batcher = self.net_.module_.batcher(
            self._weighted(graph), self._direction, lambda _: inputs, training=training
        )
        return batcher.exact(np.arange(graph.n_nodes), prune=False, reused=training)

    def _scaled(self, graph: Graph) -> Matrix:
        return scaled(self._features(graph), np.arange(graph.n_nodes), **self._scaling)

    def _embed_nodes(self) -> None:
        with self._predicting():
            vectors = self.net_.evaluation_step((self._batch(self._known), None))
        self.embedding_ = vectors.numpy(force=True)

    @cached_property
    def _known(self) -> Graph:
        """The graph with the links among the fitted pairs."""
        return with_links(self.graph_, self._new_links)

    @cached_property
    def _inputs(self) -> Matrix:
        return self._scaled(self._known)

    @cached_property
    def _evidence(self) -> Evidence:
        features = None if self.graph_.features is None else self._inputs
        directed = self._architecture["directed"]
        return Evidence(self._weighted(self._known), features, directed, self._unit)

    def _forget(self) -> None:
        for name in _CACHES:
            self.__dict__.pop(name, None)

    def _move_to(self, graph: Graph) -> None:
        super()._move_to(graph)
        self._new_links = self._new_links[:0]  # those were the old graph's
        self._forget()
        self._embed_nodes()

    def __getstate__(self) -> dict[str, Any]:
        stored = super().__getstate__()
        for name in _CACHES:
            stored["state"].pop(name, None)
        return stored
