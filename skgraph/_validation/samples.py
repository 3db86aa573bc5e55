"""The rows of an ``X`` once it is read, and what must match them row by row."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from skgraph.graph import Graph
from skgraph.graph._convert.ids import refuse_other_order


@dataclass(frozen=True)
class Nodes:
    """What an ``X`` refers to, whatever its form."""

    graph: Graph
    """The nodes that take part, with their features if there are any."""
    rows: np.ndarray
    """For each row of ``X``, the position of its node in ``graph``."""
    direction: str
    """Along which arcs of ``graph`` nodes hear each other."""
    ids: pd.Index | None = None
    """The id of each row of ``X``; rows of a table have none."""
    known_ids: pd.Index | None = None
    """All ids of the given graph."""
    index: pd.Index | None = None
    """The index of ``X``, if it has one."""
    noun: ClassVar[str] = "node"
    """What messages call a row."""

    def check_order(self, values: Any, name: str) -> None:
        """Refuse a Series for the rows of ``X`` whose index names other nodes."""
        index = getattr(values, "index", None)
        if self.ids is not None and not (
            isinstance(index, pd.Index) and index.equals(self.index)
        ):
            refuse_other_order(values, self.ids, name, "ids", self.known_ids)

    def check_y(self, y: Any, name: str) -> None:
        """Refuse a ``y`` that is absent, or meant for other nodes."""
        if y is None:
            raise ValueError(
                f"This estimator requires y to be passed, but the target {name} is "
                "None."
            )
        self.check_order(y, name)

    def check_length(self, values: np.ndarray, name: str) -> None:
        """Refuse other than one value for each row of ``X``."""
        if len(values) != len(self.rows):
            raise ValueError(
                f"Found inconsistent numbers of samples: {name} has {len(values)} "
                f"labels for {len(self.rows)} rows. Give one for each row, as in "
                "fit(graph.ids(mask), y[mask])."
            )


class SignalRows(Nodes):
    """Its ``rows`` number signals, not nodes."""

    noun = "signal"

    def check_length(self, values: np.ndarray, name: str) -> None:
        if len(values) != len(self.rows):
            raise ValueError(
                f"{name} has {len(values)} labels for {len(self.rows)} signals. Give "
                "one for each signal, not for each node."
            )
