"""The feature encoder's part for graphs with types, times or summed edge features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from skgraph._encoding.blocks import Columns, joined
from skgraph._encoding.inputs import NodeInputs
from skgraph._encoding.timed import History, Timing
from skgraph._encoding.timeline import Pasts, known_to
from skgraph._encoding.typed import InputBlock, choose_blocks, learn_scales
from skgraph._io.storage import stored_part
from skgraph._validation.samples import Samples
from skgraph.graph import Graph
from skgraph.graph._cache import digest, kept_for
from skgraph.graph._convert.ids import examples
from skgraph.graph._types.relations import EdgeType
from skgraph.graph._weighting import learn_weighting, reweighted

# A graph keeps what so many encoders have made of it, or one if it is large.
_MOST_KEPT, _MANY_EDGES = 4, 2**22


@stored_part
@dataclass(eq=False)
class BlockEncoder:
    """Joins blocks of columns into the input of all nodes, or of timed rows' pasts."""

    blocks: list[InputBlock]
    weighting: dict[str, float] | None = None
    timing: Any = None
    """The `Timing`, if the rows of the fit had times."""
    keep_sparse: bool = False

    @classmethod
    def learn(cls, blank: Any, samples: Samples, given: Graph) -> Self:
        """Learn from a graph. ``blank`` is a `FeatureEncoder` with the settings."""
        encoder = cls(choose_blocks(blank, samples, given), blank.weighting)
        values, size = encoder._values(samples), samples.graph.n_nodes
        encoder.keep_sparse = learn_scales(encoder.blocks, values, size)
        encoder._kept(samples, lambda: encoder._join(samples.graph, values))
        return encoder

    @classmethod
    def learn_timed(cls, blank: Any, samples: Any) -> Self:
        """Learn from the events before the last row, and from the rows' own pasts."""
        end = samples.times.max()
        past = known_to(samples.graph, samples.rows, end)
        blocks = choose_blocks(blank, replace(samples, graph=past), past)
        encoder = cls(blocks, timing=Timing.of(past, end))
        pasts, values = encoder._read_pasts(samples)
        if blank.scale_weights:
            encoder.weighting = learn_weighting(pasts.graph)
        encoder.keep_sparse = learn_scales(blocks, values, pasts.graph.n_nodes)
        return encoder

    def encoders(self, kind: str) -> list[Any]:
        """Return the encoders of the blocks of one kind."""
        return [block.encoder for block in self.blocks if block.kind == kind]

    def transform(self, samples: Any) -> NodeInputs:
        """Return the input for the graph of some samples, or for their pasts."""
        graph, direction = samples.graph, samples.direction
        if self.timing is None:
            parts = self._kept(
                samples, lambda: self._join(graph, self._values(samples))
            )
        else:
            pasts, values = self._read_pasts(samples)
            graph, parts = pasts.graph, self._join(pasts.graph, values)
            roots = replace(samples.at(pasts.roots), graph=graph)
            parts |= {"roots": roots, "origins": pasts.origins}
        scaling, graph = (
            {"keep_sparse": self.keep_sparse},
            reweighted(graph, self.weighting),
        )
        return NodeInputs(graph, direction, scaling=scaling, is_plain=False, **parts)

    def check_relations(self, graph: Graph) -> None:
        """Refuse a graph in which every summary of edges would come up empty."""
        known, given = self._edge_types, set(graph.edge_types)
        if not known & given and len(known) + len(given) > 2:
            raise ValueError(
                f"The model was fitted on the relations {examples(sorted(known))}, and "
                "the new graph has none of them. Give its relations the same names."
            )

    @property
    def _edge_types(self) -> set[EdgeType]:
        return {one.edge_type for own in self.encoders("edges") for one in own}

    def _values(self, samples: Samples) -> list[Any]:
        graph, weighted = samples.graph, reweighted(samples.graph, self.weighting)
        reading = samples.direction, len(self._edge_types) == 1
        return [
            block.values(weighted if block.kind == "vectors" else graph, *reading)
            for block in self.blocks
        ]

    def _read_pasts(self, samples: Samples) -> tuple[Pasts, list[Any]]:
        reading = samples.direction, len(self._edge_types) == 1
        make = partial(History.of, self.blocks, samples.graph, *reading)
        return self._kept(samples, make).read(samples, self.timing)

    def _join(self, graph: Graph, values: list[Any]) -> dict[str, Any]:
        columns, numbers, left = [], [], 0
        for block, own in zip(self.blocks, values, strict=True):
            start = 0 if block.node_type is None else block.nodes_in(graph).start
            columns.append(Columns(start, own, block.scaling))
            numbers.append(left + block.numbers)
            left += block.width
        return {
            "features": joined(columns, graph.n_nodes, self.keep_sparse),
            "numbers": np.concatenate(numbers),
            "blocks": columns,
        }

    def _kept(self, samples: Samples, make: Callable[[], Any]) -> Any:
        """Let equal encoders, such as those of an ensemble, share their work."""
        if "digest" not in (own := kept_for(self)):
            is_ours = all(one.preprocessor is None for one in self.encoders("table"))
            own["digest"] = digest(self) if is_ours else object()
        graph, key = samples.graph, (own["digest"], samples.direction)
        if key not in (recent := kept_for(graph).get(BlockEncoder, {})):
            n_others = 0 if graph.n_edges > _MANY_EDGES else _MOST_KEPT - 1
            recent = kept_for(graph)[BlockEncoder] = dict(
                [*recent.items()][::-1][:n_others][::-1]
            )
            recent[key] = make()
        return recent[key]
