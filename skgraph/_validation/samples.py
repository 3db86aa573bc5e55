"""The rows of an ``X`` once it is parsed, and what must match them row by row."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from skgraph._compat.sklearn import check_sample_weight
from skgraph.graph import Graph
from skgraph.graph._convert.ids import refuse_other_order


@dataclass(frozen=True)
class Samples:
    """What the rows of an ``X`` refer to."""

    graph: Graph
    """The nodes that take part, with their features if there are any."""
    rows: np.ndarray
    """For each row of ``X``, the position of its node, pair, graph or signal."""
    direction: str
    """Along which edges of ``graph`` messages pass."""
    times: np.ndarray | None = field(default=None, kw_only=True)
    """For each row, the tick before which it sees events; if None, it sees all."""
    noun: ClassVar[str] = "sample"
    """What error messages call a row."""

    def __getitem__(self, keep: np.ndarray) -> Self:
        times = None if self.times is None else self.times[keep]
        return replace(self, rows=self.rows[keep], times=times)

    def has_same_features(self, other: Self) -> bool:
        """Tell whether one encoding of the features serves both."""
        return self.graph is other.graph

    def weights(self, sample_weight: Any) -> np.ndarray:
        """Return a weight for each row."""
        self.check_order(sample_weight, "sample_weight")
        return check_sample_weight(sample_weight, self.rows, ensure_non_negative=True)

    def check_order(self, values: Any, name: str) -> None:
        """Refuse a Series whose index shows that it is meant for other samples."""

    def check_y(self, y: Any, name: str) -> None:
        """Refuse a ``y`` that is absent, or meant for other samples."""
        if y is None:
            raise ValueError(
                f"This estimator requires y to be passed, but the target {name} is "
                "None."
            )
        self.check_order(y, name)

    def check_length(self, values: np.ndarray, name: str) -> None:
        """Refuse other than one value for each row."""
        if len(values) != len(self.rows):
            raise ValueError(
                f"Found inconsistent numbers of samples: {name} has {len(values)} "
                f"labels for {len(self.rows)} {self.noun}s. Give one for each."
            )


@dataclass(frozen=True)
class Nodes(Samples):
    """Samples that are nodes."""

    ids: pd.Index | None = None
    """The id of each row of ``X``; rows of a table have none."""
    known_ids: pd.Index | None = None
    """All ids of their type in the given graph."""
    index: pd.Index | None = None
    """The index of ``X``, if it has one."""
    form: str | None = None
    is_preprocessed: bool = False
    """Whether the features of ``graph`` are already preprocessed and encoded."""
    node_type: str | None = None
    noun = "node"

    def __getitem__(self, keep: np.ndarray) -> Self:
        return replace(super().__getitem__(keep), ids=None, index=None)

    def at(self, rows: np.ndarray) -> Self:
        """Return other nodes of the same graph, which see all events."""
        return replace(self, rows=rows, ids=None, index=None, times=None)

    def check_order(self, values: Any, name: str) -> None:
        index = getattr(values, "index", None)
        if self.ids is not None and not (
            isinstance(index, pd.Index) and index.equals(self.index)
        ):
            refuse_other_order(values, self.ids, name, "ids", self.known_ids)

    def check_length(self, values: np.ndarray, name: str) -> None:
        if len(values) != len(self.rows):
            raise ValueError(
                f"Found inconsistent numbers of samples: {name} has {len(values)} "
                f"labels for {len(self.rows)} rows. Give one for each row, as in "
                "fit(graph.ids(mask), y[mask])."
            )
