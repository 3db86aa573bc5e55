"""The column encoder: from a table of any columns to a matrix of numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.kinds import NUMBER, Rule, apply_rule, for_float32, learn_rule
from skgraph._encoding.pieces import Matrix, as_floats
from skgraph._encoding.scaling import holds
from skgraph._io.mapped import is_mapped
from skgraph._io.storage import stored_part
from skgraph.graph._convert.tables import (
    Table,
    describe_columns,
    have_same_columns,
    in_order_of,
)

# With more columns for categories and words than this, the output is sparse.
_MAX_DENSE_OUTPUTS = 64


@stored_part
@dataclass(eq=False)
class ColumnEncoder:
    """Encodes numbers, booleans, categories, text, dates and durations.

    A missing or infinite number becomes NaN. A column of ids has no output at all.
    """

    n_columns: int
    columns: pd.Index | None
    """The user's names, if the table had any."""
    rules: dict[int, Rule]
    """By position, for the columns that are not numbers."""

    @classmethod
    def learn(cls, table: Table, *, is_float32: bool = False) -> Self:
        """Return an encoder for tables like this one.

        ``is_float32`` says that the outputs will be rounded to that, and not centred.
        """
        columns = table.columns if isinstance(table, pd.DataFrame) else None
        if columns is None and table.dtype.kind in "biuf":
            return cls(table.shape[1], None, {})
        frame, rules = _as_frame(table), {}
        is_empty = frame.isna().all().tolist() if _has_nan_on_top(frame) else None
        for place, (name, dtype) in enumerate(frame.dtypes.items()):
            if dtype.kind not in "biuf" or (is_empty and is_empty[place]):
                rule = learn_rule(name, column := frame.iloc[:, place])
                rules[place] = for_float32(rule, name, column) if is_float32 else rule
        rules = {place: rule for place, rule in rules.items() if rule is not NUMBER}
        return cls(table.shape[1], columns, rules)

    @property
    def names(self) -> list[str]:
        """The name of each output, such as ``"age"`` or ``"plan=gold"``."""
        names = self.columns
        if names is None:
            names = [f"x{place}" for place in range(self.n_columns)]
        return [
            f"{name}{suffix}"
            for place, name in enumerate(names)
            for suffix in self.rules.get(place, NUMBER)["suffixes"]
        ]

    @property
    def sources(self) -> np.ndarray:
        """For each output, the position of its column in the table of the fit."""
        widths = np.ones(self.n_columns, dtype=np.intp)
        widths[list(self.rules)] = [len(r["suffixes"]) for r in self.rules.values()]
        return np.repeat(np.arange(self.n_columns), widths)

    @property
    def source_names(self) -> np.ndarray | pd.Index:
        """For each output, the name of its column, or else the position."""
        return self.sources if self.columns is None else self.columns[self.sources]

    @property
    def empty_table(self) -> Table:
        """No rows, under the columns of the table of the fit."""
        values, names = np.empty((0, self.n_columns)), self.columns
        return values if names is None else pd.DataFrame(values, columns=names)

    def is_of(self, *kinds: str) -> np.ndarray:
        """Mark the outputs of the columns of some kinds, such as ``"text"``."""
        places = [place for place, rule in self.rules.items() if rule["kind"] in kinds]
        return np.isin(self.sources, places)

    def transform(self, table: Table) -> Matrix:
        """Return floats. A matrix of them, or a mapped one, is returned as it is."""
        table = self._matched(table)
        is_matrix = not isinstance(table, pd.DataFrame) and table.dtype.kind in "biuf"
        if is_matrix and not self.rules:
            return _without_infinity(table if is_mapped(table) else as_floats(table))
        frame = _as_frame(table)
        if not self.rules and all(dtype.kind in "biuf" for dtype in frame.dtypes):
            return _without_infinity(_frame_values(frame))
        blocks = [
            apply_rule(self.rules.get(place, NUMBER), name, column)
            for place, (name, column) in enumerate(frame.items())
        ]
        if sum(b.shape[1] for b in blocks if sparse.issparse(b)) > _MAX_DENSE_OUTPUTS:
            blocks = [sparse.csr_array(block) for block in blocks]
            return _without_infinity(sparse.hstack(blocks, format="csr"))
        blocks = [b.toarray() if sparse.issparse(b) else b for b in blocks]
        return _without_infinity(np.hstack(blocks))

    def _matched(self, table: Table) -> Table:
        known: Any = np.empty((0, self.n_columns))
        if self.columns is not None and isinstance(table, pd.DataFrame):
            if self.columns.equals(table.columns):
                return table
            known = self.empty_table
        if not have_same_columns(known, table):
            raise ValueError(
                f"fit saw {describe_columns(known)}, but this table has "
                f"{describe_columns(table)}. Pass table[columns_at_fit]."
            )
        return in_order_of(known, table)


def _as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(table.toarray() if sparse.issparse(table) else table)


def _has_nan_on_top(frame: pd.DataFrame) -> bool:
    return bool(frame.iloc[:1].isna().to_numpy().any())


def _frame_values(frame: pd.DataFrame) -> Matrix:
    if all(getattr(dtype, "fill_value", None) == 0 for dtype in frame.dtypes):
        return as_floats(sparse.csr_array(frame.sparse.to_coo()))
    is_single = (frame.dtypes == np.float32).all()
    return frame.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)


def _without_infinity(matrix: Any) -> Matrix:
    if not holds(np.isinf, matrix):
        return matrix
    matrix = matrix.copy() if sparse.issparse(matrix) else np.array(matrix)
    values = matrix.data if sparse.issparse(matrix) else matrix
    values[np.isinf(values)] = np.nan
    return matrix
