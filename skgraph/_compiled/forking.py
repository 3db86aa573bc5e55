"""Calling scikit-learn's OpenMP loops in a process that was forked."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext

from threadpoolctl import threadpool_limits

_was_forked = threading.Event()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_was_forked.set)


def fork_safe_openmp() -> AbstractContextManager[object]:
    """Use one thread in a child, where GNU OpenMP waits for its parent's for ever."""
    return threadpool_limits(1, "openmp") if _was_forked.is_set() else nullcontext()
