"""The progress bar of all long work."""

import os
import sys
import warnings
from importlib import import_module
from typing import Any

from tqdm import TqdmWarning, tqdm


class ProgressBar(tqdm):
    """A line that redraws itself: on stderr, or in a notebook on stdout.

    Notebooks paint stderr red. Text needs no widgets, so it shows in every front end
    and stays in the saved file.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        if _writes_to_a_notebook():
            # A notebook cannot move the cursor up to stack bars, and each redrawing
            # is a message to the browser.
            options = {"file": sys.stdout, "position": 0, "mininterval": 0.5} | options
        super().__init__(*args, **options)


def _writes_to_a_notebook() -> bool:
    """Tell whether this is a Jupyter kernel, or a worker that one has started."""
    is_kernel = type(sys.stderr).__module__.startswith("ipykernel")
    return is_kernel or "JPY_PARENT_PID" in os.environ


if _writes_to_a_notebook():
    # skorch loads PyG if it is installed, and PyG this module, whose first import
    # complains about missing widgets that none of our bars needs.
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        import_module("tqdm.auto")
