"""Which tables of nodes and of edges are aggregated along which paths of relations."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, product
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._io.storage import stored_part
from skgraph._linalg.product import multiply
from skgraph._memory import require_memory
from skgraph._validation.schema import check_edge_columns
from skgraph.features._aggregates import Averaged, Block
from skgraph.features._attributes import MOST_KEPT, NodeAttributes
from skgraph.features._labels import MOST_HOPS
from skgraph.features._metapaths import MetaPath, Step, metapaths, steps_of
from skgraph.features._names import Column
from skgraph.features._relations import shared
from skgraph.features._returns import cost_of_returns
from skgraph.features._walks import Links
from skgraph.graph import Graph
from skgraph.graph._convert.ids import examples
from skgraph.graph._operators import transitions

_MOST_AGGREGATES, _LEAST_KEPT = 1024, 4
_MOST_IDENTIFIED = 64
_MOST_LABEL_COLUMNS, _LABEL_PATHS = 256, (4, 24)
_CHEAP_WALKS, _WALKS_PER_EDGE = 3 * 10**7, 10
_EDGE_FUNCTIONS = "mean", "sum", "max", "min"


@stored_part
@dataclass(frozen=True, eq=False)
class Source:
    """The columns of a node type, or of a relation."""

    key: Any
    """The type's name, or the relation's triple."""
    attributes: NodeAttributes | None
    ids: pd.Index | None = None
    """The nodes of a small type without features, each of which gets a column."""

    @property
    def columns(self) -> tuple[Column, ...]:
        if self.attributes is None:
            return tuple(Column(f"id={i}", kind="structure") for i in self.ids)  # type: ignore[union-attr]
        if isinstance(self.key, str):
            return self.attributes.columns("node", self.key)
        return self.attributes.columns("edge", self.key[1])


@stored_part
@dataclass(frozen=True, eq=False)
class TypedPaths:
    """A bounded number of paths, and of columns for each of the tables at their ends.

    On a graph of one relation they lead only to the features of edges.
    """

    direction: str
    paths: list[MetaPath]
    sources: list[Source]
    label_paths: list[MetaPath]

    @classmethod
    def learn(
        cls,
        links: Links,
        node_type: str,
        rows: np.ndarray,
        own_table: Any,
        n_hops: int,
        n_outputs: int,
    ) -> Self:
        """Of too many paths, keep those that most of the nodes at ``rows`` have."""
        graph = links.graph
        steps = steps_of(graph, links.direction)
        reach = _reach(links, graph._node_set(node_type).size, rows)
        found = metapaths(steps, node_type, n_hops + 1, reach)
        paths = [path for path in found if len(path.steps) <= n_hops]
        label_paths = []
        if graph._is_typed and n_outputs:
            most = int(np.clip(_MOST_LABEL_COLUMNS // n_outputs, *_LABEL_PATHS))
            offers = _returning(found, paths, steps, node_type)
            label_paths = _best_for_labels(offers, links, rows, most)
        sources = _sources(graph, paths, node_type, own_table)
        return cls(links.direction, paths, sources, label_paths)

    def blocks(self) -> list[Block]:
        """Return, path by path, the aggregates of the edges and then of the nodes."""
        columns, blocks = {source.key: source.columns for source in self.sources}, []
        for path in self.paths:
            *inner, last = steps = tuple(path.steps)
            of_edges = columns.get(last.edge_type, ())
            if inner:
                count = Column("count", kind="structure")
                inputs = tuple(_below(c, last) for c in (count, *of_edges))
                blocks.append(Block((last, "means"), inputs, tuple(inner)))
            else:
                blocks.append(Block((last, "all"), _edge_columns(path, of_edges)))
            if of_nodes := columns.get(path.end_type):
                has_extremes = not inner and of_nodes[0].kind == "node"
                blocks.append(Block(path.end_type, of_nodes, steps, has_extremes))
        return blocks

    def tables(
        self, links: Links, encode: Callable[[str, NodeAttributes], np.ndarray]
    ) -> dict[Hashable, np.ndarray]:
        """Return those of the `blocks`. ``encode`` gives the columns of a node type."""
        graph, tables = links.graph, dict[Hashable, np.ndarray]()
        for source in self.sources:
            if source.ids is not None:
                places = source.ids.get_indexer(graph._node_set(source.key).ids)
                tables[source.key] = places[:, None] == np.arange(len(source.ids))
            elif isinstance(source.key, str):
                tables[source.key] = encode(source.key, source.attributes)  # type: ignore[arg-type]
        attributes = {source.key: source.attributes for source in self.sources}
        for block in self.blocks():
            if isinstance(key := block.table, tuple) and key not in tables:
                step, extent = key
                of_edges = attributes.get(step.edge_type)
                tables[key] = _edge_table(links, step, of_edges, extent == "all")
        return tables

    def check(self, graph: Graph) -> None:
        """Refuse a graph with none of the relations, or with other edge features."""
        steps = {step for path in self.paths for step in path.steps}
        found = {s.edge_type: e for s in steps if (e := s.find(graph, self.direction))}
        if steps and not found and graph.n_edges:
            names = sorted({step.edge_type for step in steps})
            raise ValueError(
                f"NeighborhoodFeatures was fitted on the relations {examples(names)}, "
                f"and the new graph has {examples(graph.edge_types)}. Give them the "
                "same names: Graph.from_tables(edges=...)."
            )
        for source in self.sources:
            if (edges := found.get(source.key)) and len(edges.rows):
                old = source.attributes.encoder.empty_table  # type: ignore[union-attr]
                check_edge_columns(source.key[1], old, edges.relation.features)


def _reach(links: Links, size: int, rows: np.ndarray) -> Callable[[MetaPath], float]:
    """Return the function that tells what share of the walks from ``rows`` go on."""

    @cache
    def arrivals(steps: tuple[Step, ...]) -> np.ndarray:
        if not steps:
            return np.bincount(rows, minlength=size).astype(np.float32) / len(rows)
        return arrivals(steps[:-1]) @ links.step(steps[-1])

    @cache
    def has_edges(step: Step) -> np.ndarray:
        return np.flatnonzero(np.diff(links.step(step).indptr))

    def reach(path: MetaPath) -> float:
        *inner, last = path.steps
        return round(float(arrivals(tuple(inner))[has_edges(last)].sum()), 3)

    return reach


def _returning(
    longer: list[MetaPath], paths: list[MetaPath], steps: list[Step], node_type: str
) -> list[MetaPath]:
    """Return the short paths to the type, and those of four steps that leave it."""
    found = [p for p in longer if p.end_type == node_type and len(p.steps) <= MOST_HOPS]
    halves = [p for p in paths if len(p.steps) == 2]
    halves = [p for p in halves if p.steps[0].neighbor_type != node_type]
    for out, other in product(halves, repeat=2):
        back = [b for step in other.steps[::-1] for b in steps if b.undoes(step)]
        if out.end_type == other.end_type and len(back) == 2:
            found.append(MetaPath(out.steps + back))
    return found


def _best_for_labels(
    paths: list[MetaPath], links: Links, rows: np.ndarray, most: int
) -> list[MetaPath]:
    """Keep short paths that join many of the ``rows``, if their returns can be had."""
    operators = [[links.step(step) for step in path.steps] for path in paths]

    def merit(number: int) -> float:
        reached = np.bincount(rows, minlength=operators[number][0].shape[0])
        for operator in operators[number][::-1]:
            reached = operator @ reached
        return np.count_nonzero(reached[rows]) / len(operators[number])

    order = sorted(
        range(len(paths)), key=merit if len(paths) > most else None, reverse=True
    )
    limit = max(_CHEAP_WALKS, _WALKS_PER_EDGE * links.graph.n_edges)
    cheap = (i for i in order if cost_of_returns(operators[i]) <= limit)
    return [paths[i] for i in sorted(islice(cheap, most))]


def _sources(
    graph: Graph, paths: list[MetaPath], node_type: str, own_table: Any
) -> list[Source]:
    """Learn an encoding for each table; the more paths there are, the narrower."""
    tables: dict[Any, Any] = {r.edge_type: r.features for r in graph._relations}
    if graph._is_typed:
        tables |= {name: nodes.features for name, nodes in graph._node_sets.items()}
        tables[node_type] = own_table
    uses: Counter[Any] = Counter()
    for path in paths:
        is_first = len(path.steps) == 1
        uses[path.steps[-1].edge_type] += len(_EDGE_FUNCTIONS) if is_first else 1
        uses[path.end_type] += 3 if is_first else 1
    total = sum(count for key, count in uses.items() if tables.get(key) is not None)
    most = int(np.clip(_MOST_AGGREGATES // max(total, 1), _LEAST_KEPT, MOST_KEPT))
    sources = []
    for key in uses:
        if (table := tables.get(key)) is not None and table.shape[0]:
            learn = partial(NodeAttributes.learn, table, most=most)
            is_given = key != node_type or table is graph.features_of(key)
            found = shared(graph, (Source, key), most, learn) if is_given else learn()
            sources += [Source(key, found)] * bool(found.names)
        elif key != node_type and (nodes := graph._node_sets.get(key)):
            most_ids = min(_MOST_IDENTIFIED, _MOST_AGGREGATES // len(paths))
            sources += [Source(key, None, nodes.ids)] * (1 < nodes.size <= most_ids)
    return sources


def _below(column: Column, step: Step) -> Column:
    return column._replace(name=f"{step.to_edges}.{column.name}", path=(step.name,))


def _edge_columns(path: MetaPath, inputs: tuple[Column, ...]) -> tuple[Column, ...]:
    names = (path.steps[0].name,)
    return Column(path.edge_name("count"), "count", names, "structure"), *(
        c._replace(name=path.edge_name(f, c.name), function=f, path=names)
        for f in _EDGE_FUNCTIONS
        for c in inputs
    )


def _edge_table(
    links: Links, step: Step, attributes: NodeAttributes | None, is_whole: bool
) -> np.ndarray:
    """Return each node's number of edges and their means, and perhaps the rest."""
    edges = links.edges(step)
    parts = [np.diff(edges.indptr)[:, None]]
    if attributes is not None:
        width = len(attributes.names)
        require_memory(
            4 * width * (2 * edges.shape[1] + 8 * edges.shape[0]),
            f"Aggregating {width:,} columns of {edges.shape[1]:,} edges",
            "Leave out the edge features that you do not need, such as text.",
        )
        values = np.zeros((edges.shape[1], width), np.float32)
        if edges.nnz:
            table = step.find(links.graph, links.direction).relation.features  # type: ignore[union-attr]
            values = attributes.transform(table)
        columns = Averaged(values)
        parts.append(columns.over(transitions(edges, np.float32)))
        if is_whole:
            sums = multiply(edges, columns.terms)[:, :width]
            parts += [sums, *columns.extremes(edges)]
    return np.hstack(parts, dtype=np.float32, casting="unsafe")
