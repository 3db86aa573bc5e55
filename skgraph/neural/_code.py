"""What makes a function or a class the same in two runs: its code and its settings."""

import inspect
import sys
from argparse import Namespace
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from skorch.callbacks import Callback

from skgraph.graph._foreign import is_from

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_CODE = FunctionType, BuiltinFunctionType, partial, np.ufunc, torch.nn.Module
_DATA = np.generic, np.ndarray, torch.Tensor, pd.Series, pd.DataFrame, range, Enum
_MAX_DEPTH = 8


def class_parts(kind: type) -> Any:
    """An imported class goes by its name, and any other also by its body."""
    if _is_imported(kind):
        return kind.__module__.partition("._")[0], kind.__name__  # private files move
    body: dict[str, Any] = {}
    for name, member in vars(kind).items():
        member = getattr(member, "fget", getattr(member, "__func__", member))
        if isinstance(member, FunctionType):
            code, cells, defaults, named = _uses(member)
            # A callback reads the time or the rank, and another run is the same fit.
            used = cells, defaults, {} if issubclass(kind, Callback) else named
            body[name] = code, [setting(part, _names(code)) for part in used]
        elif type(member) in ATOMS and not name.startswith("__"):
            body[name] = member
    return kind.__name__, kind.__bases__, body


def function_parts(function: FunctionType) -> Any:
    """Lambdas and a script's functions may differ only in the values that they use."""
    if _is_imported(function):  # a library's other variables are caches
        inner = inspect.unwrap(function)
        code, *used = _uses(inner if isinstance(inner, FunctionType) else function)
        return function.__module__, function.__qualname__, code, *map(_atoms, used)
    code, cells, defaults, named = _uses(function)
    return code, cells, defaults, setting(named, _names(code))


def setting(value: Any, names: Any = None, depth: int = _MAX_DEPTH) -> Any:
    """Leave out what code merely holds on to, such as loggers and open files.

    Of other objects, such as a script's arguments, keep the attributes in ``names``.
    """
    is_known = isinstance(value, _CODE + _DATA) or sparse.issparse(value)
    if is_known or type(value) in ATOMS:
        return value
    if not depth:
        return None
    inner = partial(setting, names=names, depth=depth - 1)
    if isinstance(value, dict):
        return {key: inner(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return {item for item in value if inner(item) is not None}
    held = getattr(value, "__dict__", {})
    read = {name: held[name] for name in names or () if name in held}
    if isinstance(value, type | ModuleType):
        return value, _atoms(read)
    if is_from("sklearn", value) or is_from("skgraph", value):
        return value
    is_record = isinstance(value, Namespace | SimpleNamespace) or is_dataclass(value)
    return inner(held if is_record and names is None else read)


def _is_imported(value: Any) -> bool:
    module = value.__module__
    # A class that was sent to a worker may have lost the <locals> in its name.
    home = sys.modules.get(module)
    is_found = hasattr(home, value.__qualname__.partition(".")[0])
    is_local = "<" in value.__qualname__ or module in ("__main__", "__mp_main__")
    return module == "builtins" or (is_found and not is_local)


def _uses(function: FunctionType) -> Any:
    """Return the code, and by name its closure, defaults and global variables."""
    code, variables = function.__code__, function.__globals__
    closure = zip(code.co_freevars, function.__closure__ or (), strict=True)
    defaults = dict(enumerate(function.__defaults__ or ()))
    return (
        code,
        {name: cell.cell_contents for name, cell in closure},
        defaults | (function.__kwdefaults__ or {}),
        {name: variables[name] for name in _names(code) if name in variables},
    )


def _names(code: CodeType) -> set[str]:
    """Return the variables and attributes that code names, its comprehensions too."""
    nested = (_names(one) for one in code.co_consts if isinstance(one, CodeType))
    return {name for name in code.co_names if name[:2] != "__"}.union(*nested)


def _atoms(values: dict[Any, Any]) -> dict[Any, Any]:
    return {name: value for name, value in values.items() if type(value) in ATOMS}
