"""Node ids: holding them in an index, finding them, and saying why some are absent."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd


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


def as_text(ids: pd.Index) -> pd.Index:
    """Return the spelling under which ``7``, ``7.0``, ``"7"`` and ``"7 "`` agree."""
    codes, distinct = ids.factorize(use_na_sentinel=False)
    spellings = [
        str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_).strip()
        for id_ in distinct.tolist()
    ]
    return pd.Index(spellings, name="node")[codes]


def locate(ids: pd.Index, nodes: pd.Index, origin: str, among: str) -> np.ndarray:
    """Return the position of each id in ``nodes``, or refuse those that are absent."""
    positions = nodes.get_indexer(ids)
    if (positions < 0).any():
        absent = ids[positions < 0].unique()
        raise ValueError(
            f"{len(absent)} of the ids in {origin} are not in {among}: "
            f"{examples(absent)}. {_why_absent(absent, nodes)}"
        )
    return positions


def _why_absent(absent: pd.Index, nodes: pd.Index) -> str:
    if absent.hasnans:
        return "Drop the rows that have no id, as in table.dropna()."
    if absent.inferred_type != nodes.inferred_type:
        return (
            f"They are of type {absent.inferred_type}, and the ids there, such as "
            f"{examples(nodes)}, of type {nodes.inferred_type}. Give both one type, "
            "as in ids.astype(graph.nodes.dtype)."
        )
    if as_text(absent).isin(as_text(nodes)).any():
        return "Some differ only by spaces; remove those with ids.str.strip()."
    return (
        f"The ids there look like {examples(nodes)}. Keep the known ones with "
        "np.isin(ids, graph.nodes), or move a fitted model to a graph that has the "
        "others with with_graph(model, new_graph)."
    )


def refuse_other_order(values: Any, ids: pd.Index, name: str, ids_name: str) -> None:
    """Refuse a Series whose index says that its values belong to other rows."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        return
    names_nodes = values.index.name is not None or values.index.dtype.kind not in "iu"
    index = as_index(values.index)
    if (
        names_nodes
        and len(index) == len(ids)
        and index.isin(ids).all()
        and ids.isin(index).all()
        and not index.equals(ids)
    ):
        raise ValueError(
            f"{name} is indexed by the same ids as {ids_name}, in another order, but "
            f"is read row by row. Put it in order with {name}.loc[{ids_name}], or pass "
            f"{name}.to_numpy() if its rows are right as they stand."
        )


def examples(values: Iterable[Any], limit: int = 3) -> str:
    """Show the first few values in a message."""
    first = list(islice(values, limit + 1))
    shown = [repr(v.item() if isinstance(v, np.generic) else v) for v in first[:limit]]
    return ", ".join(shown + ["..."] * (len(first) > limit))
