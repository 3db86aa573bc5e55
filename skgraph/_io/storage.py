"""The stored form of graphs and estimators: plain arrays under a format version.

SciPy and pandas change their pickles between releases, so their containers are
taken apart here and put together again on loading.
"""

from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._compiled.bounds import checked_csr
from skgraph._io.migrations import FORMAT_VERSION, migrate, require_known
from skgraph._io.migrations.parts import Part

_Class = TypeVar("_Class", bound=type)
_PARTS: dict[str, type] = {}


def public(cls: _Class, module: str = "skgraph") -> _Class:
    """Make pickles name the class as ``<module>.<name>``, wherever its file moves."""
    cls.__wrapped__ = _Definition(cls)  # type: ignore[attr-defined]
    cls.__module__ = module
    return cls


class _Definition:
    """Leads tools that show source code to the file of a `public` class.

    They seek it in ``__module__``, as pickle does, but follow ``__wrapped__`` first:
    IPython always, and `inspect` before Python 3.11.9 and 3.12.3.
    """

    def __init__(self, cls: type) -> None:
        names = "__module__", "__doc__", "__firstlineno__"
        self._class = cls
        self._origin = {name: vars(cls)[name] for name in names if name in vars(cls)}

    def __get__(self, instance: Any, owner: type) -> type:
        if instance is not None or owner is not self._class:
            raise AttributeError("__wrapped__")
        return type(owner.__name__, (owner,), self._origin)


def stored_part(cls: _Class) -> _Class:
    """Let estimators hold this dataclass. Pickles hold its name and its fields."""
    if _PARTS.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Two stored parts are called {cls.__name__}. Rename the new.")
    _PARTS[cls.__name__] = cls
    return cls


def store(state: dict[str, Any]) -> dict[str, Any]:
    """Return the pickled form of an object's attributes."""
    return {
        "format": FORMAT_VERSION,
        "state": {name: pack(value) for name, value in state.items()},
    }


def restore(kind: type, stored: dict[str, Any]) -> dict[str, Any]:
    """Undo `store`, whichever release stored this object of class ``kind``."""
    require_known(stored["format"])
    state = {name: unpack(packed) for name, packed in stored["state"].items()}
    state = migrate(kind, state, stored["format"])
    return {name: rebuilt(value) for name, value in state.items()}


def rebuilt(value: Any) -> Any:
    """Return what `unpack` gave, with any part as an object of its class."""
    if not isinstance(value, Part):
        return value
    return _PARTS[value.name](**{n: rebuilt(v) for n, v in value.state.items()})


def pack(value: Any) -> tuple[Any, ...]:
    """Take a container of SciPy or pandas apart. Graph files hold this form too."""
    if isinstance(value, sparse.csr_array):
        return "csr", value.data, value.indices, value.indptr, value.shape
    if isinstance(value, pd.RangeIndex):
        return "range", value.start, value.stop, value.step, value.name
    if isinstance(value, pd.MultiIndex):
        levels = [pack(value.get_level_values(i)) for i in range(value.nlevels)]
        return "multiindex", levels
    if isinstance(value, pd.Index):
        return "index", _pack_column(value), value.name
    if isinstance(value, pd.DataFrame):
        columns = [_pack_column(column) for _, column in value.items()]
        return "frame", columns, pack(value.columns), pack(value.index)
    if _PARTS.get(name := type(value).__name__) is type(value):
        return "part", name, {field: pack(v) for field, v in vars(value).items()}
    if type(value) is list and any(type(v).__name__ in _PARTS for v in value):
        return "parts", [pack(item) for item in value]
    return "plain", value


def _pack_column(column: pd.Series | pd.Index) -> tuple[Any, ...]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return "plain", column.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        return "categorical", column.array.codes, pack(dtype.categories), dtype.ordered
    if isinstance(dtype, pd.SparseDtype):
        places, values = column.array.sp_index.indices, column.array.sp_values
        return "sparse", places, values, len(column), dtype.fill_value
    if not _is_known_by_name(dtype):
        return "plain", column.array
    if isinstance(dtype, pd.DatetimeTZDtype):
        return "zoned", column.array.tz_convert(None).to_numpy(), str(dtype.tz)
    if isinstance(dtype, pd.PeriodDtype):
        column = column.astype("string")
    return "extension", column.to_numpy(dtype=object, na_value=None), str(dtype)


def _is_known_by_name(dtype: Any) -> bool:
    try:
        return bool(pd.api.types.pandas_dtype(str(dtype)) == dtype)
    except (TypeError, NotImplementedError):
        return False


def unpack(packed: tuple[Any, ...]) -> Any:
    """Undo `pack`."""
    match packed:
        case "plain", value:
            return value
        case "part", name, fields:
            return Part(name, {field: unpack(v) for field, v in fields.items()})
        case "parts", items:
            return [rebuilt(unpack(item)) for item in items]
        case "csr", data, indices, indptr, shape:
            return checked_csr((data, indices, indptr), shape, "The stored matrix")
        case "range", start, stop, step, name:
            return pd.RangeIndex(start, stop, step, name=name)
        case "multiindex", levels:
            return pd.MultiIndex.from_arrays([unpack(level) for level in levels])
        case "index", column, name:
            values = unpack(column)
            return pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
        case "frame", columns, names, index:
            arrays = (unpack(column) for column in columns)
            series = (pd.Series(array, dtype=array.dtype) for array in arrays)
            rows = unpack(index)
            frame = pd.DataFrame(dict(enumerate(series)), pd.RangeIndex(len(rows)))
            return frame.set_axis(unpack(names), axis=1).set_axis(rows)
        case "categorical", codes, categories, ordered:
            return pd.Categorical.from_codes(codes, unpack(categories), ordered)
        case "sparse", places, values, length, fill:
            is_object = values.dtype == object or fill is pd.NA
            dtype = object if is_object else np.result_type(values, fill)
            dense = np.full(length, fill, dtype=dtype)
            dense[places] = values
            return pd.arrays.SparseArray(
                dense, dtype=pd.SparseDtype(values.dtype, fill)
            )
        case "zoned", values, zone:
            return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone).array
        case "extension", values, dtype:
            return pd.Series(values, dtype=dtype).array
    raise ValueError(f"The stored object is damaged: unknown entry {packed[0]!r}.")
