"""The Python values that a graph file or a checkpoint can hold, and their form in JSON.

Text, numbers, booleans, None and lists stand for themselves. Any other value is
``{name: parts}``. The names and parts below are part of both formats.
"""

import datetime as dt
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

NATIVE = frozenset({str, int, float, bool, type(None)})


def _clock(time: Any) -> list[Any]:
    return [time.hour, time.minute, time.second, time.microsecond, time.tzinfo]


def _timestamp(utc: np.datetime64, zone: Any) -> pd.Timestamp:
    stamp = pd.Timestamp(utc)
    return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(zone)


# For each name: the type, how to take a value apart, and what builds it from the parts.
_KINDS: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "tuple": (tuple, list, lambda *items: items),
    "frozenset": (frozenset, list, lambda *items: frozenset(items)),
    "dict": (dict, dict.items, lambda *items: dict(items)),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "complex": (complex, lambda v: [v.real, v.imag], complex),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "fraction": (Fraction, Fraction.as_integer_ratio, Fraction),
    "uuid": (UUID, lambda v: [v.hex], UUID),
    "date": (dt.date, lambda v: [v.isoformat()], dt.date.fromisoformat),
    "time": (
        dt.time,
        lambda v: [v.fold, *_clock(v)],
        lambda fold, *parts: dt.time(*parts, fold=fold),
    ),
    "datetime": (dt.datetime, lambda v: [v.date(), v.timetz()], dt.datetime.combine),
    "timedelta": (
        dt.timedelta,
        lambda v: [v.days, v.seconds, v.microseconds],
        dt.timedelta,
    ),
    "offset": (dt.timezone, lambda v: [v.utcoffset(None)], dt.timezone),
    "zone": (ZoneInfo, lambda v: [v.key], ZoneInfo),
    "timestamp": (pd.Timestamp, lambda v: [v.to_datetime64(), v.tz], _timestamp),
    "duration": (pd.Timedelta, lambda v: [v.to_timedelta64()], pd.Timedelta),
    "period": (
        pd.Period,
        lambda v: [v.ordinal, v.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "na": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "nat": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "numpy text": (np.str_, lambda v: [str(v)], np.str_),
    "numpy bytes": (np.bytes_, lambda v: [bytes(v)], np.bytes_),
    "numpy": (
        np.generic,
        lambda v: [v.tobytes(), v.dtype.str],
        lambda data, dtype: np.frombuffer(data, dtype)[0],
    ),
}
_NAMES = {kind: name for name, (kind, *_) in _KINDS.items()}


def refuse(value: Any) -> NoReturn:
    """Raise the `TypeError` for a value that has no form."""
    raise TypeError(f"values of type {getattr(value, 'dtype', type(value).__name__)}")


def encode(value: Any, other: Callable[[Any], Any] = refuse) -> Any:
    """Return a value's form in JSON; ``other`` gives that of any kind not known."""
    kind = type(value)
    if kind in NATIVE:
        return value
    if kind is list:
        return [encode(item, other) for item in value]
    is_number = isinstance(value, np.generic) and value.dtype.kind in "biufcmM"
    name = "numpy" if is_number else _NAMES.get(kind)
    if name is None:
        return other(value)
    return {name: [encode(part, other) for part in _KINDS[name][1](value)]}


def decode(form: Any, others: Mapping[str, Callable[[Any], Any]] | None = None) -> Any:
    """Undo `encode`; ``others`` build the further kinds, from what their name holds."""
    if isinstance(form, list):
        return [decode(item, others) for item in form]
    if not isinstance(form, dict):
        return form
    ((name, parts),) = form.items()
    if others and name in others:
        return others[name](parts)
    return _KINDS[name][2](*decode(parts, others))
