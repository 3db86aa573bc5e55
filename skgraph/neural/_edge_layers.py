"""Choosing a network's layers by the relations and edge features of its graph."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from skgraph._encoding.edge_lists import EdgeListEncoder, raw_edge_list
from skgraph._io.storage import pack, rebuilt, unpack
from skgraph.graph import Graph
from skgraph.graph._types.edge_list import ways_of
from skgraph.nn._custom.adapter import Adapter, for_pyg
from skgraph.nn._custom.stack import graph_options, sample_layer
from skgraph.nn.conv.catalogue import CONVS
from skgraph.nn.conv.edgewise import EdgewiseConv, RelationalConv

# With more relations and directions than this, they share so many bases.
_MAX_BASES = 16


@dataclass(frozen=True)
class EdgeLayers:
    """Gives ``conv``, ``options`` and any ``edges`` of an architecture."""

    graph: Graph
    direction: str
    scale_features: bool
    fitted: dict[str, Any] | None
    """The architecture that a warm start continues."""

    def built_in(self, conv: str, options: dict[str, Any]) -> dict[str, Any]:
        """Return the layer itself, or its form for several relations."""
        graph, direction = self.graph, self.direction
        reads_features = CONVS[conv][0].reads_edge_features
        has_relations = graph._is_typed and conv in ("sage", "chebyshev")
        is_edgewise = issubclass(CONVS[conv][0], EdgewiseConv)
        if direction == "both" and (
            conv == "rgcn" or has_relations or (is_edgewise and graph._is_typed)
        ):
            direction = "separate"
        if (has_relations or direction == "separate") and self._has_several(direction):
            conv, options = _for_relations(conv, options)
        if not issubclass(kind := CONVS[conv][0], EdgewiseConv):
            return {"conv": conv, "options": options}
        encoder, packed = self._encoder(
            direction,
            reads_features=reads_features,
            scale=self.scale_features,
            for_splines=conv == "spline",
        )
        sizes = {"n_relations": len(encoder.ways)}
        if kind.reads_edge_features:
            sizes["n_edge_features"] = encoder.n_features
        if issubclass(kind, RelationalConv) and len(encoder.ways) > _MAX_BASES:
            options = {"n_bases": _MAX_BASES} | options
        return {"conv": conv, "options": options | sizes, "edges": packed}

    def custom(self, factory: Any) -> dict[str, Any]:
        """Return a user's or PyG's layer, with the sizes that it leaves open."""
        graph, direction, found = self.graph, self.direction, {}
        edges = partial(raw_edge_list, graph, for_pyg(direction), "count", True)
        if not self.fitted or "edges" in self.fitted:  # earlier releases kept none
            reads_features = graph._has_edge_features and _reads_columns(factory)
            encoder, found["edges"] = self._encoder(
                for_pyg(direction), reads_features=reads_features
            )
            edges = partial(encoder.transform, graph, "count")
        return {
            "conv": factory,
            "options": graph_options(factory, graph, edges),
        } | found

    def _has_several(self, direction: str) -> bool:
        if self.fitted:
            return "edges" in self.fitted
        return len(ways_of(self.graph, direction)) > 1

    def _encoder(self, direction: str, **options: Any) -> tuple[EdgeListEncoder, Any]:
        if self.fitted and (packed := self.fitted.get("edges")):
            return rebuilt(unpack(packed)), packed
        encoder = EdgeListEncoder.learn(self.graph, direction, **options)
        return encoder, pack(encoder)


def _reads_columns(factory: Any) -> bool:
    layer = sample_layer(factory)
    return (
        layer.reads_columns if isinstance(layer, Adapter) else layer.reads_edge_features
    )


def _for_relations(conv: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the layer that does the same with weights for each relation, if any."""
    match conv, options:
        case "sage", {"aggregator": "mean"}:
            return "rgcn", {}
        case "chebyshev", {"order": order} if order:
            return "rgcn", {"normalization": "laplacian", "order": order}
        case "gcn", _:
            return "rgcn", {"normalization": "symmetric"}
        case "graphconv", _:
            return "rgcn", {"normalization": "sum"}
        case "gin", _:
            return "gine", options
    return conv, options
