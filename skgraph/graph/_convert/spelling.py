"""Matching ids that tables spell in different ways."""

import re
from typing import Any
from unicodedata import is_normalized, normalize

import numpy as np
import pandas as pd

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_PADDED_INTEGER = re.compile(r"([-+]?[0-9]{1,40})(\.0*)?")


def as_text(ids: pd.Index) -> pd.Index:
    """Return the spelling under which ``7``, ``7.0``, ``"7"`` and ``"7 "`` agree.

    So do a letter with an accent and the two characters that macOS makes of it.
    """
    codes, distinct = ids.factorize(use_na_sentinel=False)
    spellings = [normalize("NFC", _spell(id_)) for id_ in distinct.tolist()]
    return pd.Index(spellings, name="node")[codes]


def in_one_spelling(ids: pd.Index) -> pd.Index:
    """Return distinct ids as text; those that agree by `as_text` become the first."""
    first: dict[str, str] = {}
    spellings = map(_spell, ids.tolist())
    chosen = [first.setdefault(normalize("NFC", text), text) for text in spellings]
    return pd.Index(chosen, name="node")


def id_hashes(ids: pd.Index) -> np.ndarray:
    """Return a number for each id, the same beside any others and for 7 and "7".

    `features._labels.id_keys` tells those two apart. Stored models rely on either.
    """
    if ids.dtype.kind in "iu":
        return pd.util.hash_array(ids.to_numpy().astype(np.int64))
    hashes = pd.util.hash_array(ids.to_numpy(), categorize=False)
    if ids.dtype.kind == "O" and may_have(ids, _INTEGER.pattern):
        texts = ids.astype(str)
        is_integer = np.asarray(texts.str.fullmatch(_INTEGER.pattern), bool)
        hashes[is_integer] = id_hashes(texts[is_integer].astype(np.int64))
    return hashes


def may_have(ids: pd.Index, pattern: str) -> bool:
    """Tell quickly whether any id matches as a whole; if not all are text, it may."""
    if ids.inferred_type != "string" or ids.hasnans:
        return True
    return bool(re.search(f"\0(?:{pattern})\0", _in_one_text(ids)))


def is_tidy(ids: pd.Index, unless: str = "(?!)") -> bool:
    """Tell quickly whether `in_one_spelling` would leave distinct ids as they are.

    The answer is also no if one of them matches ``unless`` as a whole.
    """
    if ids.inferred_type != "string":
        return False
    text, odd = _in_one_text(ids), rf"\0(?:\s|(?<=\s\0)|(?:{unless})\0)"
    return is_normalized("NFC", text) and not re.search(odd, text)


def _in_one_text(ids: pd.Index) -> str:
    return "\0".join(["", *np.asarray(ids).tolist(), ""])


def _spell(id_: Any) -> str:
    return str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_).strip()


def same_number(ids: pd.Index, others: pd.Index) -> tuple[Any, Any] | None:
    """Return an id and one of the others that spell one number differently, if any.

    That is left of ``02134`` where one column is read as numbers and one as text.
    """
    if "O" not in (ids.dtype.kind, others.dtype.kind):
        return None
    by_number = {_number(id_): id_ for id_ in ids.tolist()}
    by_number.pop(None, None)
    for other in others.tolist() if by_number else ():
        id_ = by_number.get(_number(other))
        if id_ is not None and _spell(id_) != _spell(other):
            return id_, other
    return None


def in_numeric_order(ids: pd.Index) -> np.ndarray | None:
    """Return the order that sorts integers, also as text; None for other ids."""
    if ids.dtype.kind in "iu":
        return ids.argsort()
    if ids.dtype.kind != "O" or any(_number(id_) is None for id_ in ids):
        return None
    return np.argsort(np.array([_number(id_) for id_ in ids.tolist()]), kind="stable")


def _number(id_: Any) -> int | None:
    match = _PADDED_INTEGER.fullmatch(_spell(id_))
    return int(match[1]) if match else None


def find(ids: pd.Index, nodes: pd.Index) -> np.ndarray:
    """Return the position of each id in ``nodes``, or -1; spellings need not agree.

    The nodes are scanned only for an id that they lack or spell unusually.
    """
    positions = _find_exactly(ids, nodes)
    if "O" not in (ids.dtype.kind, nodes.dtype.kind):
        return positions
    for attempt in (_find_as_text, _find_as_integers, _find_by_spelling):
        if (missing := positions < 0).any():
            positions[missing] = attempt(as_text(ids[missing]), nodes)
    return positions


def _find_exactly(ids: pd.Index, nodes: pd.Index) -> np.ndarray:
    """pandas would convert and hash all nodes anew if the two types differ."""
    if ids.dtype == nodes.dtype:
        return nodes.get_indexer(ids)
    if nodes.dtype == object:
        return nodes.get_indexer(ids.astype(object))
    if nodes.dtype.kind in "iu" and ids.dtype.kind in "iu" and not ids.hasnans:
        converted = ids.to_numpy().astype(nodes.dtype.type)
        fits = converted == ids.to_numpy()
    elif isinstance(nodes.dtype, pd.StringDtype):
        fits = np.array([isinstance(id_, str) for id_ in ids.tolist()], dtype=bool)
        converted = np.where(fits, ids.to_numpy(dtype=object), "")
    elif nodes.dtype.kind in "iu" and ids.inferred_type == "string":
        return np.full(len(ids), -1)
    else:
        return nodes.get_indexer(ids)
    return np.where(fits, nodes.get_indexer(pd.Index(converted, dtype=nodes.dtype)), -1)


def _find_as_text(texts: pd.Index, nodes: pd.Index) -> np.ndarray:
    return _find_exactly(texts, nodes) if nodes.dtype.kind == "O" else np.array(-1)


def _find_as_integers(texts: pd.Index, nodes: pd.Index) -> np.ndarray:
    is_integer = np.array([bool(_INTEGER.fullmatch(str(t))) for t in texts.tolist()])
    positions = np.full(len(texts), -1)
    if is_integer.any() and (nodes.dtype.kind in "iu" or nodes.dtype == object):
        positions[is_integer] = _find_exactly(texts[is_integer].astype(np.int64), nodes)
    return positions


def _find_by_spelling(texts: pd.Index, nodes: pd.Index) -> np.ndarray:
    spellings = as_text(nodes)
    return spellings.get_indexer(texts) if spellings.is_unique else np.array(-1)
