"""What all pictures share: axes, text, and points coloured by value or by class."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.lines import Line2D

# Hollow, since every shade of grey is some colour map's value.
_MISSING = {"facecolors": "white", "edgecolors": "0.6", "linewidths": 0.6}
_LEGEND_ENTRIES = 20


def axes(ax: Axes | None, title: Any) -> Axes:
    """Return the axes to draw on, with their title."""
    if ax is None:
        _, ax = plt.subplots(layout="constrained")
    if title is not None:
        ax.set_title(str(title), parse_math=False, usetex=False)
    return ax


def legend(ax: Axes, handles: list[Any], names: list[Any], **options: Any) -> None:
    """Add a legend that shows names as they are, with any ``$`` or leading ``_``."""
    box = ax.legend(handles, ["name"] * len(names), frameon=False, **options)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False, usetex=False)


def scatter_values(
    ax: Axes, points: np.ndarray, values: Any, colorbar: bool, style: dict[str, Any]
) -> None:
    """Colour points by number: around zero if both signs matter, and NaN hollow."""
    try:
        values = pd.Series(values).to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The values must be numbers ({error}). Draw classes with plot.labels."
        ) from error
    known = np.isfinite(values)
    low, high = values[known].min(initial=0), values[known].max(initial=0)
    if min(-low, high) > 0.02 * max(-low, high):
        style = {"cmap": "coolwarm"} | style
        if not {"vmin", "vmax", "norm"} & set(style):
            style["norm"] = CenteredNorm()
    if not known.all():
        _scatter(ax, points[~known], len(points), **_hollow(style))
    # The few nodes that stand out, as in a wavelet, must not be covered by the rest.
    points, values, n_points = points[known], values[known], len(points)
    order = np.argsort(np.abs(values - (np.median(values) if len(values) else 0)))
    dots = _scatter(ax, points[order], n_points, c=values[order], **style)
    if colorbar:
        ax.figure.colorbar(dots, ax=ax, shrink=0.7)


def scatter_classes(
    ax: Axes, points: np.ndarray, classes: Any, style: dict[str, Any]
) -> None:
    """Colour points by class, and leave those without one hollow."""
    codes, names = pd.factorize(pd.Series(classes), sort=True)
    style = dict(style)
    palette = _palette(len(names), style.pop("cmap", None))
    if (codes < 0).any():
        _scatter(ax, points[codes < 0], len(points), **_hollow(style))
    colors = palette[codes[codes >= 0]]
    _scatter(ax, points[codes >= 0], len(points), c=colors, **style)
    if 0 < len(names) <= _LEGEND_ENTRIES:
        handles = [Line2D([], [], marker="o", ls="", color=color) for color in palette]
        # A missing label turns the integers beside it into floats.
        shown = [int(n) if isinstance(n, float) and n % 1 == 0 else n for n in names]
        legend(ax, handles, shown, loc="center left", bbox_to_anchor=(1, 0.5))


def scatter_plain(ax: Axes, points: np.ndarray, style: dict[str, Any]) -> None:
    """Draw points in one colour."""
    _scatter(ax, points, len(points), **style)


def _hollow(style: dict[str, Any]) -> dict[str, Any]:
    """Give points without a value the size of the others, if those have one size."""
    return _MISSING | ({"s": style["s"]} if np.isscalar(style.get("s")) else {})


def _palette(n_classes: int, cmap: Any) -> np.ndarray:
    colors = plt.get_cmap(cmap or ("tab10" if n_classes <= 10 else "turbo"))
    if n_classes <= colors.N <= _LEGEND_ENTRIES:  # a list of colours, not a scale
        return colors(np.arange(n_classes))
    return colors(np.linspace(0.03, 0.97, n_classes))


def _scatter(ax: Axes, points: np.ndarray, n_in_all: int, **style: Any) -> Any:
    area = ax.bbox.width * ax.bbox.height * (72 / ax.figure.dpi) ** 2
    size = np.clip(0.6 * area / n_in_all, 0.5, 90)
    style = {"s": size, "linewidths": 0, "rasterized": n_in_all > 20_000} | style
    return ax.scatter(
        points[:, 0], points[:, 1], zorder=style.pop("zorder", 2), **style
    )
