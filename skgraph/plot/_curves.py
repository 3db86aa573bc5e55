"""Pictures made of curves: gains over a spectrum, and losses over epochs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skgraph._typing import ArrayLike, KernelLike
from skgraph.kernels import Bank
from skgraph.plot import _canvas
from skgraph.spectral._filters.design import gains_of

_N_POINTS = 1000


def response(
    source: BaseEstimator | KernelLike,
    *,
    eigenvalues: ArrayLike | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw gains over the spectrum, and for several bands the sum of their squares.

    Parameters
    ----------
    source : fitted GraphFilter or GraphWaveletTransform, Bank, kernel or list of them
        A model shows what it applies, which may be polynomials. The others are drawn
        on [0, 2], or up to the largest of ``eigenvalues``.
    eigenvalues : array-like, optional
        Marked on the axis, such as the ``frequencies_`` of a Fourier transform.
    title : str, optional
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from skgraph import kernels, plot
    >>> len(plot.response(kernels.Meyer()).lines)
    6
    """
    if hasattr(source, "response"):
        check_is_fitted(source)
    marks = np.ravel([] if eigenvalues is None else eigenvalues)
    top = getattr(source, "max_eigenvalue_", marks.max(initial=0) or 2.0)
    points = top * np.linspace(0, 1, _N_POINTS) ** 2  # the narrow bands lie near 0
    if hasattr(source, "response"):
        gains = source.response(points)
    elif isinstance(source, Bank):
        gains = source(points, max_eigenvalue=top)
    else:
        kernels = source if isinstance(source, list | tuple) else [source]
        gains = np.array([gains_of(kernel, points) for kernel in kernels])

    ax = _canvas.axes(ax, title)
    lines = ax.plot(points, gains.T)
    if len(lines) > 1:
        total = ax.plot(points, (gains**2).sum(axis=0), "--", color="0.3", lw=1)
        names = [f"band {band}" for band in range(len(lines))] * (len(lines) <= 10)
        handles = [*lines[: len(names)], *total]
        _canvas.legend(ax, handles, [*names, "sum of squares"], **_canvas.BESIDE)
    if len(marks):
        ax.vlines(marks, 0, 0.03, "0.3", lw=0.5, transform=ax.get_xaxis_transform())
    ax.set(xlabel="eigenvalue", ylabel="gain", xlim=(0, top))
    return ax


def training_curves(
    model: BaseEstimator, *, title: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the losses by epoch, and any validation accuracy on a second axis.

    Parameters
    ----------
    model : estimator
        A fitted model with a ``history_``, or a pipeline or search that ends in one.
    title : str, optional
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from skgraph import GCNClassifier, plot
    >>> from skgraph.datasets import load_karate_club
    >>> club = load_karate_club()
    >>> model = GCNClassifier(graph=club.graph, max_epochs=20)
    >>> ax = plot.training_curves(model.fit(club.graph.ids(), club.target))
    """
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    history = getattr(model, "history_", None)
    if not history:
        raise ValueError(
            f"{type(model).__name__} has no history_ to draw. Pass a model that trains "
            "by epochs, such as GCNClassifier, after its fit."
        )
    ax = _canvas.axes(ax, title)
    lines, names = [], []
    curves = {
        "train_loss": "training loss",
        "valid_loss": "validation loss",
        "valid_acc": "validation accuracy",
    }
    for i, (key, name) in enumerate(curves.items()):
        if not (rows := [(row["epoch"], row[key]) for row in history if key in row]):
            continue
        side: Any = ax
        if key == "valid_acc":
            side = ax.twinx()
            side.set(ylabel="accuracy", ylim=(0, 1.02))
        marker = "o" if len(rows) == 1 else ""
        lines += side.plot(*np.transpose(rows), color=f"C{i}", marker=marker)
        names.append(name)
    ax.set(xlabel="epoch", ylabel="loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.13)}
    _canvas.legend(ax, lines, names, ncols=2, **below)
    return ax
