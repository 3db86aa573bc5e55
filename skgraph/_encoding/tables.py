"""The table encoder: columns of any kind become numbers, and none stays missing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding.columns import ColumnEncoder
from skgraph._encoding.pieces import Matrix, as_floats
from skgraph._encoding.scaling import holds, usual_values
from skgraph._io.mapped import is_mapped
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph.graph import Graph
from skgraph.graph._cache import digest, kept_for
from skgraph.graph._convert.tables import Table

# The rows that give the median of a column with missing values, and of any other.
_MANY_ROWS, _FEW_ROWS = 2**14, 255


class NothingToEncodeError(ValueError):
    """A table holds only ids, or only missing values."""


@stored_part
@dataclass(eq=False)
class TableEncoder:
    """Encodes the columns, and imputes medians for missing values."""

    columns: ColumnEncoder
    medians: np.ndarray
    indicated: np.ndarray
    """The outputs of ``columns`` whose missing values get an indicator, at the end."""

    @classmethod
    def learn(cls, table: Table, indicators: bool = True) -> tuple[Self, Matrix]:
        """Return an encoder for tables like this one, and its output for this one."""
        columns = ColumnEncoder.learn(table)
        values, is_complete = _encoded(columns, table)
        if not values.shape[1]:
            raise NothingToEncodeError(
                "No value occurs twice in any column of the features, so they are ids "
                "and say nothing of other rows. Add columns, or pass features=None."
            )
        sample = as_floats(values[_spread(values.shape[0], _FEW_ROWS)])
        encoder = cls(columns, usual_values(sample), np.arange(0))
        if is_complete:
            return encoder, values
        _require_room(values)
        n_missing = np.bincount(_missing(values)[1], minlength=values.shape[1])
        if (n_missing == values.shape[0]).all():
            raise NothingToEncodeError(
                "Every value of the features is NaN or infinite. If they were joined "
                "to the nodes, check that the ids match. Or pass features=None."
            )
        encoder.medians[n_missing > 0] = _observed_medians(values, n_missing > 0)
        is_partial = (n_missing > 0) & (n_missing < values.shape[0])
        encoder.indicated = np.flatnonzero(is_partial & indicators)
        return encoder, encoder._imputed(values)

    @property
    def is_plain(self) -> bool:
        """Whether a complete table of numbers stays as it is."""
        return not self.columns.rules and not len(self.indicated)

    @property
    def sources(self) -> np.ndarray:
        """For each output, the position of the user's column."""
        sources = self.columns.sources
        return np.append(sources, sources[self.indicated])

    @property
    def source_names(self) -> list[Any]:
        """For each output, the name of the user's column, or else its position."""
        names = self.columns.columns
        return (self.sources if names is None else names[self.sources]).tolist()

    def transform(self, table: Table) -> Matrix:
        """Return finite numbers. A mapped table keeps its type of them."""
        values, is_complete = _encoded(self.columns, table)
        if is_complete and not len(self.indicated):
            return values
        _require_room(values)
        return self._imputed(values)

    @classmethod
    def of_own(cls, graph: Graph) -> tuple[Self, Matrix]:
        """Do as `learn` on a graph's features, once for all the fits on that graph."""
        if (encoder := kept_for(graph).get("encoder")) is not None:
            return encoder, encoder.of_graph(graph)
        encoder, values = cls.learn(graph.features)
        kept_for(graph)["encoder"] = encoder
        return encoder, encoder.of_graph(graph, values)

    def of_graph(self, graph: Graph, known: Matrix | None = None) -> Matrix:
        """Transform a graph's features once for all calls, unless that is ``known``."""
        own, kept = kept_for(self), kept_for(graph)
        if "digest" not in own:  # so that the members of an ensemble share the result
            own["digest"] = digest(self)
        table, (key, values) = graph.features, kept.get("encoded", (None, None))
        if key != own["digest"]:
            values = self.transform(table) if known is None else known
            kept["encoded"] = own["digest"], values
        return table if is_mapped(values) else values

    def _imputed(self, values: Any) -> Matrix:
        rows, columns = _missing(values)
        places = pd.Index(self.indicated).get_indexer(columns)
        marked = rows[places >= 0], places[places >= 0]
        shape = values.shape[0], len(self.indicated)
        flags = sparse.csr_array((np.ones(len(marked[0]), values.dtype), marked), shape)
        if sparse.issparse(values):
            values = sparse.hstack([values, flags], format="csr")
            is_missing = np.isnan(values.data)
            values.data[is_missing] = self.medians[values.indices[is_missing]]
            values.eliminate_zeros()
        else:
            values = np.hstack([values, flags.toarray()])
            values[rows, columns] = self.medians[columns]
        return values


def _encoded(columns: ColumnEncoder, table: Any) -> tuple[Matrix, bool]:
    """Return the numbers, and whether none is missing. A mapped file is read once."""
    is_mapped_matrix = is_mapped(table) and table.shape[1] == columns.n_columns
    if is_mapped_matrix and not columns.rules and table.dtype.kind in "biuf":
        if not holds(lambda values: ~np.isfinite(values), table):
            return table, True
        _require_room(table)
    values = columns.transform(table)
    return values, not holds(np.isnan, values)


def _missing(values: Any) -> tuple[np.ndarray, ...]:
    """Return the row and the column of each NaN."""
    if not sparse.issparse(values):
        return np.nonzero(np.isnan(values))
    entries = np.flatnonzero(np.isnan(values.data))
    return values.indptr.searchsorted(entries, "right") - 1, values.indices[entries]


def _observed_medians(values: Any, wanted: np.ndarray) -> np.ndarray:
    """Return the lower median of what some columns have, or 0 if that is nothing."""
    places, medians = np.flatnonzero(wanted), []
    is_sparse = sparse.issparse(values)
    values = values.tocsc() if is_sparse else values
    for place in places:
        column = values[:, [place]].toarray()[:, 0] if is_sparse else values[:, place]
        column = column[~np.isnan(column)]
        column = np.sort(column[_spread(len(column), _MANY_ROWS)])
        medians.append(column[(len(column) - 1) // 2] if len(column) else 0)
    return np.array(medians)


def _spread(n_rows: int, most: int) -> np.ndarray:
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).integers(n_rows, size=most))


def _require_room(values: Any) -> None:
    if is_mapped(values):
        require_memory(
            24 * values.size,
            "Imputing the missing values of the mapped features",
            "Fill them in chunks, as by np.nan_to_num, into a new file, and map that.",
        )
