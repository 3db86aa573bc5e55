"""Whether the two end columns of a table may hold different kinds of node."""

import re
from collections.abc import Hashable, Sequence
from os.path import commonprefix

import numpy as np
import pandas as pd

from skgraph.graph._convert.ids import examples

# Words for an end's part in the edge, which say nothing of what it is.
_ROLES = """
    source target src dst tgt dest destination origin orig from to start end begin init
    term head tail left right first second one two other in out row col column
    parent child sender receiver recipient subject object upstream downstream
    predecessor successor ego alter neighbor neighbour friend
    id ids idx index key node vertex no nr number name unnamed
"""
_ENDINGS = "(ing|ed|er|ee|or)?s?"


def refuse_two_kinds(
    names: Sequence[Hashable], ends: tuple[np.ndarray, pd.Index]
) -> None:
    """Refuse ids that both columns hold, if their names are of different kinds."""
    if not all(isinstance(name, str) for name in names) or _are_of_one_kind(*names):
        return
    codes, ids = ends
    first, second = (np.bincount(codes[i::2], minlength=len(ids)) > 0 for i in (0, 1))
    if (shared := first & second).any():
        raise ValueError(
            f"The ids {examples(ids[shared])} occur in both {names[0]!r} and "
            f"{names[1]!r}, which may be different kinds of node. If {names[0]} "
            f"{examples(ids[shared][:1])} and {names[1]} {examples(ids[shared][:1])} "
            "are two nodes, pass bipartite=True; if they are one, bipartite=False."
        )


def _are_of_one_kind(*names: Hashable) -> bool:
    first, second = (_words(str(name)) for name in names)
    if not first or not second or first == second:
        return True
    stem = commonprefix(["".join(first), "".join(second)])
    # As in citing and cited, payer and payee, or nodeA and nodeB.
    return any(
        all(
            re.fullmatch(f"{_ENDINGS}|[a-z]", "".join(words)[length:])
            for words in (first, second)
        )
        for length in range(3, len(stem) + 1)
    )


def _words(name: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    roles = _ROLES.split()
    return [w for w in words if len(w) > 1 and w.removesuffix("s") not in roles]
