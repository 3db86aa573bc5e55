"""The file that holds a fit's progress: arrays, and JSON that says where they go."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback

from skgraph._io.atomic import replacing
from skgraph._io.file_values import decode, encode

VERSION = 4
# Training goes on for so many times as long as a write took, before the next one.
_WORK_PER_WRITE = 20


def file_in(folder: Any, name: str) -> Path:
    """Return the path of a checkpoint, once its folder is known to take files."""
    folder = Path(folder).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(
            f"checkpoint must name a folder that can be written to, and {folder} is "
            f"none: {error.strerror}. Pass another path; the folder need not exist."
        ) from error
    return folder / f"{name}.npz"


def write(path: Path, content: dict[str, Any], version: int = VERSION) -> None:
    """Replace the file in one step, so that a kill leaves the old one or the new."""
    arrays: list[np.ndarray] = []
    form = encode(content, partial(_pack, arrays))
    header = {"version": version, "name": path.stem, "content": form}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, *arrays, header=text)


def read(path: Path) -> dict[str, Any] | None:
    """Return what `write` wrote, with its ``version``, or None if there is no file."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return None
    try:
        with file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if (version := header["version"]) <= VERSION:
                if header["name"] != path.stem:
                    raise ValueError(f"it belongs to the fit {header['name']}")
                return _unpack(header["content"], arrays) | {"version": version}
    except MemoryError:
        raise
    except Exception as error:  # zipfile, NumPy and json have many ways to say so
        raise ValueError(
            f"The checkpoint {path} is damaged ({type(error).__name__}). Put back a "
            "copy of it, or delete it to start the fit anew."
        ) from error
    raise ValueError(
        f"The checkpoint {path} has format {version}, and this release of skgraph "
        f"reads formats up to {VERSION}. Upgrade skgraph, or delete the file to start "
        "the fit anew."
    )


class Saver(Callback):
    """Save after each epoch, or after as many as keep writing to 5% of the time."""

    only_looks = True

    def __init__(self, save: Callable[[], None]) -> None:
        self.save, self.due = save, 0.0

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        if (start := perf_counter()) >= self.due:
            self.save()
            self.due = start + (1 + _WORK_PER_WRITE) * (perf_counter() - start)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # skorch's own Checkpoint may pickle the net


def _pack(arrays: list[np.ndarray], value: Any) -> Any:
    for kind in list, tuple, dict:  # subclasses, such as a history or a state_dict
        if isinstance(value, kind):
            return encode(kind(value), partial(_pack, arrays))
    if isinstance(value, torch.Tensor):
        arrays.append(value.numpy(force=True))
        return {"tensor": len(arrays) - 1}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    raise ValueError(
        f"A checkpoint cannot hold the {type(value).__name__} that a callback or a "
        "layer has recorded. Record numbers, text or arrays, or pass checkpoint=None."
    )


def _unpack(form: Any, arrays: Any) -> Any:
    def array(number: int) -> np.ndarray:
        return arrays[f"arr_{number}"]

    return decode(
        form, {"array": array, "tensor": lambda n: torch.from_numpy(array(n))}
    )
