"""The base of every estimator, and moving fitted estimators to another graph."""

import copy
from collections.abc import Callable, Iterator
from functools import wraps
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skgraph._io.storage import restore, store
from skgraph.graph import Graph, NeighborsGraph, as_graph
from skgraph.graph._convert.parts import is_same_graph
from skgraph.graph._graph import EMPTIED

_Estimator = TypeVar("_Estimator")
_Fit = TypeVar("_Fit", bound=Callable[..., Any])
_FITTED_WITH = "_fitted_with"
"""Holds the graph of the fit, and exists only while ``graph`` is another one."""


class GraphEstimator(BaseEstimator):
    """An estimator with a ``graph`` parameter and, once fitted, a ``graph_``.

    Subclasses are keyword-only dataclasses marked ``@public``. What they learn is
    held in plain arrays and containers, or in the types that `store` takes apart.

    Once another graph is set on a fitted estimator, `check_fitted` refuses to
    answer from the old one, until it is fitted or moved again.
    """

    graph: Any
    graph_: Graph
    _parser: Any
    """Tells which samples the rows of ``X`` are."""
    _parameter_constraints: ClassVar[dict[str, Any]] = {"graph": "no_validation"}

    def _why_bound_to_graph(self) -> str | None:
        """Say why what was learned means nothing on another graph, if so."""
        return "what it learned belongs to the nodes of its graph"

    def _move_to(self, graph: Graph) -> None:
        """Switch to another graph. Raise `ValueError` if that one does not suit."""
        self._parser.move_to(self, graph)
        self.__dict__["graph"] = self.graph_ = self._parser.graph

    def set_params(self, **params: object) -> Self:
        """Set parameters. To predict on another graph, use `with_graph`."""
        super().set_params(**params)
        for name, value in params.items():  # a step may name the graph for its owner
            if name.endswith("__graph") and not isinstance(
                value, NeighborsGraph | None
            ):
                self._note_graph(value)
        return self

    def _note_graph(self, graph: Any) -> None:
        """Record whether the fit, if there is one, belongs to this graph."""
        state = self.__dict__
        if "graph_" not in state:
            return
        old = state.get("graph")
        old = old if isinstance(old, NeighborsGraph | None) else self.graph_
        old = state.pop(_FITTED_WITH, old)
        if isinstance(graph, NeighborsGraph | None):
            is_same = type(graph) is type(old)
        else:
            try:
                is_same = is_same_graph(as_graph(graph), self.graph_)
            except (TypeError, ValueError):  # for fit to report
                is_same = False
        if not is_same:
            state[_FITTED_WITH] = old

    if not TYPE_CHECKING:  # or any attribute would pass the type checker

        def __setattr__(self, name: str, value: Any) -> None:
            if name == "graph":
                self._note_graph(value)
            elif name == "graph_":
                self.__dict__.pop(_FITTED_WITH, None)
            super().__setattr__(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "graph_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        """List stored attributes only: scikit-learn would evaluate every property."""
        stored = SimpleNamespace(**vars(self))
        return BaseEstimator._get_fitted_attr_html(stored, doc_link)

    def __getstate__(self) -> dict[str, Any]:
        return store(self.__dict__)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self.__dict__.update(restore(type(self), stored))

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin


def check_fitted(estimator: Any) -> None:
    """Refuse an estimator that is not fitted, or was given another graph since."""
    check_is_fitted(estimator)
    if "graph_" in vars(estimator) and not estimator.graph_.n_nodes:
        raise ValueError(
            f"This {type(estimator).__name__} was parted from its graph. Give it one "
            "first: model = skgraph.with_graph(model, graph)."
        )
    if _FITTED_WITH in vars(estimator):
        raise ValueError(
            f"{type(estimator).__name__} was given another graph after fit, and would "
            "still answer from the old one. To use what it learned on the new graph, "
            "call model = skgraph.with_graph(model, graph). Or fit it again."
        )


def all_or_nothing(fit: _Fit) -> _Fit:
    """Validate parameters first, and leave the estimator as it was if ``fit`` fails."""

    @wraps(fit)
    def guarded(self: GraphEstimator, *args: Any, **kwargs: Any) -> Any:
        self._validate_params()
        before = dict(vars(self))
        self.__dict__.pop(_FITTED_WITH, None)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    return cast(_Fit, guarded)


def with_graph(estimator: _Estimator, graph: Any) -> _Estimator:
    """Return a copy of a fitted estimator that works on another graph.

    Nothing is refitted, and the original stays as it is.

    Parameters
    ----------
    estimator : estimator
        A fitted skgraph estimator, or any pipeline, search or ensemble around some.
    graph : Graph, sparse matrix, array, NetworkX graph, PyG Data or None
        The new graph. It has features with the same columns if the old one had any.
        None gives a small copy without graph or features, to store or to send. That
        refuses to predict until it is given a graph.

    Raises
    ------
    ValueError
        If a step learned something that belongs to the old graph's nodes.

    Examples
    --------
    >>> from skgraph import GCNClassifier, with_graph
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> old = data.graph.subgraph(range(1000))
    >>> model = GCNClassifier(graph=old, random_state=0)
    >>> model = model.fit(old.ids(), data.target[:1000])
    >>> with_graph(model, data.graph).predict([1002, 1003]).tolist()
    [0, 5]
    """
    if isinstance(graph, NeighborsGraph):
        raise ValueError(
            f"with_graph needs the new nodes and their edges, but got {graph!r}. Pass "
            "a Graph, such as Graph(NeighborsGraph().build(X).adjacency, features=X). "
            "A model that was fitted on a table takes new rows as X, as it is."
        )
    graph = None if graph is None else as_graph(graph)
    check_is_fitted(estimator)
    memo: dict[Any, Any] = {EMPTIED: True} if graph is None else {}
    moved = copy.deepcopy(estimator, memo)
    steps = list(graph_steps(moved))
    if not steps:
        raise ValueError(
            f"{type(estimator).__name__} holds no skgraph estimator, so it has no "
            "graph to replace. Pass the fitted pipeline or search that contains one."
        )
    fitted = [step for step in steps if step.__sklearn_is_fitted__()]
    reasons = {type(step).__name__: step._why_bound_to_graph() for step in fitted}
    refusals = [f"{name} ({reason})" for name, reason in reasons.items() if reason]
    if refusals:
        raise ValueError(
            f"These steps cannot move to another graph: {'; '.join(refusals)}. Fit "
            "them there instead: clone(step).set_params(graph=new_graph).fit(X, y)."
        )
    for step in steps:
        if graph is None:
            _forget_given_graph(step)
        elif step.__sklearn_is_fitted__():
            step._move_to(graph)
        else:
            step.graph = graph
    return moved


def _forget_given_graph(step: GraphEstimator) -> None:
    """Drop a matrix or another library's graph too, which ``deepcopy`` has kept."""
    state = step.__dict__
    state.pop(_FITTED_WITH, None)
    if "graph" in state and not isinstance(state["graph"], NeighborsGraph):
        state["graph"] = None
    for inner in graph_steps(list(state.values())):
        _forget_given_graph(inner)


def graph_steps(value: Any, seen: set[int] | None = None) -> Iterator[GraphEstimator]:
    """Find the outermost skgraph estimators within any estimator, fitted or not.

    Those nested in one of them, as in its preprocessor, are that one's to look after.
    """
    seen = set() if seen is None else seen
    if id(value) in seen:
        return
    seen.add(id(value))
    children: Any = ()
    if isinstance(value, GraphEstimator):
        yield value
    elif isinstance(value, list | tuple):
        children = value
    elif isinstance(value, dict):
        children = value.values()
    elif hasattr(value, "get_params") or hasattr(value, "predict_proba"):
        # A calibrator keeps its classifiers in helpers that have predict_proba only.
        children = getattr(value, "__dict__", {}).values()
    for child in children:
        yield from graph_steps(child, seen)
