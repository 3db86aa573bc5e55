"""The times of events: dates or numbers, held as ticks that can be compared."""

import datetime as dt
import re
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from skgraph._io.storage import stored_part
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.missing import is_blank

_ISO = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?([ T].*)?|\d{8}T.*")
_ZONE = re.compile(r"[ T]\d[\d:.,]* ?(Z|UTC|[+-]\d\d?(:?\d\d)?)$")
_KINDS = {
    "naive": "dates without a time zone",
    "zoned": "dates with a time zone",
    "number": "numbers",
}


@stored_part
@dataclass(frozen=True)
class Clock:
    """How a graph tells the time. Dates are int64 nanoseconds, and numbers float64."""

    column: Hashable
    kind: str
    """A key of `_KINDS`. Dates with a zone are counted in UTC."""

    @classmethod
    def of(cls, column: Hashable, values: Any, origin: str) -> Self:
        """Return the clock that these values follow, judging by the first."""
        return cls(column, _read(pd.Series(values, copy=False).head(100), origin)[0])

    @property
    def ticks_per_unit(self) -> int:
        """The ticks in a second, or in one of the user's numbers."""
        return 1 if self.kind == "number" else 10**9

    def read(self, values: Any, origin: str) -> np.ndarray:
        """Return the ticks of some times, or refuse another kind of time."""
        column = pd.Series(values, copy=False)
        if column.empty:
            return np.empty(0, np.float64 if self.kind == "number" else np.int64)
        kind, ticks = _read(column, origin)
        if kind == self.kind:
            return ticks
        name = f"table[{self.column!r}]"
        remedy = (
            f"Use one kind throughout, as with pd.to_datetime({name}, unit='s')"
            if "number" in (kind, self.kind)
            else "Say in which zone the naive ones are, as in pd.to_datetime("
            f"{name}).dt.tz_localize('UTC') or pd.Timestamp(t, tz='UTC')"
        )
        raise ValueError(
            f"{origin} holds {_KINDS[kind]}, but the graph's times are "
            f"{_KINDS[self.kind]}. {remedy}."
        )

    def show(self, ticks: np.ndarray) -> Any:
        """Undo `read`."""
        if self.kind == "number":
            return ticks
        zone = "UTC" if self.kind == "zoned" else None
        return pd.DatetimeIndex(ticks.view("M8[ns]"), tz=zone)

    def span(self, value: Any, name: str) -> int | float:
        """Return the ticks in a length of time, such as ``"7D"``."""
        is_number = isinstance(value, Real) and not isinstance(value, np.timedelta64)
        ticks: Any = None
        if is_number and (self.kind == "number" or value == 0):
            ticks = float(value) if self.kind == "number" else 0
        elif self.kind != "number" and not is_number:
            ticks = _nanoseconds(value)
        if ticks is None or not ticks >= 0:
            example = "7" if self.kind == "number" else "'7D', '12h' or a pd.Timedelta"
            raise ValueError(
                f"{name} must be a length of time, not negative, such as {example}, "
                f"since the graph's times are {_KINDS[self.kind]}; got {value!r}."
            )
        return ticks


def _nanoseconds(value: Any) -> int | None:
    if isinstance(value, str):  # pandas takes bare digits for nanoseconds
        has_unit = re.search("[a-zA-Z:]", value)
        value = re.sub(r"(?<=\d)[dw]\b", lambda m: m[0].upper(), value)
        value = value if has_unit else None
    try:
        return int(pd.Timedelta(value).as_unit("ns").value)
    except (AttributeError, TypeError, ValueError):  # NaT has no unit
        return None


def _read(column: pd.Series, origin: str) -> tuple[str, np.ndarray]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype.kind != "O":
        _refuse_missing(column, column.isna().to_numpy(), origin)
        return _typed(column, origin)
    _refuse_missing(column, is_blank(column), origin)
    codes, distinct = column.factorize()
    kind, ticks = _typed(_parsed(pd.Series(distinct, name=column.name), origin), origin)
    return kind, ticks[codes]


def _refuse_missing(column: pd.Series, is_missing: np.ndarray, origin: str) -> None:
    if is_missing.any():
        raise ValueError(
            f"{origin} has no time in row {examples(column.index[is_missing])}. Fill "
            f"it in, or drop those rows: table.dropna(subset=[{column.name!r}])."
        )


def _typed(column: pd.Series, origin: str) -> tuple[str, np.ndarray]:
    name = f"table[{column.name!r}]"
    if column.dtype.kind == "M":
        try:
            dates = pd.DatetimeIndex(column, copy=False)
            dates = dates if dates.unit == "ns" else dates.as_unit("ns")
        except pd.errors.OutOfBoundsDatetime:
            raise ValueError(
                f"{origin} runs from {column.min()} to {column.max()}, and dates must "
                "lie between 1678 and 2261. Drop the rows whose date is a placeholder."
            ) from None
        return "naive" if dates.tz is None else "zoned", dates.asi8.copy()
    if column.dtype.kind not in "iuf":
        raise ValueError(
            f"{origin} must hold dates or numbers; got {column.dtype}, such as "
            f"{examples(column)}. Convert it, as with pd.to_datetime({name}), "
            f"{name}.dt.to_timestamp() or {name}.dt.total_seconds()."
        )
    ticks = column.to_numpy(np.float64, copy=True)
    if not np.abs(ticks).max(initial=0) < (
        np.inf if column.dtype.kind == "f" else 2**53
    ):
        raise ValueError(
            f"{origin} holds numbers too large to be told apart. Drop infinite ones, "
            f"and pass nanoseconds as dates: pd.to_datetime({name}, unit='ns')."
        )
    return "number", ticks


def _parsed(distinct: pd.Series, origin: str) -> pd.Series:
    """Return Python's dates and numbers, and dates in ISO text, in a typed column."""
    values, name = distinct.tolist(), f"table[{distinct.name!r}]"
    if not all(isinstance(v, str | dt.date | np.datetime64) for v in values):
        return distinct.infer_objects()
    values = [v.strip() if isinstance(v, str) else v for v in values]
    odd = [v for v in values if isinstance(v, str) and not _ISO.fullmatch(v)]
    if odd and pd.to_numeric(pd.Series(odd), errors="coerce").notna().all():
        raise ValueError(
            f"{origin} holds numbers as text, such as {examples(odd)}. Pass "
            f"pd.to_numeric({name}), or pd.to_datetime({name}, format='%Y%m%d')."
        )
    has_zone = {
        bool(_ZONE.search(v) if isinstance(v, str) else getattr(v, "tzinfo", None))
        for v in values
    }
    if len(has_zone) > 1 and not odd:
        raise ValueError(
            f"{origin} mixes dates with and without a time zone. If those without are "
            f"in UTC, pass pd.to_datetime({name}, utc=True, format='ISO8601')."
        )
    texts = [v.replace("UTC", "Z") if isinstance(v, str) else v for v in values]
    dates = pd.to_datetime(
        pd.Series(texts, name=distinct.name, dtype=object),
        format="ISO8601",
        utc=True in has_zone,
        errors="coerce",
    )
    if odd := odd or distinct[dates.isna().to_numpy()].tolist():
        raise ValueError(
            f"{origin} holds text that is ambiguous or no date, such as "
            f"{examples(odd)}; only the ISO form, 2024-03-31, is read as it is. Say "
            f"what it means, as in pd.to_datetime({name}, format='%d/%m/%Y')."
        )
    return dates
