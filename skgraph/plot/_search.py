"""A picture of the scores in a search over one or two parameters."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from sklearn.base import BaseEstimator

from skgraph.graph._convert.ids import examples
from skgraph.plot import _canvas
from skgraph.plot._canvas import AS_TEXT

_FAVOURITES = "order", "n_layers"
_MAX_TICKS = 12  # a parameter with more numbers than this gets a continuous axis
_BEST = "crimson"


def search(
    search: BaseEstimator | Mapping[str, object] | pd.DataFrame,
    params: str | Sequence[str] | None = None,
    *,
    metric: str | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean validation score over one or two parameters, and mark the best.

    Where other parameters vary too, each place shows its best candidate.

    Parameters
    ----------
    search : fitted GridSearchCV or other search, or its ``cv_results_``
    params : str or two of them, optional
        For the horizontal and the vertical axis. A pipeline's prefix may be left out.
        The default is ``order`` and ``n_layers``, or else those with the most values.
    metric : str, optional
        Which of several scorers; by default the one for ``refit``, or else the first.
    title : str, optional
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skgraph import ChebNetClassifier, plot
    >>> from skgraph.datasets import load_karate_club
    >>> club = load_karate_club()
    >>> model = ChebNetClassifier(graph=club.graph, max_epochs=10)
    >>> grid = GridSearchCV(model, {"order": [1, 2], "n_layers": [1, 2]}, cv=2)
    >>> plot.search(grid.fit(club.graph.ids(), club.target)).get_xlabel()
    'order'
    """
    results = _results(search)
    metric = _metric(results, metric, getattr(search, "refit", None))
    candidates = list(results["params"])
    names = _chosen(candidates, params)
    axes = [_Axis([c.get(name, "not set") for c in candidates]) for name in names]
    table = pd.DataFrame({i: axis.places for i, axis in enumerate(axes)})
    table["score"] = np.asarray(results[f"mean_test_{metric}"], np.float64)
    table["spread"] = np.asarray(results.get(f"std_test_{metric}", 0.0))
    # In successive halving, a later round has more data, and the last one decides.
    table["round"] = np.where(table["score"].isna(), -1, results.get("iter", 0))
    table = table.sort_values(["round", "score"], ascending=False, kind="stable")
    table = table.drop_duplicates(list(range(len(axes))))

    scoring = getattr(search, "scoring", None)
    label = scoring if isinstance(scoring, str) else metric
    ax = _canvas.axes(ax, title)
    if len(axes) == 1:
        _curve(ax, table, axes[0].is_ordered)
        ax.set_ylabel(f"mean validation {label}", **AS_TEXT)
    else:
        is_grid = all(axis.ticks is not None for axis in axes)
        colored = _grid(ax, table) if is_grid else _cloud(ax, table)
        bar = ax.figure.colorbar(colored, ax=ax, shrink=0.7)
        bar.set_label(f"mean validation {label}", **AS_TEXT)
    for side, axis, name in zip("xy", axes, _without_prefixes(names), strict=False):
        axis.show(ax, side, name)
    return ax


class _Axis:
    """Where each candidate's value of one parameter lies."""

    def __init__(self, values: list[Any]) -> None:
        by_text = {_text(value): value for value in values}
        numbers = sorted((v, t) for t, v in by_text.items() if isinstance(v, Real))
        texts = list(dict.fromkeys([text for _, text in numbers] + list(by_text)))
        self.is_ordered = len(numbers) == len(texts)
        self.ticks: Any = [by_text[text] for text in texts]
        self.places = pd.Index(texts).get_indexer([_text(value) for value in values])
        if self.is_ordered and len(texts) > _MAX_TICKS:
            self.ticks, self.places = None, np.array(values, np.float64)

    def show(self, ax: Axes, side: str, name: str) -> None:
        axis = getattr(ax, f"{side}axis")
        axis.set_label_text(name, **AS_TEXT)
        if self.ticks is not None:
            texts = [_canvas.short(value, 28) for value in self.ticks]
            is_crowded = side == "x" and len(texts) * max(map(len, texts)) > 50
            turn = {"rotation": 30, "ha": "right"} if is_crowded else {}
            axis.set_ticks(range(len(texts)), texts, **turn, **AS_TEXT)
            ax.set(**{f"{side}lim": (-0.5, len(texts) - 0.5)})
        elif 0 < 50 * self.places.min() < self.places.max():
            ax.set(**{f"{side}scale": "log"})


def _curve(ax: Axes, table: pd.DataFrame, is_ordered: bool) -> None:
    """Draw scores with their standard deviations over the folds."""
    best, table = table.iloc[0], table.sort_values(0)
    line = "-" if is_ordered else ""
    ax.errorbar(
        table[0], table["score"], table["spread"], marker="o", ls=line, capsize=3
    )
    ax.plot(best[0], best["score"], "o", ms=13, mfc="none", mec=_BEST, mew=2)
    for place in table.loc[table["score"].isna(), 0]:
        ax.axvline(place, color="0.85", lw=1, zorder=0)
        where: Any = {"transform": ax.get_xaxis_transform(), "ha": "center"}
        ax.text(place, 0.03, "failed", color="0.4", backgroundcolor="white", **where)


def _grid(ax: Axes, table: pd.DataFrame) -> Any:
    """Draw a cell for each pair of values; one that was not tried stays empty."""
    scores = np.full((table[1].max() + 1, table[0].max() + 1), np.nan)
    scores[table[1], table[0]] = table["score"]
    image: Any = ax.imshow(scores, origin="lower", aspect="auto", cmap="Blues")
    size = min(11, 70 / scores.shape[1])
    for x, y, score in zip(table[0], table[1], table["score"], strict=True):
        text = "failed" if np.isnan(score) else f"{score:#.3g}".rstrip(".")
        color = "white" if image.norm(score) > 0.55 else "black"
        ax.text(x, y, text, ha="center", va="center", color=color, size=size)
    corner = table[0].iloc[0] - 0.5, table[1].iloc[0] - 0.5
    best = Rectangle(corner, 1, 1, fill=False, ec=_BEST, lw=3, clip_on=False, zorder=3)
    ax.add_patch(best)
    return image


def _cloud(ax: Axes, table: pd.DataFrame) -> Any:
    """Draw a point for each candidate of a random search."""
    failed, best = table[table["score"].isna()], table.iloc[0]
    if len(failed):
        crosses = ax.scatter(failed[0], failed[1], marker="x", color="0.4")
        _canvas.legend(
            ax, [crosses], ["failed"], loc="lower right", bbox_to_anchor=(1, 1)
        )
    ax.plot(best[0], best[1], "o", ms=15, mfc="none", mec=_BEST, mew=2)
    look: Any = {"cmap": "Blues", "edgecolors": "0.4", "linewidths": 0.5, "s": 60}
    return ax.scatter(table[0], table[1], c=table["score"], **look)


def _results(search: Any) -> Any:
    results = getattr(search, "cv_results_", search)
    if not isinstance(results, Mapping | pd.DataFrame) or "params" not in results:
        raise ValueError(
            f"This {type(search).__name__} has no cv_results_ to draw. Pass a search "
            "after its fit, as in plot.search(GridSearchCV(model, grid).fit(X, y))."
        )
    return results


def _metric(results: Any, metric: str | None, refit: Any) -> str:
    prefix = "mean_test_"
    known = [key.removeprefix(prefix) for key in results if key.startswith(prefix)]
    if metric is None:
        return refit if refit in known else known[0]
    if metric not in known:
        raise ValueError(
            f"The search scored {examples(known, 8)}, not {metric!r}. Pass one of "
            f"those, as in metric={known[0]!r}."
        )
    return metric


def _chosen(candidates: list[dict[str, Any]], params: Any) -> list[str]:
    """Return the full names of the one or two parameters to draw."""
    names = list(dict.fromkeys(name for c in candidates for name in c))
    if params is None:
        counts = {
            n: len({_text(c.get(n, "not set")) for c in candidates}) for n in names
        }
        varied = sorted((n for n in names if counts[n] > 1), key=lambda n: -counts[n])
        first = [n for f in _FAVOURITES for n in varied if n.split("__")[-1] == f]
        params = list(dict.fromkeys(first + varied))[:2] or names[:1]
    params = [params] if isinstance(params, str) else list(params)
    found = [
        [p] if p in names else [n for n in names if n.endswith(f"__{p}")]
        for p in params
    ]
    if len(found) not in (1, 2) or any(len(matches) != 1 for matches in found):
        raise ValueError(
            f"params must name one or two of the search's {examples(names, 8)}, each "
            f"without doubt; got {params}. Pass, say, params={names[:2]}."
        )
    return [matches[0] for matches in found]


def _without_prefixes(names: list[str]) -> list[str]:
    ends = [name.split("__")[-1] for name in names]
    return ends if len(set(ends)) == len(ends) else names


def _text(value: Any) -> str:
    """Tell values apart that may be unhashable, such as lists."""
    return repr(value.item() if isinstance(value, np.generic) else value)
