"""Whether the two end columns of a table may hold different kinds of node."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from skgraph.graph._convert.ids import examples

# Words for an end's part in the edge, which say nothing of what it is.
_ROLES = """
    source target src dst tgt dest destination origin orig from to start end begin init
    term head tail left right first second one two in out sender receiver recipient
    upstream downstream ego
"""
# These name a node of the same kind as the other end, whatever that is called.
_KIN = "other parent child predecessor successor alter neighbor neighbour friend"
_GENERAL = "id idx index key node vertex no nr number name row col column unnamed"
_ENDING = "((ing|ed|er|ee|or)s?|[a-z])"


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
    letters = [ord(text.lower()) for text in map(str, names) if len(text) == 1]
    if len(letters) == 2:  # u and v, or s and t, but not u and i
        return abs(letters[0] - letters[1]) == 1
    first, second = (_words(str(name)) for name in names)
    if any(words and words <= set(_KIN.split()) for words in (first, second)):
        return True
    roles = set((_ROLES + _KIN).split())
    rests = ["".join(sorted(w - roles)) for w in (first - second, second - first)]
    # As in citing and cited, payer and payee, or usera and userb.
    pattern = rf" |(\w{{3,}}){_ENDING} \1{_ENDING}"
    return bool(re.fullmatch(pattern, " ".join(rests)))


def _words(name: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    stems = {re.sub("s$|(?<=...)id$", "", word) for word in words if len(word) > 1}
    return stems - set(_GENERAL.split())
