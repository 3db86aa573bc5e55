"""The graph neural network classifier."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skgraph._io.storage import public
from skgraph.neural._classification import Classification
from skgraph.neural._nodes.network import SupervisedNetwork


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GNNClassifier(Classification, SupervisedNetwork):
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
        Whether nodes without a loop get one: of weight 1 in GCN, SGC, APPNP and GCNII,
        of their mean weight in GAT and AGNN. Other layers ignore it.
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
    consistency : float, default=0.0
        The weight of a loss on all nodes, labelled or not, which asks that two passes
        with dropout agree and are confident. It helps where labels are few; try 1.
    correct_and_smooth : bool or float, default=False
        Whether predictions are corrected by the errors at nearby training nodes, and
        then averaged with their neighbours' and with the known labels. A number up to
        0.99 is the share that each hop passes on; True is 0.8.
    warm_start : bool, default=False
        Whether ``fit`` goes on from the fitted weights, preprocessor and scaling.
    checkpoint : str or path, optional
        A folder in which ``fit`` keeps its progress. The same fit, started again, goes
        on from its last epoch; other data or parameters get a file of their own.
    distributed : bool, default=False
        Whether the processes that ``torchrun`` started share the rows of each step. All
        pass the same data, and get the same model. A lone process fits as usual.
    callbacks : list of skorch callbacks, optional
        Added to ``net_``. Those that score see classes as indices into ``classes_``.
    device : str or torch.device, default="auto"
        Where to compute. ``"auto"`` is a CUDA GPU if there is one, else the CPU.
    mixed_precision : bool, default=False
        Whether training takes its dense products in bfloat16, on a GPU that has that
        type. Weights, sums over neighbours and predictions stay float32.
    n_jobs : int, optional
        The number of CPU threads; -1 is all cores. The default is torch's number.
    random_state : int or RandomState, optional
        Fixes the first weights, dropout, mini-batches and the validation split.
    verbose : int, default=0
        Whether to show a progress bar.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class in the loss. With several labels for each row,
        ``"balanced"`` makes each label's ones weigh as much as its zeros.
    unlabeled : "auto", None or a label, default="auto"
        The value in ``y`` that means no label, as NaN and None always do. Under
        ``"auto"``, -1 beside two or more other classes means no label if ``X`` is a
        matrix with a row per node, and is refused otherwise.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of ``predict_proba``; the numbers of
        the columns if ``y`` had several.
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

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Classification._parameter_constraints,
        **SupervisedNetwork._parameter_constraints,
    }

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class or label, in float32, for each row."""
        chances = self._predictions(X)
        if self._smoothing and not self._is_multilabel:
            chances /= chances.sum(axis=1, keepdims=True)
        return chances
