"""Writing a file so that any failure leaves the old one or the new."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

# With the ending, a name of so many letters stays within the usual 255 bytes.
_LONGEST_STEM = 50


@contextmanager
def replacing(path: Any) -> Iterator[IO[bytes]]:
    """Yield a new file, which takes the place of ``path`` once it is on the disk."""
    path = os.path.realpath(os.fsdecode(path))
    folder, name = os.path.split(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is not a file. Name one, such as 'graph.npz'.")
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"There is no folder {folder} to save in. Create it.")
    for target in path, folder:  # renaming asks only for the folder's permission
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise PermissionError(
                f"{target} is protected from writing. Allow it, or save elsewhere."
            )
    stem = os.path.join(folder, name[:_LONGEST_STEM])
    partial = f"{stem}.{uuid.uuid4().hex[:8]}.partial"
    try:
        with open(partial, "xb") as file:
            with suppress(OSError):  # no old file, or a file system without modes
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            os.replace(partial, path)
        except PermissionError as error:
            raise PermissionError(
                f"{path} cannot be replaced ({error.strerror}). Windows refuses that "
                "while the file is open, as by a graph loaded with mmap=True. Delete "
                "that graph and the estimators that hold it, or save elsewhere."
            ) from error
    finally:
        with suppress(FileNotFoundError):
            os.remove(partial)
