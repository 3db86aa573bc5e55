"""Node ids: holding them in an index, finding them, and saying why some are missing."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from skgraph.graph._convert.spelling import find, same_number


def as_index(ids: Any) -> pd.Index:
    """Return ids as a flat index named ``"node"``; a tuple counts as one id."""
    if isinstance(ids, pd.MultiIndex):
        ids = ids.to_flat_index()
    elif isinstance(getattr(ids, "dtype", None), pd.CategoricalDtype):
        ids = np.asarray(ids)
    if getattr(ids, "shape", ())[1:] == (1,):
        ids = np.asarray(ids)[:, 0]
    return pd.Index(ids, name="node", tupleize_cols=False, copy=True).infer_objects()


def as_nodes(ids: Any, origin: str) -> pd.Index:
    """Return ids as a graph's nodes: none missing, none repeated."""
    if isinstance(ids, pd.RangeIndex):
        return ids.rename("node")
    nodes = as_index(ids)
    if nodes.hasnans:
        raise ValueError(
            f"{origin} has no node id at position {nodes.isna().argmax()}. Fill it "
            "in or drop it, as in table[table.index.notna()]."
        )
    if not nodes.is_unique:
        raise ValueError(
            f"{origin} repeats node ids: {examples(nodes[nodes.duplicated()])}. Keep "
            "one row per node, as in table[~table.index.duplicated()]."
        )
    return whole_floats_as_integers(nodes, origin)


def whole_floats_as_integers(ids: pd.Index, origin: str) -> pd.Index:
    """Undo what one empty cell does to a column of integers."""
    if ids.dtype.kind != "f" or not len(ids):
        return ids
    values = ids.to_numpy()
    if not (np.isfinite(values) & (values == np.round(values))).all():
        return ids
    if np.abs(values).max() >= 2.0 ** (np.finfo(values.dtype).nmant + 1):
        raise ValueError(
            f"{origin} holds ids as floats too large to be exact, so different ids "
            "may have merged. Read them as text: pd.read_csv(path, dtype=str)."
        )
    return ids.astype(np.int64)


def are_positions(ids: pd.Index) -> bool:
    """Tell whether the ids are exactly 0..n-1, in order."""
    return ids.dtype.kind in "iu" and ids.equals(pd.RangeIndex(len(ids)))


def locate(
    ids: pd.Index, nodes: pd.Index, origin: str, among: str, remedy: str | None = None
) -> np.ndarray:
    """Return the position of each id in ``nodes``, or refuse those that are missing."""
    positions = find(ids, nodes)
    if (positions < 0).any():
        missing = ids[positions < 0].unique()
        raise ValueError(
            f"{len(missing)} of the ids in {origin} are not in {among}: "
            f"{examples(missing)}. {_why_missing(missing, nodes, remedy)}"
        )
    return positions


def locate_some(
    ids: Any, nodes: pd.Index, origin: str, among: str, remedy: str | None = None
) -> np.ndarray:
    """`locate` a user's ids. One bare id, which may be a tuple, gives a 0-d array.

    A ``remedy`` replaces the advice on missing ids, which takes ``nodes`` for a
    graph's.
    """
    is_bare = pd.api.types.is_scalar(ids) or (
        isinstance(ids, tuple)
        and nodes.inferred_type.startswith("mixed")
        and any(isinstance(node, tuple) for node in nodes)
    )
    if getattr(ids, "shape", (0,))[1:] not in ((), (1,)):
        raise ValueError(
            f"{origin} has shape {ids.shape}, but must be node ids: a list, or one "
            "column as from graph.ids(mask). For the rows of a frame pass frame.index."
        )
    if isinstance(ids, list):  # the rows of graph.ids().tolist()
        ids = [i[0] if isinstance(i, list) and len(i) == 1 else i for i in ids]
    index = as_index([ids] if is_bare else ids)
    if index.inferred_type == "boolean":
        raise ValueError(
            f"{origin} holds booleans, which are no node ids. Turn a mask into ids "
            "with graph.ids(mask)."
        )
    if remedy and len(missing := index[find(index, nodes) < 0].unique()):
        raise ValueError(
            f"{len(missing)} of the ids in {origin} are not in {among}: "
            f"{examples(missing)}. The ids there look like {examples(nodes)}. {remedy}"
        )
    return locate(index, nodes, origin, among).reshape(() if is_bare else -1)


def _why_missing(missing: pd.Index, nodes: pd.Index, remedy: str | None) -> str:
    if missing.hasnans:
        return "Drop the rows that have no id, as in table.dropna()."
    if pair := same_number(missing, nodes):
        return lost_zeros(pair)
    if missing.inferred_type != nodes.inferred_type:
        return (
            f"They are of type {missing.inferred_type}, and the ids there, such as "
            f"{examples(nodes)}, of type {nodes.inferred_type}. Give both one type, "
            "as in ids.astype(graph.nodes.dtype)."
        )
    return f"The ids there look like {examples(nodes)}. " + (
        remedy
        or "Keep the known ones with "
        "np.isin(ids, graph.nodes); add nodes that have no edge with "
        "Graph.from_edges(edges, nodes=all_ids); or move a fitted model to a graph "
        "that has them with with_graph(model, new_graph)."
    )


def lost_zeros(pair: tuple[Any, Any]) -> str:
    """Explain what `same_number` found."""
    return (
        f"{examples(pair[:1])} and {examples(pair[1:])} are probably one id, whose "
        "spelling was lost where a column was read as numbers. Read the ids of every "
        "table as text: pd.read_csv(path, dtype=str), or dtype={column: str}."
    )


def refuse_numbers_in_two_spellings(ids: pd.Index, origin: str) -> None:
    """Refuse a number beside text that spells it otherwise, as with leading zeros."""
    if not ids.inferred_type.startswith("mixed"):
        return
    is_text = np.array([isinstance(id_, str) for id_ in ids.tolist()])
    if pair := same_number(ids[~is_text], ids[is_text]):
        raise ValueError(f"{origin} mix numbers and text as ids. {lost_zeros(pair)}")


def names_nodes(index: pd.Index) -> bool:
    """Tell whether an index may hold ids: a default one only counts rows."""
    return index.name is not None or index.dtype.kind not in "iu"


def is_shuffled_range(ids: pd.Index) -> bool:
    """Tell whether the ids are 0..n-1 out of order, and so pass for row numbers."""
    return (
        ids.dtype.kind in "iu"
        and not ids.is_monotonic_increasing
        and are_positions(ids.sort_values())
    )


def refuse_other_order(
    values: Any, ids: pd.Index, name: str, ids_name: str, nodes: pd.Index | None = None
) -> None:
    """Refuse a Series whose index says that it is about other ``nodes`` than ids."""
    if not isinstance(values, pd.Series | pd.DataFrame) or len(values) != len(ids):
        return
    index, nodes = as_index(values.index), ids.unique() if nodes is None else nodes
    if index.equals(ids):
        return
    named, rows = find(index, nodes), find(ids, nodes)
    if (named < 0).any() or (named == rows).all():
        return
    if names_nodes(values.index):
        raise ValueError(
            f"{name} is read row by row, but its index holds node ids in another order "
            f"than {ids_name}, or other ones: {examples(index)} against "
            f"{examples(ids)}. Select by id, as in {name}.loc[{ids_name}], or use "
            f"{name}.index as the ids. If a pipeline step dropped the index of X, "
            "keep it with pipe.set_output(transform='pandas'). If the index holds no "
            f"node ids, pass {name}.to_numpy()."
        )
    if _may_be_ids(index, named, rows, nodes):
        raise ValueError(
            f"{name} can be read in two ways: its index, {examples(index)}, may hold "
            f"node ids or row numbers, and the rows are the nodes {examples(ids)}. If "
            f"it holds ids, select by them before any split, as in {name}.loc["
            f"{ids_name}]. If {name} already follows {ids_name} row by row, pass "
            f"{name}.to_numpy()."
        )


def read_mask(mask: Any, ids: pd.Index) -> np.ndarray:
    """Return a user's mask over some ids as an array."""
    values = np.asarray(mask)
    if values.dtype != bool or values.shape != (len(ids),):
        raise ValueError(
            f"mask must hold one boolean for each of the {len(ids)} nodes; got "
            f"{values.dtype} of shape {values.shape}. Use mask.astype(bool) for a "
            "0/1 mask, and graph.ids()[positions] for positions."
        )
    if isinstance(mask, pd.Series):
        refuse_other_order(mask, ids, "mask", "graph.nodes")
    return values


def _may_be_ids(
    index: pd.Index, named: np.ndarray, rows: np.ndarray, nodes: pd.Index
) -> bool:
    """Tell whether unnamed integers that are all nodes may be meant as such.

    The row numbers of a table of labels are often nodes too, by chance. The index
    names the nodes at the positions ``named``, and the values go to those at ``rows``.
    """
    if index.max() > len(nodes):
        return True
    if len(rows) <= 10 and len(rows) < len(nodes):  # any order may be chance
        return False
    # What `graph.ids` returns has no table behind it whose rows the index could count.
    counts_nodes = np.array_equal(index, rows)
    is_reordered = (np.diff(rows) > 0).all() and not index.is_monotonic_increasing
    if not (counts_nodes or is_reordered):
        return False
    is_range = (find(pd.RangeIndex(len(nodes)), nodes) >= 0).all()
    return bool(is_range or (is_reordered and np.array_equal(np.sort(named), rows)))


def examples(values: Iterable[Any], limit: int = 3) -> str:
    """Show the first few values in a message."""
    first = list(islice(values, limit + 1))
    shown = [repr(v.item() if isinstance(v, np.generic) else v) for v in first[:limit]]
    return ", ".join(shown + ["..."] * (len(first) > limit))
