"""What ``explain`` returns, for one node and for many."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from skgraph.neural._explanation.effects import Effects
from skgraph.neural._explanation.place import Place


@dataclass(frozen=True, eq=False)
class Explanation:
    """The effects on one output for one node; `skgraph.plot.explanation` draws them.

    An effect is positive if it speaks for ``target``. ``features.sum()`` and
    ``own + neighbors.sum() + rest`` both equal ``prediction - base_value``.
    """

    node: Hashable
    target: Hashable
    """The class, label or column of ``y`` that is explained."""
    prediction: float
    """In logits for classifiers, and in the unit of ``y`` for regressors."""
    base_value: float
    """The prediction where every feature has its usual value."""
    probability: float | None
    """That of ``target``, for classifiers."""
    features: pd.Series
    """The effect of each column, over all nodes in reach, the largest in size first."""
    _place: Place
    _by_node: Callable[[], pd.Series]

    @classmethod
    def of(cls, effects: Effects, place: Place, target: Any, are_logits: bool) -> Self:
        """Rank the effects, and name them."""
        return cls(
            node=place.node,
            target=target,
            prediction=float(effects.prediction),
            base_value=float(effects.base),
            probability=float(expit(effects.prediction)) if are_logits else None,
            features=_ranked(effects.by_column).rename_axis("feature"),
            _place=place,
            _by_node=effects.by_node,
        )

    @property
    def own(self) -> float:
        """The effect of the node's own features, and of what its own edges say."""
        return float(self._by_position.get(self._place.row, 0))

    @cached_property
    def neighbors(self) -> pd.Series:
        """The effect of each other node in reach, by id, the largest in size first."""
        others = self._by_position.drop(self._place.row, errors="ignore")
        return others.set_axis(self._place.graph.nodes[others.index])

    @property
    def rest(self) -> float:
        """The effect that belongs to no single node, such as that of smoothing."""
        rest = float(self.features.sum() - self._by_position.sum())
        return rest if abs(rest) > 1e-6 * self.features.abs().sum() else 0.0

    @cached_property
    def _by_position(self) -> pd.Series:
        return _ranked(self._by_node())

    @property
    def time(self) -> object:
        """The time of a timed row, or None."""
        return self._place.time

    def to_frame(self) -> pd.DataFrame:
        """Return each column's ``effect``, its ``value`` here, and ``neighbor_value``.

        The last is the mean, or the commonest value, over the node's edges.
        """
        values = self._place.own_values(), self._place.neighbor_values()
        own, near = (_distinct(v).reindex(self.features.index) for v in values)
        columns = {"effect": self.features, "value": own, "neighbor_value": near}
        return pd.DataFrame(columns).infer_objects()

    def __repr__(self) -> str:
        when = "" if self.time is None else f" at {self.time}"
        share = "" if self.probability is None else f" ({self.probability:.1%})"
        lines = [
            f"Node {self.node!r}{when}, target {self.target!r}",
            f"prediction: {self.prediction:.3g}{share}, base: {self.base_value:.3g}",
            f"own: {self.own:+.3g}",
        ]
        for name in "neighbors", "features":
            effects = getattr(self, name).head(5).items()
            lines.append(f"{name}: " + ", ".join(f"{i!r} {e:+.3g}" for i, e in effects))
        return "\n".join(lines)


class Explanations(Sequence[Explanation]):
    """An `Explanation` for each row, by position, and tables with a row for each."""

    def __init__(self, rows: Iterable[Explanation]) -> None:
        self._rows = list(rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        found = self._rows[index]
        return Explanations(found) if isinstance(index, slice) else found

    @cached_property
    def importance(self) -> pd.Series:
        """Each column's mean absolute effect, the largest first."""
        sizes = pd.concat([row.features.abs() for row in self])
        return (_ranked(sizes) / len(self)).rename("importance")

    @property
    def features(self) -> pd.DataFrame:
        """The effect of each column, the most important first."""
        return self._table([row.features for row in self], 0.0)

    @property
    def values(self) -> pd.DataFrame:
        """The nodes' own values in those columns."""
        return self._table([row._place.own_values() for row in self])

    @property
    def neighbor_values(self) -> pd.DataFrame:
        """The means, or the commonest values, over the nodes' edges."""
        return self._table([row._place.neighbor_values() for row in self])

    @property
    def target(self) -> pd.Series:
        """What is explained for each row."""
        return self._series("target")

    @property
    def prediction(self) -> pd.Series:
        """In logits for classifiers, and in the unit of ``y`` for regressors."""
        return self._series("prediction")

    @property
    def base_value(self) -> pd.Series:
        """The predictions where every feature has its usual value."""
        return self._series("base_value")

    @property
    def probability(self) -> pd.Series:
        """That of ``target``, for classifiers."""
        return self._series("probability")

    def to_frame(self) -> pd.DataFrame:
        """Return the target, prediction and base value, and then `features`."""
        columns = [self.target, self.probability, self.prediction, self.base_value]
        known = [column for column in columns if column.notna().any()]
        return pd.concat([*known, self.features], axis=1)

    def __repr__(self) -> str:
        sizes = (
            self.importance.head(10).rename_axis(None).to_string(float_format="%.3g")
        )
        return f"Explanations of {len(self):,} rows. Mean absolute effects:\n{sizes}"

    @cached_property
    def _index(self) -> pd.Index:
        ids = pd.Index([row.node for row in self], name="node", tupleize_cols=False)
        if self[0].time is None:
            return ids
        times = pd.Index([row.time for row in self], name=self[0]._place.graph.time)
        return pd.MultiIndex.from_arrays([ids, times])

    def _series(self, name: str) -> pd.Series:
        return pd.Series([getattr(row, name) for row in self], self._index, name=name)

    def _table(self, rows: list[pd.Series], fill: float = np.nan) -> pd.DataFrame:
        columns = self.importance.index
        values = [_distinct(row).reindex(columns, fill_value=fill) for row in rows]
        return pd.DataFrame(np.array(values), self._index, columns).infer_objects()


def _ranked(effects: pd.Series) -> pd.Series:
    """Add up repeats; return the effects that are not 0, the largest in size first."""
    codes, names = effects.index.factorize()
    sums = np.bincount(codes, effects.to_numpy(np.float64), len(names))
    order = np.argsort(-abs(sums), kind="stable")[: np.count_nonzero(sums)]
    return pd.Series(
        sums[order], names[order].rename(effects.index.name), name="effect"
    )


def _distinct(values: pd.Series) -> pd.Series:
    return values[~values.index.duplicated()]
