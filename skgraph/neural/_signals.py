"""The classifier of signals on one fixed graph."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skgraph._base.estimator import all_or_nothing
from skgraph._base.signal_labels import SignalClassifier
from skgraph._compat.sklearn import StrOptions, check_sample_weight
from skgraph._encoding.signal_weights import MOST_SIGNALS, weighting_for
from skgraph._io.storage import public
from skgraph._progress import ProgressBar
from skgraph._training.loaders.batches import Sampling
from skgraph._training.schedule import OneCycle
from skgraph._validation.channels import ChannelReader
from skgraph._validation.constraints import COUNT
from skgraph._validation.targets import Targets
from skgraph.graph import NeighborsGraph, as_graph
from skgraph.graph._weighting import reweighted
from skgraph.neural._classification import CLASS_WEIGHT
from skgraph.neural._signal_layout import SignalStack
from skgraph.neural._stopping import STOPPING_CONSTRAINTS, StopsEarly
from skgraph.nn.models.signal import labelled_signals

_AUTO_STEPS = 1000


@public
@dataclass(kw_only=True, repr=False, eq=False)
class ChebNetSignalClassifier(StopsEarly, SignalStack, SignalClassifier, ChannelReader):
    """Classify signals on one graph by convolutions, pooling and dense layers.

    This is the network of Defferrard, Bresson and Vandergheynst (2016). A row of ``X``
    is a signal, with a value or several channels for each node.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph. Arcs count in both directions. `NeighborsGraph` links similar
        columns of ``X``.
    conv : {"chebyshev", "spectral"}, default="chebyshev"
        A filter is a polynomial of the normalised Laplacian, or has a free weight for
        each eigenvector. The latter takes graphs of up to 5,000 nodes.
    order : int or list of int, default=8
        The degree of the polynomials, which is the hops that they reach, for all
        convolutions or for each. The paper has 24. Free filters ignore it.
    n_filters : int or list of int, default=(32, 64)
        The channels that each convolution puts out. One number is one convolution.
    pool_size : int, list of int or "auto", default="auto"
        The most nodes that max pooling merges after every convolution, or after each:
        a power of 2, and 1 for no pooling. ``"auto"`` is 4, or 1 where the graph has
        under 16 nodes by then. See `skgraph.graph.coarsen`.
    hidden_units : int or list of int, default=512
        The width of each dense layer before the class scores; ``()`` for none.
    scale_signals : bool, default=True
        Whether to give each channel mean 0 and variance 1, over all nodes together.
        Gross outliers in the training signals are clipped first.
    scale_weights : bool, default=True
        Whether edge weights are evened out, as far as the signals do not show that
        heavier edges join more similar nodes. False takes them as they are.
    dropout : float, default=0.5
        The share of the dense layers' units dropped in training.
    input_dropout : float, default=0.0
        The same for the values of the signals.
    lr : float, default=0.003
        The highest learning rate of Adam.
    schedule : {"auto", "one_cycle", "constant"}, default="auto"
        In one cycle, the rate rises for a tenth of ``max_epochs`` and then falls to 0
        along a cosine. ``"auto"`` is one cycle, unless ``callbacks`` has skorch's
        ``LRScheduler``. Choose ``"constant"`` if another callback sets the rate.
    weight_decay : float, list of one float per layer, or "auto", default="auto"
        The L2 penalty on weights. For n signals, ``"auto"`` is ``1 / n``, up to 0.001.
    max_epochs : int or "auto", default="auto"
        The most passes over the signals in one ``fit``. ``"auto"`` makes about 1,000
        steps, in 10 to 100 epochs.
    batch_size : int, default=100
        The most signals in a step.
    early_stopping : bool or "auto", default="auto"
        Whether to stop when the validation loss no longer falls, and go back to its
        best epoch. ``"auto"`` does so if ``fit`` gets ``X_val``.
    validation_fraction : float, default=0.1
        The share of each class held out under ``early_stopping=True`` if ``fit`` gets
        no ``X_val``.
    patience : int, default=20
        The epochs without a new best loss after which early stopping ends the fit.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class in the loss.
    warm_start : bool, default=False
        Whether ``fit`` goes on from the fitted weights, graph, clusters and scaling.
    checkpoint : str or path, optional
        A folder in which ``fit`` keeps its progress. The same fit, started again, goes
        on from its last epoch; other data or parameters get a file of their own.
    callbacks : list of skorch callbacks, optional
        Added to ``net_``. Those that score see classes as indices into ``classes_``.
    device : str or torch.device, default="auto"
        Where to compute. ``"auto"`` is a CUDA GPU if there is one, else the CPU.
    n_jobs : int, optional
        The number of CPU threads; -1 is all cores. The default is torch's number.
    random_state : int or RandomState, optional
        Fixes the clusters, first weights, dropout, batches and the validation split.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of ``predict_proba``.
    graph_ : Graph
        The graph in use.
    clusters_ : list of ndarray
        For each convolution, the cluster into which each of its nodes is pooled.
    net_ : skorch.NeuralNetClassifier
        The trained net; ``net_.module_`` is the torch module.
    history_ : skorch.history.History
        A dict for each epoch, with ``train_loss`` and, if there is a validation set,
        ``valid_loss`` and ``valid_acc``.
    n_iter_ : int
        The number of epochs run.
    best_epoch_ : int or None
        The epoch, from 1, that early stopping went back to.
    n_features_in_ : int
        The number of nodes.
    n_channels_ : int
        The number of values at each node.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skgraph import ChebNetSignalClassifier
    >>> from skgraph.datasets import make_grid
    >>> X, y = load_digits(return_X_y=True)
    >>> grid = make_grid(8, n_neighbors=8).graph
    >>> model = ChebNetSignalClassifier(graph=grid, max_epochs=5, random_state=0)
    >>> model.fit(X[3:], y[3:]).predict(X[:2]).tolist()
    [0, 1]
    """

    graph: Any = None
    scale_signals: bool = True
    scale_weights: bool = True
    lr: float = 0.003
    schedule: str = "auto"
    batch_size: int = 100
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    patience: int = 20
    class_weight: dict[Any, float] | str | None = None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ChannelReader._parameter_constraints,
        **SignalStack._parameter_constraints,
        "scale_signals": ["boolean"],
        "scale_weights": ["boolean"],
        "schedule": [StrOptions({"auto", "one_cycle", "constant"})],
        "batch_size": [COUNT],
        **STOPPING_CONSTRAINTS,
        "class_weight": CLASS_WEIGHT,
    }

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on signals and their classes.

        Parameters
        ----------
        X : array-like of shape (n_signals, n_nodes) or (n_signals, n_nodes, n_channels)
            The columns of a DataFrame are matched to nodes by name. An array needs a
            graph whose nodes are 0..n-1, such as ``graph.adjacency``.
        y : array-like of shape (n_signals,)
            The class of each signal. One with NaN or None is left out; -1 is a class.
        sample_weight : array-like of shape (n_signals,), optional
            How much each signal counts in the loss.
        X_val, y_val : optional
            A validation set, in the form of ``X`` and ``y``. It is not trained on.
        """
        with self._fitting(X, y, sample_weight, X_val, y_val):
            is_fresh = not self._is_resuming()
            if is_fresh:
                self._draw_seed()
            else:
                self._check_same_graph()
            signals = self._read_channels(X, reset=is_fresh)
            training = self._read_targets(
                y, signals, sample_weight, "y", reset=is_fresh
            )
            factors = training.class_factors(self.class_weight, self.classes_)
            training = training.weighted(factors[training.values])
            held_out, validation = None, None
            if X_val is not None:
                held_out = self._read_channels(X_val, reset=False, name="X_val")
                validation = self._read_targets(
                    y_val, held_out, None, "y_val", reset=False
                )
                validation = validation.weighted(factors[validation.values])
            else:
                training, validation = self._hold_out(training)
            if is_fresh:
                self._learn_scale(
                    signals, training.places if self.scale_signals else None
                )
                if self._links_columns and self.scale_signals and self.n_channels_ > 1:
                    # Link anew, or the channel in the smallest unit would decide alone.
                    self._read_channels(self._scaled(signals), reset=True)
            self._train(signals, training, held_out, validation)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in float32, for each signal."""
        check_is_fitted(self)
        batch = self._batch(self._scaled(self._read_channels(X, reset=False)))
        chunks = list(self.net_.module_.chunks(batch))
        with self._predicting():
            scores = [
                self.net_.evaluation_step((chunk, None)).numpy(force=True)
                for chunk in ProgressBar(
                    chunks, unit="batch", delay=1, disable=not self.verbose
                )
            ]
        return softmax(np.concatenate(scores), axis=1)

    def _check_same_graph(self) -> None:
        is_same = self._links_columns
        if not isinstance(self.graph, NeighborsGraph):
            new, old = as_graph(self.graph), self.graph_
            is_same = new._fingerprint == old._fingerprint and new.nodes.equals(
                old.nodes
            )
        if not is_same:
            raise ValueError(
                "warm_start continues a network for another graph. Pass "
                "warm_start=False to start anew."
            )

    def _read_targets(
        self, y: Any, signals: np.ndarray, weights: Any, name: str, *, reset: bool
    ) -> Targets:
        rows = self._rows(len(signals))
        codes = self._read_labels(y, rows, reset=reset, name=name)
        weights = check_sample_weight(weights, codes, ensure_non_negative=True)
        return Targets.known(rows, codes, weights).weighted()

    def _cycles(self) -> bool:
        """Tell whether the rate makes one cycle, which overrides any other schedule."""
        has_own = self._has_own_schedule()
        if has_own and self.schedule == "one_cycle":
            raise ValueError(
                "schedule='one_cycle' would override the LRScheduler in callbacks. "
                "Drop that callback, or pass schedule='auto'."
            )
        return not has_own and self.schedule != "constant"

    def _train(
        self,
        signals: np.ndarray,
        training: Targets,
        held_out: np.ndarray | None,
        validation: Targets | None,
    ) -> None:
        """Train a net. ``validation`` has rows of ``held_out``, else of ``signals``."""
        n_signals = len(training.values)
        sampling = Sampling(min(int(self.batch_size), n_signals), (), self._seed)
        cycles = self._cycles()
        shape = self.n_channels_, len(self.classes_), sampling.batch_size
        scaled, graph = self._scaled(signals), self.graph_
        if self.scale_weights and not self._is_resuming():
            rows = training.places[:MOST_SIGNALS]
            sample = scaled[rows].transpose(0, 2, 1).reshape(-1, graph.n_nodes)
            graph = reweighted(graph, weighting_for(graph, sample))
        with self._training():
            self._build_net(
                self._lay_out(graph, *shape),
                min(1 / n_signals, 1e-3),
                [("schedule", OneCycle())] * cycles + self._stoppers(validation),
            )
            batch, checks = self._batch(scaled), None
            data = labelled_signals(batch, *training.arrays, sampling)
            if held_out is not None:
                batch = self._batch(self._scaled(held_out))
            if validation is not None:
                checks = labelled_signals(batch, *validation.arrays, sampling)
            self._run(data, checks, int(np.clip(_AUTO_STEPS // data.n_steps, 10, 100)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
