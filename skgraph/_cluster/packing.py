"""Pickles that leave out what the other side of a cluster already has.

Only the Dask back end makes them, so every other pickle stays whole.
"""

import io
import pickle
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle


def pack(value: Any, name: Callable[[Any], str | None]) -> bytes:
    """Pickle a value, with names in place of the objects that ``name`` knows."""
    file = io.BytesIO()
    _Packer(file, name).dump(value)
    return file.getvalue()


def unpack(packed: bytes, named: Mapping[str, Any]) -> Any:
    """Undo `pack`, given the objects that it left out."""
    return _Unpacker(io.BytesIO(packed), named).load()


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, name: Callable[[Any], str | None]) -> None:
        super().__init__(file)
        self.name = name

    def persistent_id(self, value: Any) -> str | None:
        return self.name(value)


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, named: Mapping[str, Any]) -> None:
        super().__init__(file)
        self.named = named

    def persistent_load(self, name: str) -> Any:
        return self.named[name]
