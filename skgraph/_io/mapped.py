"""Arrays that stay in a file: mapping them, and sharing them with worker processes."""

import errno
import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

_COMPARED_BYTES = 2**22
# Arrays from there were in memory until joblib sent them, and go when its call ends.
_JOBLIB_FOLDER = "joblib_memmapping_folder"


class Source(os.PathLike[str]):
    """An open file, which stays the same one whatever becomes of its name.

    It serves as the ``filename`` of a `numpy.memmap`. joblib sends that to its workers
    in place of the data, so they map this very file. Other pickles hold the data.
    """

    def __init__(self, file: Any, names: Sequence[str]) -> None:
        self.file, self.names, self.identity = file, names, _identity(file.fileno())
        weakref.finalize(self, file.close)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        return cls(_unbuffered(path), [os.path.realpath(path)])

    def map(
        self, offset: int, shape: Any, dtype: DTypeLike, order: Literal["C", "F"] = "C"
    ) -> np.ndarray:
        """Return a read-only array on a part of the file."""
        return np.asarray(np.memmap(self, dtype, "r", offset, shape, order))

    def check(self) -> None:
        """Refuse to go on if the file was written to; reading it might crash."""
        if self.file.mode == "rb" and _identity(self.file.fileno()) != self.identity:
            raise ValueError(
                f"{self.names[0]} has been changed since this graph was mapped from "
                "it. Build or load the graph again. To update a file that is in use, "
                "write a new one and os.replace it, as graph.save does."
            )

    def resolve(self) -> Self:
        """Return what `numpy.memmap` keeps as its ``filename``."""
        return self

    def __fspath__(self) -> str:
        # Windows lets nobody replace an open file.
        return self.names[0] if os.name == "nt" else f"/dev/fd/{self.file.fileno()}"

    def __reduce__(self) -> tuple[Any, ...]:
        own = f"/proc/{os.getpid()}/fd/{self.file.fileno()}"
        return _reopen, ([*self.names, own], self.identity)


def _unbuffered(path: str | os.PathLike[str]) -> IO[bytes]:
    """On macOS, mapping /dev/fd/N moves N's offset, which a buffer would not notice."""
    return open(path, "rb", buffering=0)


def _identity(file: int | str) -> tuple[int, ...]:
    status = os.stat(file)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _reopen(names: list[str], identity: tuple[int, ...]) -> Source:
    for name in names:
        with suppress(OSError):
            if _identity(name) == identity:
                source = Source(_unbuffered(name), names)
                if source.identity == identity:
                    return source
    raise ValueError(
        f"The graph is mapped from {names[0]}, which has changed or is gone, so other "
        "processes cannot read it. Load the graph again, or pass n_jobs=None."
    )


def _memmap_of(table: Any) -> Any:
    """Return the whole `numpy.memmap` of which an array is a view, if there is one."""
    array = table.data if sparse.issparse(table) else table
    while isinstance(array, np.ndarray) and isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) and array.filename else None


def source_of(table: Any) -> Source | None:
    """Return the file that holds an array, or the values of a sparse one, if any."""
    name = getattr(_memmap_of(table), "filename", None)
    return name if isinstance(name, Source) else None


def is_mapped(table: Any) -> bool:
    """Tell whether a table stays in a file, and so may be larger than memory."""
    return source_of(table) is not None


def unchanged(table: Any) -> Any:
    """Return the table, unless a file that holds it has been written to."""
    for array in (table.data, table.indices) if sparse.issparse(table) else (table,):
        if (source := source_of(array)) is not None:
            source.check()
    return table


def adopted(array: Any) -> np.ndarray | None:
    """Map for ourselves what a user has mapped read-only; None if that cannot be."""
    whole = _memmap_of(array)
    if whole is None or whole.mode != "r" or not (array.size and array.flags.forc):
        return None
    if _JOBLIB_FOLDER in str(whole.filename):
        return None
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    order: Any = "C" if array.flags.c_contiguous else "F"
    if isinstance(whole.filename, Source):
        return whole.filename.map(offset, array.shape, array.dtype, order)
    try:
        own = Source.open(whole.filename).map(offset, array.shape, array.dtype, order)
    except (OSError, ValueError):  # the file is gone, or a shorter one has its name
        return None
    # The name may have passed to another file since the user mapped it.
    ours, theirs = (a.ravel(order).view(np.uint8) for a in (own, array))
    parts = (
        slice(i, i + _COMPARED_BYTES) for i in range(0, own.nbytes, _COMPARED_BYTES)
    )
    return own if all(np.array_equal(ours[p], theirs[p]) for p in parts) else None


def empty_beside(table: Any, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Allocate an array in memory or, if ``table`` is mapped, in a nameless file.

    That lies in the table's folder if possible, since /tmp is often memory itself.
    """
    source, n_bytes = source_of(table), math.prod(shape) * np.dtype(dtype).itemsize
    if source is None or not n_bytes:
        return np.empty(shape, dtype)
    for folder in os.path.dirname(source.names[0]), tempfile.gettempdir():
        with suppress(OSError):
            if shutil.disk_usage(folder).free > n_bytes:
                file = _reserved(folder, n_bytes)
                break
    else:
        raise OSError(
            f"Work on a mapped graph needs a temporary file of {n_bytes / 1e9:,.1f} "
            f"GB. Make room beside {source.names[0]}, or set TMPDIR to a larger disk."
        )
    array: Any = np.memmap(file, dtype, "w+", shape=shape)
    array.filename = Source(file, source.names[:1])
    return np.asarray(array)


def _reserved(folder: str, n_bytes: int) -> IO[bytes]:
    """Take the room now: a write to a mapped page of a full disk kills the process."""
    with ExitStack() as closing:
        file = closing.enter_context(tempfile.TemporaryFile(dir=folder))
        try:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, n_bytes)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # as on ZFS
                raise
        closing.pop_all()
    return file
