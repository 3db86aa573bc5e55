"""The graph neural network classifier."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils.class_weight import compute_class_weight

from skgraph._base.estimator import all_or_nothing
from skgraph._base.labels import NodeClassifier, check_label_weights, read_weights
from skgraph._base.sklearn_private import StrOptions
from skgraph._storage import public
from skgraph.neural._supervised import SupervisedNetwork, Targets
from skgraph.nn._net import ClassifierNet


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GNNClassifier(NodeClassifier, SupervisedNetwork):
    """Classify the nodes of a graph with a graph neural network.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph. If it has no features and ``X`` holds ids, the network learns a
        vector for each node; SAGE layers use features of the graph's structure.
    conv : str, class or callable, default="gcn"
        The graph layer: ``"gcn"``, ``"chebyshev"``, ``"sage"``, ``"gat"``, ``"sgc"``,
        ``"appnp"``, ``"gcnii"``, ``"gin"``, ``"graphconv"``, ``"arma"``, ``"agnn"``, or
        ``"linear"`` for no graph. Or what makes a layer, yours or PyG's, from the
        widths of its input and its output.
    order : int, default=2
        The hops that one Chebyshev, SGC, APPNP or ARMA layer reaches; APPNP's paper
        has 10. Other layers ignore it.
    aggregator : {"mean", "max", "lstm", "gcn"}, default="mean"
        How a SAGE layer sums up the neighbours; see `skgraph.nn.SAGEConv`. Other layers
        ignore it.
    n_heads : int, default=8
        The heads that share the units of a hidden GAT layer; if they cannot do so
        equally, the next lower number that can. Other layers ignore it.
    attention_dropout : float, default=0.0
        The share of GAT's attention weights dropped in training.
    alpha : float, default=0.1
        The share of its starting point that each hop of APPNP or GCNII puts back.
        Other layers ignore it.
    n_layers : int, default=2
        The number of graph layers. The last one gives the class scores. GCNII and AGNN
        get a linear layer at either end besides. APPNP propagates only in its last.
    hidden_units : int, default=64
        The width between layers.
    norm : {"batch", "layer"} or None, default=None
        The normalisation before each ReLU.
    self_term : bool, default=False
        Whether each layer adds a learned linear map of the node itself. It helps
        deep networks, and graphs whose neighbours tend to differ.
    self_loops : bool, default=True
        Whether GCN, GAT, SGC, APPNP, GCNII and AGNN layers give a loop of weight 1 to
        nodes without one. Other layers ignore it.
    direction : {"both", "in", "out"}, default="both"
        Whom a node hears: any neighbour, those that point to it, or those it points
        to.
    preprocessor : transformer, optional
        Fitted on the features of all nodes, without labels, before the network.
    scale_features : bool, default=True
        Whether to bring all columns to one scale, damp their outliers, and give rows a
        mean squared norm of 1. The other defaults assume it.
    dropout : float, default=0.5
        The share of hidden units dropped in training.
    input_dropout : float, default=0.0
        The same for the features. At 0, the first layer's propagation is done once.
    lr : float, default=0.01
        The learning rate of Adam.
    weight_decay : float, list of one float per layer, or "auto", default="auto"
        The L2 penalty on weight matrices. For n labelled nodes, ``"auto"`` is the
        least of ``0.5 / n``, ``5e-5 * n`` and ``0.03 / n_classes``; a tenth of that
        for a single layer, or for a graph without features.
    max_epochs : int or "auto", default="auto"
        The most passes over the labels in one ``fit``. ``"auto"`` is 200, or fewer if
        mini-batches make that over 2,000 steps, but at least 3.
    batch_size : int, None or "auto", default="auto"
        The most labelled nodes in a step, which then sees a sample of their
        neighbours. None takes all labels and all neighbours. ``"auto"`` does so too,
        unless that needs over a quarter of the memory; then it is 512.
    fanout : int or list of int, default=(25, 10)
        How many neighbours a mini-batch draws for a node at each hop, from the labelled
        nodes outwards. The last number serves all further hops, and -1 takes all.
    early_stopping : bool or "auto", default="auto"
        Whether to stop when the validation loss no longer falls, and go back to its
        best epoch. ``"auto"`` does so if ``fit`` gets ``X_val``.
    validation_fraction : float, default=0.1
        The share of each class held out under ``early_stopping=True`` if ``fit`` gets
        no ``X_val``.
    patience : int, default=50
        The epochs without a new best loss after which early stopping ends the fit.
    warm_start : bool, default=False
        Whether ``fit`` goes on from the fitted weights, preprocessor and scaling.
    callbacks : list of skorch callbacks, optional
        Added to ``net_``. Those that score see classes as indices into ``classes_``.
    device : str or torch.device, default="auto"
        Where to compute. ``"auto"`` is a CUDA GPU if there is one, else the CPU.
    n_jobs : int, optional
        The number of CPU threads; -1 is all cores. The default is torch's number.
    random_state : int or RandomState, optional
        Fixes the first weights, dropout, mini-batches and the validation split.
    verbose : int, default=0
        Whether to show a progress bar.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class in the loss.
    unlabeled : "auto", None or a label, default="auto"
        The value in ``y`` that means no label, as NaN and None always do. Under
        ``"auto"``, -1 beside two or more other classes means no label if ``X`` is a
        matrix with a row per node, and is refused otherwise.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of ``predict_proba``.
    graph_ : Graph
        The graph in use.
    form_ : {"ids", "frame", "matrix", "table"}
        The form of ``X`` at ``fit``, which later calls must keep.
    net_ : skorch.NeuralNetClassifier
        The trained net; ``net_.module_`` is the torch module.
    history_ : skorch.history.History
        A dict for each epoch, with ``train_loss`` and, if there is a validation set,
        ``valid_loss`` and ``valid_acc``.
    batch_size_ : int or None
        The batch size in use; None for one exact batch.
    n_iter_ : int
        The number of epochs run.
    best_epoch_ : int or None
        The epoch, from 1, that early stopping went back to.
    preprocessor_ : transformer or None
        The fitted copy of ``preprocessor``.
    n_features_in_ : int
        The number of columns of ``X``; 1 for node ids.

    Examples
    --------
    >>> from skgraph import GNNClassifier
    >>> from skgraph.datasets import load_karate_club
    >>> graph = load_karate_club().graph
    >>> model = GNNClassifier(graph=graph, conv="gcn", random_state=0)
    >>> model.fit([0, 33], ["teacher", "officer"]).predict([1, 32]).tolist()
    ['teacher', 'officer']
    """

    class_weight: dict[Any, float] | str | None = None
    unlabeled: Any = "auto"

    _net_class = ClassifierNet
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeClassifier._parameter_constraints,
        **SupervisedNetwork._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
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
        """Train on the rows of ``X`` that have a label.

        Parameters
        ----------
        X : node ids, DataFrame indexed by node, or matrix
            Ids as from ``graph.ids(mask)``; or, if the graph has no features, those.
        y : array-like of shape (n_rows,)
            A label for each row, with NaN or None for no label.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts in the loss.
        X_val, y_val : optional
            A validation set, in the form of ``X`` and ``y``. It is not trained on.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together. Pass both, or neither.")
        known_classes = self.classes_ if self._is_resuming() else None
        nodes = self._start_fit(X)
        codes = self._read_labels(y, nodes, reset=True)
        if known_classes is not None and not np.array_equal(
            known_classes, self.classes_
        ):
            raise ValueError(
                f"warm_start continues a network for the classes {known_classes}, but "
                f"y has {self.classes_}. Pass warm_start=False to start anew."
            )
        training = Targets(nodes, codes, read_weights(sample_weight, nodes))[codes >= 0]
        class_weights = self._class_weights(training)
        training = _weighted(training, class_weights)

        validation = None
        if X_val is not None:
            nodes = self._read_nodes(X_val, reset=False, name="X_val")
            codes = self._read_labels(y_val, nodes, reset=False, name="y_val")
            validation = Targets(nodes, codes, np.ones(len(codes)))[codes >= 0]
            validation = _weighted(validation, class_weights)
        elif self.early_stopping and self.early_stopping != "auto":
            is_held_out = self._hold_out(training)
            training, validation = training[~is_held_out], training[is_held_out]
        self._train(training, validation, n_outputs=len(self.classes_))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in float32, for each row of ``X``."""
        return softmax(self._outputs(X), axis=1)

    def _class_weights(self, training: Targets) -> np.ndarray:
        if self.class_weight != "balanced":
            labels = self.classes_[training.values]
            return compute_class_weight(
                self.class_weight, classes=self.classes_, y=labels
            )
        totals = np.bincount(training.values, training.weights)
        return 1 / np.where(totals > 0, totals, np.inf)

    def _hold_out(self, training: Targets) -> np.ndarray:
        """Mark a share of each class's nodes, leaving each class at least one."""
        rows = training.nodes.rows
        nodes, first = np.unique(rows, return_index=True)
        generator = np.random.default_rng(self._seed)
        chosen = []
        for code in range(len(self.classes_)):
            members = generator.permutation(nodes[training.values[first] == code])
            count = max(round(self.validation_fraction * len(members)), 1)
            chosen.append(members[: min(count, len(members) - 1)])
        is_held_out = np.isin(rows, np.concatenate(chosen))
        if not is_held_out.any():
            raise ValueError(
                "Early stopping needs labels to hold out, but no class has two. Pass "
                "early_stopping=False, or X_val and y_val."
            )
        return is_held_out


def _weighted(targets: Targets, class_weights: np.ndarray) -> Targets:
    """Apply the class weights, and leave out the rows that then count for nothing."""
    weights = targets.weights * class_weights[targets.values]
    check_label_weights(weights)
    return Targets(targets.nodes, targets.values, weights)[weights > 0]
