"""Every private name of numba that skgraph uses."""

import os
from contextlib import suppress
from typing import Any

from numba.core import cgutils
from numba.core.caching import FunctionCache

__all__ = ["cache_if_possible", "cgutils"]


class _OptionalCache(FunctionCache):
    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and may now name a file of an older source.
            with suppress(OSError):
                os.remove(self._cache_file._index_path)


def cache_if_possible(compiled: Any) -> Any:
    """Do as ``cache=True``, but a failure to write, as on a full disk, is no error."""
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _OptionalCache(compiled.py_func)
    return compiled
