"""Running a fitted network on some nodes, at the cost of their receptive field."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skgraph._encoding.inputs import NodeInputs
from skgraph._gpu.devices import or_on_cpu
from skgraph._gpu.fallback import copy_on_cpu
from skgraph._io.mapped import is_mapped
from skgraph._progress import ProgressBar
from skgraph._training.loaders.batcher import Batcher
from skgraph._training.loaders.nodes import node_batcher
from skgraph._training.loaders.timed import parts_of
from skgraph._training.trainer import predicting
from skgraph._validation.samples import Nodes
from skgraph.graph._cache import kept_for
from skgraph.neural._nodes.near import weights_near
from skgraph.nn.conv.edgewise import EdgewiseConv

# A request for under this share of the nodes is likely to be one of many.
_SMALL_REQUEST = 0.02


@dataclass(frozen=True)
class Inference:
    """Exact outputs of the network of a fitted estimator on nodes."""

    model: Any

    def read(self, X: Any, n_more_hops: int | None = 0) -> Nodes:
        """Parse ``X``. After the layers, outputs spread so many hops, or any number."""
        model, n_hops = self.model, None
        layers = model.net_.module_.layers
        # These may look at the whole graph, or at all rows together.
        is_global = any(layer.is_custom for layer in layers) or (
            model.form_ == "frame" and model.preprocessor_ is not None
        )
        if not is_global and n_more_hops is not None:
            # One hop further lie the neighbours that make up the last ring's degrees.
            n_hops = sum(layer.conv.n_hops for layer in layers) + n_more_hops + 1
        nodes = model._parser.read(model, X, n_hops=n_hops)
        check_times(model, nodes, model._features.timing is not None)
        return nodes

    def pasts(self, nodes: Nodes) -> Iterator[tuple[np.ndarray, NodeInputs]]:
        """Yield the numbers of some timed rows at a time, and the input for those."""
        for part in parts_of(len(nodes.rows)):
            yield part, self.model._features.transform(nodes[part])

    def forward(self, nodes: Nodes, n_layers: int | None = None) -> np.ndarray:
        """Return the output of the first ``n_layers`` layers, or of all."""
        return or_on_cpu(
            self.model.device,
            lambda: self._forward(nodes, n_layers),
            lambda: Inference(copy_on_cpu(self.model))._forward(nodes, n_layers),
        )

    def _forward(self, nodes: Nodes, n_layers: int | None) -> np.ndarray:
        if self.model._features.timing is None:
            return self._run(self._shared_batcher(nodes, n_layers), nodes.rows)
        make = partial(node_batcher, self.model.net_.module_, n_layers=n_layers)
        return np.vstack(
            [self._run(make(i), i.roots.rows) for _, i in self.pasts(nodes)]
        )

    def _run(self, batcher: Batcher, rows: np.ndarray) -> np.ndarray:
        net = self.model.net_
        with predicting(net, self.model.n_jobs), ExitStack() as stack:
            batch = batcher.exact_or_deferred(rows)
            batch.is_disposable = True
            if self.model.verbose:
                bar = ProgressBar(total=len(batcher.layers), unit="layer", delay=1)
                batch.advance = stack.enter_context(bar).update
            return net.evaluation_step((batch, None)).numpy(force=True)

    def batcher(self, nodes: Nodes, n_layers: int | None = None) -> Batcher:
        inputs = self.model._features.transform(nodes)
        return node_batcher(self.model.net_.module_, inputs, n_layers=n_layers)

    def is_one_of_many(self, nodes: Nodes) -> bool:
        """Tell whether more requests are likely, which could share this one's work."""
        is_small = len(nodes.rows) <= _SMALL_REQUEST * nodes.graph.n_nodes
        return is_small and nodes.graph is self.model.graph_

    def _batcher_near(self, nodes: Nodes, n_layers: int | None) -> Batcher | None:
        """Spare a graph that is new the normalisation of all its edges."""
        network, encoder = self.model.net_.module_, self.model._features
        conv, layers = self.model._architecture["conv"], network.layers[:n_layers]
        reads_edges = any(isinstance(one.conv, EdgewiseConv) for one in layers)
        if reads_edges or not isinstance(conv, str) or is_mapped(nodes.graph.adjacency):
            return None
        graph, n_hops = (
            encoder.weighted(nodes.graph),
            sum(x.conv.n_hops for x in layers),
        )
        if not (near := weights_near(graph, nodes.direction, nodes.rows, n_hops)):
            return None
        inputs = encoder.transform(nodes)
        inputs = replace(inputs, graph=near, direction="out", is_plain=False)
        return node_batcher(network, inputs, n_layers=n_layers)

    def _shared_batcher(self, nodes: Nodes, n_layers: int | None) -> Batcher:
        kept = kept_for(self.model.net_)
        origin = self.model._features.weighted(nodes.graph), nodes.direction
        if (batcher := kept.get(n_layers)) is None or batcher.origin != origin:
            if near := self._batcher_near(nodes, n_layers):
                return near
            batcher = self.batcher(nodes, n_layers)
            if self.is_one_of_many(nodes):
                kept[n_layers] = batcher
        return batcher


def check_times(model: Any, nodes: Nodes, is_timed: bool) -> None:
    """Refuse timed rows for a network whose training reads all events."""
    if nodes.times is not None and not is_timed:
        raise ValueError(
            f"{type(model).__name__} is fitted on rows without times, so it has "
            "learned from all events, and a timed row would see its future. Give the "
            f"rows of fit times too: fit(labels[['id', {nodes.graph.time!r}]], y)."
        )
