"""The file of `Graph.save`: a graph's parts as plain arrays. See docs/storing.md."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skgraph._io.archive import Archive, write_archive
from skgraph._io.file_values import NATIVE, decode, encode, refuse
from skgraph._io.mapped import Source, unchanged
from skgraph._io.migrations.parts import NEW_GRAPH_PARTS
from skgraph._io.storage import pack, rebuilt, unpack
from skgraph._memory import require_memory
from skgraph.graph._convert.parts import PARTS, check_parts

FILE_VERSION = 2

_KIND = "skgraph.Graph"
_OBJECTS = "json"  # in place of a dtype: the bytes of a JSON list


def save_parts(path: Any, parts: dict[str, Any]) -> None:
    """Write the parts of a graph, or refuse before any file is touched."""
    arrays: dict[str, np.ndarray] = {}
    forms = {}
    for name in PARTS:
        part = unchanged(parts[name])
        if isinstance(part, pd.DataFrame):  # its index is the nodes, or counts rows
            part = part.set_axis(pd.RangeIndex(len(part)))
        own: dict[str, np.ndarray] = {}
        try:
            forms[name] = encode(pack(part), partial(_add_array, own, name))
        except TypeError as error:
            raise ValueError(
                f"The graph's {name} hold {error}, which cannot be saved without "
                "pickle. Convert them to numbers, text, dates or tuples of those, as "
                "with .astype(str); or store the graph with joblib.dump."
            ) from None
        arrays |= own
    header = {"kind": _KIND, "version": FILE_VERSION, "parts": forms}
    write_archive(path, header, arrays)


def _add_array(arrays: dict[str, np.ndarray], part: str, array: Any) -> Any:
    if not isinstance(array, np.ndarray) or array.dtype.kind in "VT":
        refuse(array)
    name, dtype, shape = f"{part}.{len(arrays)}.npy", array.dtype.str, list(array.shape)
    if array.dtype != object:
        arrays[name] = array
        return {"array": [name, dtype, shape]}
    values = array.ravel().tolist()
    text = json.dumps(values if set(map(type, values)) <= NATIVE else encode(values))
    arrays[name] = np.frombuffer(text.encode(), np.uint8)
    return {"array": [name, _OBJECTS, shape, len(text)]}


def load_parts(path: Any, *, mmap: bool, verify: bool) -> dict[str, Any]:
    """Return the checked parts of a saved graph."""
    path = os.fsdecode(path)
    source = Source.open(path)
    with ExitStack() as closing:  # Windows lets nobody replace or delete an open file
        closing.callback(source.file.close)
        parts = _read_parts(source, path, mmap, verify)
        if mmap:
            closing.pop_all()
    return parts


def _read_parts(source: Source, path: str, mmap: bool, verify: bool) -> dict[str, Any]:
    with _reporting_damage(path):
        archive = Archive(source)
        if archive.header["kind"] != _KIND:
            raise ValueError("it holds something else")
        is_later = archive.header["version"] > FILE_VERSION
    if is_later:
        raise ValueError(
            f"{path} is a graph file of version {archive.header['version']}, and this "
            f"release of skgraph reads versions up to {FILE_VERSION}. Upgrade skgraph."
        )
    if not mmap:
        size = os.fstat(source.file.fileno()).st_size
        require_memory(size, f"Reading {path}", "Use Graph.load(path, mmap=True).")
    parts = dict(NEW_GRAPH_PARTS) if archive.header["version"] == 1 else {}
    with _reporting_damage(path):
        for name in [name for name in PARTS if name not in parts]:
            form = archive.header["parts"][name]
            maps = mmap and form["tuple"][0] in ("plain", "csr")  # pandas would copy
            read = partial(_read_array, archive, maps, verify or not maps)
            parts[name] = rebuilt(unpack(decode(form, {"array": read})))
        check_parts(parts)
        if isinstance(parts["features"], pd.DataFrame):
            parts["features"] = parts["features"].set_axis(parts["nodes"])
    return parts


def _read_array(archive: Archive, mmap: bool, verify: bool, form: Any) -> np.ndarray:
    name, dtype, shape, *n_bytes = form
    if dtype != _OBJECTS:
        return archive.array(name, dtype, shape, mmap=mmap, verify=verify)
    text = archive.array(name, "u1", n_bytes, mmap=False, verify=True)
    values = json.loads(text.tobytes())
    values = values if set(map(type, values)) <= NATIVE else decode(values)
    return np.fromiter(values, object, len(values)).reshape(shape)


@contextmanager
def _reporting_damage(path: Any) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile alone answers damage with seven kinds
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # a wild seek
            raise  # the machine has failed, and the file may be sound
        raise ValueError(
            f"{path} is damaged, or was not written by Graph.save ({error}). Copy or "
            "save it again. A pickled graph opens with joblib.load."
        ) from error
