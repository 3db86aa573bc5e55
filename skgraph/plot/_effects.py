"""A picture of what moved one prediction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skgraph.plot import _canvas


def explanation(
    explanation: Any, *, k: int = 8, title: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the largest effects of a node's neighbours and features as bars.

    Parameters
    ----------
    explanation : Explanation
        What ``model.explain(node)`` returns.
    k : int, default=8
        How many neighbours to show, and how many features.
    title : str, optional
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from skgraph import GCNClassifier, plot
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> model = GCNClassifier(graph=data.graph).fit(range(200), data.target[:200])
    >>> len(plot.explanation(model.explain(500), k=5).patches)
    11
    """
    if not hasattr(explanation, "own"):
        raise TypeError(
            f"A {type(explanation).__name__} is no explanation. Pass what "
            "model.explain(node) returns."
        )
    groups = {
        "the node itself": {explanation.node: explanation.own},
        "neighbours": dict(explanation.neighbors.head(k)),
        "features": dict(explanation.features.head(k)),
    }
    groups = {name: effects for name, effects in groups.items() if effects}
    default = f"Node {explanation.node}: effects on target {explanation.target}"
    ax = _canvas.axes(ax, default if title is None else title)
    places: list[float] = []
    bars = []
    for effects in groups.values():
        own = (places[-1] + 1.6 if places else 0) + np.arange(len(effects))
        bars.append(ax.barh(own, list(effects.values())))
        places.extend(own)
    names = [str(name) for effects in groups.values() for name in effects]
    ax.set_yticks(places, names, parse_math=False, usetex=False)
    ax.yaxis.set_inverted(True)
    ax.axvline(0, color="0.3", lw=0.8)
    ax.set_xlabel("effect")
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.13)}
    _canvas.legend(ax, bars, list(groups), ncols=3, **below)
    return ax
