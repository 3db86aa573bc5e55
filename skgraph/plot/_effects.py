"""Pictures of what moved one prediction, and of what moves most of them."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import expit

from skgraph._typing import ArrayLike
from skgraph.plot import _canvas
from skgraph.plot._canvas import AS_TEXT, short
from skgraph.plot._neighborhood import draw_neighborhood

if TYPE_CHECKING:
    from skgraph.neural._explanation import Explanation, Explanations


def explanation(
    explanation: "Explanation",
    *,
    k: int = 8,
    labels: ArrayLike | Mapping[Hashable, Hashable] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a node's neighbourhood, and beside it the largest effects as bars.

    Red speaks for the target, and blue against it.

    Parameters
    ----------
    explanation : Explanation
        What ``model.explain(node)`` returns.
    k : int, default=8
        How many neighbours to show, and how many features.
    labels : Series or dict by node id, or array-like of shape (n_nodes,), optional
        Known labels, to write on the nodes.
    title : str, optional
    ax : matplotlib.axes.Axes, optional
        Gets the bars, and gives its left half to the neighbourhood.

    Examples
    --------
    >>> from skgraph import GCNClassifier, plot
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> model = GCNClassifier(graph=data.graph).fit(range(200), data.target[:200])
    >>> known = dict(enumerate(data.target[:200]))
    >>> ax = plot.explanation(model.explain(500), k=5, labels=known)
    """
    if not hasattr(explanation, "own"):
        raise TypeError(
            f"A {type(explanation).__name__} is not one explanation. Pass what "
            "model.explain(node) returns for one id, or explanations[0] of many."
        )
    has_types = len(explanation._place.graph.node_types) > 1
    neighbors = explanation.neighbors.head(k)
    names = [f"{i[0]} {i[1]}" if has_types else i for i in neighbors.index]
    nodes = [(f"{explanation.node} itself", explanation.own)]
    nodes += zip(names, neighbors, strict=True)
    nodes += [("no single node", explanation.rest)] * bool(explanation.rest)
    features = explanation.to_frame().head(k)

    height = max(5, 1.6 + 0.24 * (len(nodes) + len(features)))
    ax = _canvas.axes(
        ax, _headline(explanation) if title is None else title, (11.5, height)
    )
    if (cell := ax.get_subplotspec()) is not None:
        halves = cell.subgridspec(1, 2, width_ratios=[3, 2])
        ax.set_subplotspec(halves[1])
        draw_neighborhood(ax.figure.add_subplot(halves[0]), explanation, k, labels)

    places = np.r_[: len(nodes), len(nodes) + 1.2 + np.arange(len(features))]
    rows, effects = zip(*nodes, *features["effect"].items(), strict=True)
    colors = plt.get_cmap("coolwarm")(np.where(np.greater(effects, 0), 0.92, 0.08))
    ax.axvline(0, color="0.3", lw=0.8)
    _bars(ax, places, rows, effects, colors, explanation)
    across: Any = {"transform": ax.get_yaxis_transform(), "va": "center", "size": 9}
    for place, text in (-1, "by node"), (len(nodes) + 0.2, "by column"):
        ax.text(-0.02, place, text, ha="right", weight="bold", **across)
    for place, row in zip(places[len(nodes) :], features.itertuples(), strict=True):
        ax.text(1.02, place, _values(row), color="0.35", **across, **AS_TEXT)
    ax.set_ylim(places[-1] + 0.8, -1.6)
    return ax


def importance(
    explanations: "Explanations",
    *,
    k: int = 15,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean absolute effect of the most important columns.

    Parameters
    ----------
    explanations : Explanations
        What ``model.explain()`` returns, or ``model.explain(ids)``.
    k : int, default=15
        How many columns to show.
    title : str, optional
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from skgraph import GCNClassifier, plot
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> model = GCNClassifier(graph=data.graph).fit(range(200), data.target[:200])
    >>> len(plot.importance(model.explain(range(500, 520)), k=5).patches)
    5
    """
    if not hasattr(explanations, "importance"):
        raise TypeError(
            f"A {type(explanations).__name__} has no importance. Pass what "
            "model.explain() returns, or model.explain(ids) for a list of ids."
        )
    sizes = explanations.importance.head(k)
    default = f"What moves the predictions for {len(explanations):,} rows"
    size = 6.4, 1.4 + 0.28 * len(sizes)
    ax = _canvas.axes(ax, default if title is None else title, size)
    places = np.arange(len(sizes))
    bars = _bars(
        ax, places, sizes.index, sizes, "C0", explanations[0], "mean absolute "
    )
    ax.bar_label(bars, [short(value) for value in sizes], padding=3, size=9)
    ax.margins(x=0.12, y=0.02)
    ax.yaxis.set_inverted(True)
    return ax


def _bars(
    ax: Axes, places: Any, names: Any, sizes: Any, color: Any, one: Any, kind: str = ""
) -> Any:
    ax.set_yticks(places, [short(str(name)) for name in names], **AS_TEXT)
    unit = "the unit of y" if one.probability is None else "logits"
    ax.set_xlabel(f"{kind}effect, in {unit}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax.barh(places, sizes, color=color)


def _headline(one: Any) -> str:
    when = "" if one.time is None else f" at {short(one.time)}"
    if one.probability is None:
        verdict = (
            f"{short(one.prediction)}, from a base value of {short(one.base_value)}"
        )
    else:
        verdict = (
            f"{one.probability:.1%}, from a base value of {expit(one.base_value):.1%}"
        )
    return f"Node {short(one.node)}{when}, target {short(one.target)}\n{verdict}"


def _values(row: Any) -> str:
    """Return a column's value at the node, and around it."""
    parts = ("", row.value), ("neighbours: ", row.neighbor_value)
    return "; ".join(text + short(v, 16) for text, v in parts if not pd.isna(v))
