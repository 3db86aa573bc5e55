"""Learning the columns of rows without a time."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skgraph._encoding.preprocessing import fit_preprocessor
from skgraph._memory import require_memory
from skgraph._validation.samples import Nodes
from skgraph.features._attributes import NodeAttributes, lone_type, own_nodes
from skgraph.features._embedding import embed
from skgraph.features._labels import KnownLabels
from skgraph.features._relations import relations_of, shared
from skgraph.features._static import StaticColumns
from skgraph.features._typed import TypedPaths
from skgraph.features._walks import Links
from skgraph.graph import Graph
from skgraph.graph._recognition import some_edges
from skgraph.graph._weighting import learn_weighting, reweighted


def learn_static(owner: Any, nodes: Nodes, y: Any) -> tuple[StaticColumns, Nodes]:
    """Follow the owner's parameters; also return the nodes as `transform` would."""
    graph, form, n_hops = owner.graph_, owner.form_, int(owner.n_hops)
    preprocessor, table, attributes = _attributes(owner, nodes)
    relations = relations_of(graph, "both" if graph._is_typed else owner.direction)
    if form == "table":  # new rows point to the training rows, and none points back
        relations = {"neighbors": "out"}
        nodes = replace(nodes, graph=nodes.graph._replace(features=table))
    labels = None
    if y is not None:
        labels = KnownLabels.of(nodes, y, owner.target_type, owner.unlabeled)
    is_scaled = owner.scale_weights and not _weights_are_counts(graph)
    weighting, typed = learn_weighting(graph) if is_scaled else None, None
    if graph._is_typed or graph._has_edge_features or graph._clock:
        links, own = Links(graph, owner.direction, weighting), own_nodes(graph, nodes)
        rows = own.ids.get_indexer(nodes.ids)
        n_outputs = len(labels.outputs) if labels else 0
        typed = TypedPaths.learn(links, own.name, rows, table, n_hops, n_outputs)
    columns = StaticColumns(
        form=form,
        n_hops=n_hops,
        relations=relations,
        is_typed=graph._is_typed,
        typed=typed,
        preprocessor=preprocessor,
        attributes=attributes if attributes and attributes.names else None,
        labels=labels,
        weighting=weighting,
        embedding=_embedding(owner, reweighted(graph, weighting)),
        nodes=graph.nodes,
        edges=some_edges(graph),
    )
    return columns.with_trend(graph, nodes), nodes


def _attributes(owner: Any, nodes: Nodes) -> tuple[Any, Any, NodeAttributes | None]:
    """Return any fitted preprocessor, the nodes' table after it, and its encoding."""
    graph, own = nodes.graph, own_nodes(nodes.graph, nodes)
    if owner.form_ == "table":  # the parser has preprocessed and encoded the rows
        encoder = owner._parser.encoder
        table, names = (
            encoder.of_table(own.features, False),
            encoder.table.columns.names,
        )
        names += [f"missing({names[i]})" for i in encoder.table.indicated]
        return None, table, NodeAttributes.learn(table, names)
    if owner.preprocessor is not None:
        fitted, table = fit_preprocessor(
            owner.preprocessor, lone_type(nodes), owner.graph_
        )
        return fitted, table, NodeAttributes.learn(table)
    if (table := own.features) is None:
        return None, None, None
    learn = partial(NodeAttributes.learn, table)
    return None, table, shared(graph, "attributes", own.name, learn)


def _weights_are_counts(graph: Graph) -> bool:
    """Parallel edges add up in the adjacency, and each is to count in full."""
    relations = graph._parts["relations"]
    is_unweighted = relations and all(r.weights is None for r in relations)
    return bool(is_unweighted and graph._facts["weighted"])


def _embedding(owner: Any, graph: Graph) -> np.ndarray:
    require_memory(
        graph.n_nodes * (12 * int(owner.n_components)),
        f"An embedding of {graph.n_nodes:,} x {owner.n_components:,}",
        "Ask for fewer columns, as in n_components=16.",
    )
    seed = check_random_state(owner.random_state).randint(2**31 - 1)
    settings = int(owner.n_components), seed
    return shared(graph, "embedding", settings, partial(embed, graph, *settings)).copy()
