"""What makes code the same in two runs: what cloudpickle would send to a worker.

Its pickles hold random ids, line numbers and sets in any order, and only the name of
what can be imported. So a fingerprint reads its reductions, not its bytes.
"""

import io
import sys
import sysconfig
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
from skorch.callbacks import Callback

_SCRIPTS = "__main__", "__mp_main__"
_LIBRARIES = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2]


def is_by_value(value: Any) -> bool:
    """Tell whether this is a function, or a class or module of the user's own."""
    if isinstance(value, ModuleType):
        return hasattr(value, "__file__") and not _is_installed(vars(value))
    if isinstance(value, type):
        return _is_local(value) or is_by_value(sys.modules[value.__module__])
    return isinstance(value, FunctionType)


def code_parts(value: Any) -> Any:
    """Return what a function, a class or a module consists of."""
    if isinstance(value, FunctionType):  # a library's global variables are caches
        return _reduced(value, with_globals=not _is_installed(value.__globals__))
    if not is_by_value(value):  # a library's private files move
        return getattr(value, "__module__", "").partition("._")[0], value.__name__
    members = _members(vars(value))
    if isinstance(value, ModuleType):
        return [members]
    if issubclass(value, Callback):
        # It reads the time or the rank, and another run is the same fit.
        members = {
            name: _reduced(member, False) if type(member) is FunctionType else member
            for name, member in members.items()
            if callable(member) or _is_local(value)
        }
    return value.__name__, value.__bases__, members


def _reduced(function: FunctionType, with_globals: bool) -> Any:
    """Return the reduction of a copy, which cloudpickle cannot find by its name."""
    variables = _members(function.__globals__) if with_globals else {}
    twin = FunctionType(
        function.__code__, variables, None, function.__defaults__, function.__closure__
    )
    twin.__module__, twin.__kwdefaults__ = "__main__", function.__kwdefaults__
    vars(twin).update(_members(vars(function)))
    return cloudpickle.Pickler(io.BytesIO()).reducer_override(twin)[1:3]


def _members(namespace: Any) -> dict[str, Any]:
    """Leave out Python's own records, such as ``__file__``."""
    return {
        name: member
        for name, member in namespace.items()
        if isinstance(member, FunctionType)
        or not (name == "_abc_impl" or name[:2] == name[-2:] == "__")
    }


def _is_local(kind: type) -> bool:
    module, name = kind.__module__, kind.__qualname__
    # A class that was sent to a worker may have lost the <locals> in its name.
    is_found = hasattr(sys.modules.get(module), name.partition(".")[0])
    return module != "builtins" and (module in _SCRIPTS or "<" in name or not is_found)


def _is_installed(module: dict[str, Any]) -> bool:
    path = Path(module.get("__file__") or "")
    return module.get("__name__") not in _SCRIPTS and (
        not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or any(map(path.is_relative_to, _LIBRARIES))
    )
