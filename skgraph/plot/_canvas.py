"""What all pictures share: axes, colours, and text that stays text."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
LEGEND_ENTRIES = 20
MARKERS = "os^DvP<X>p"
"""One for each node type."""

Key = list[tuple[Line2D, Any]]
"""The entries of a legend."""


def axes(ax: Axes | None, title: Any, size: tuple[float, float] | None = None) -> Axes:
    """Return the axes to draw on, with their title."""
    if ax is None:
        _, ax = plt.subplots(layout="constrained", figsize=size)
    if title is not None:
        ax.set_title(str(title), **AS_TEXT)
    return ax


def legend(ax: Axes, handles: list[Any], names: list[Any], **options: Any) -> None:
    """Add a legend that shows names as they are, with any ``$`` or leading ``_``."""
    box = ax.legend(handles, ["name"] * len(names), frameon=False, **options)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=str(name), **AS_TEXT)


def show_key(ax: Axes, key: Key, *, below: bool) -> None:
    """Add a legend beside or below a picture without axes, if it has any entries."""
    if key:
        handles, names = map(list, zip(*key, strict=True))
        under = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4}
        legend(ax, handles, names, **(under if below else BESIDE))


def dot(color: Any, marker: str = "o") -> Line2D:
    """Return what stands for some points in a legend."""
    return Line2D([], [], marker=marker, ls="", color=color)


def palette(n_classes: int, cmap: Any = None) -> np.ndarray:
    colors = plt.get_cmap(cmap or ("tab10" if n_classes <= 10 else "turbo"))
    if n_classes <= colors.N <= LEGEND_ENTRIES:  # a list of colours, not a scale
        return colors(np.arange(n_classes))
    return colors(np.linspace(0.03, 0.97, n_classes))


def short(value: Any, width: int = 32) -> str:
    """Return an id, a name or a value as one short line."""
    if isinstance(value, float | np.floating):
        is_long = 1000 <= abs(float(value)) < 1e15
        return f"{value:,.0f}" if is_long else f"{value:.3g}"
    if isinstance(value, pd.Timestamp):
        value = value.floor("min").isoformat(" ", "minutes").removesuffix(" 00:00")
    text = " ".join(str(value).split())
    return text if len(text) <= width else text[: width - 1] + "…"
