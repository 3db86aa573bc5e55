"""Each parameter of the neural estimators: what it accepts, and what it means.

Signatures and docstrings list parameters in this order.
"""

import os
from numbers import Integral, Real
from typing import Any

import torch
from sklearn.metrics import get_scorer_names

from skgraph._compat.sklearn import HasMethods, Interval, StrOptions
from skgraph._validation.constraints import (
    AUTO,
    COUNT,
    N_JOBS,
    NOT_NEGATIVE,
    POSITIVE,
    UNLABELED,
)
from skgraph.graph._operators import DIRECTIONS
from skgraph.nn.conv.catalogue import CONVS
from skgraph.nn.conv.sage import AGGREGATORS
from skgraph.nn.models.layer import NORMS

RATE = Interval(Real, 0, 1, closed="left")
NATURAL = Interval(Integral, 0, None, closed="left")
BOOLEAN = ["boolean"]

CONSTRAINTS: dict[str, Any] = {
    "graph": "no_validation",
    "node_type": [str, None],
    "edge_type": [str, tuple, None],
    "conv": [StrOptions(set(CONVS)), callable],
    "order": [NATURAL],
    "n_layers": [COUNT],
    "hidden_units": [COUNT],
    "n_components": [COUNT],
    "aggregator": [StrOptions(set(AGGREGATORS))],
    "n_heads": [COUNT],
    "attention_dropout": [RATE],
    "alpha": [Interval(Real, 0, 1, closed="both")],
    "norm": [StrOptions(set(NORMS)), None],
    "self_term": BOOLEAN,
    "self_loops": BOOLEAN,
    "direction": [StrOptions(set(DIRECTIONS))],
    "preprocessor": [HasMethods(["fit_transform", "transform"]), None],
    "scale_features": BOOLEAN,
    "scale_weights": BOOLEAN,
    "class_weight": [dict, StrOptions({"balanced"}), None],
    "unlabeled": UNLABELED,
    "dropout": [RATE],
    "input_dropout": [RATE],
    "optimizer": [StrOptions({"auto", "adam", "muon"}), callable],
    "lr": [POSITIVE],
    "weight_decay": [NOT_NEGATIVE, AUTO, list, tuple],
    "max_epochs": [COUNT, AUTO],
    "batch_size": [COUNT, AUTO, None],
    "fanout": [Interval(Integral, -1, None, closed="left"), list, tuple, None],
    "early_stopping": [*BOOLEAN, AUTO],
    "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
    "patience": [COUNT],
    "scoring": [StrOptions(set(get_scorer_names())), callable, None],
    "consistency": [NOT_NEGATIVE],
    "correct_and_smooth": [*BOOLEAN, AUTO, Interval(Real, 0, 0.99, closed="both")],
    "warm_start": BOOLEAN,
    "checkpoint": [str, os.PathLike, None],
    "distributed": BOOLEAN,
    "callbacks": [list, tuple, None],
    "device": [str, torch.device],
    "mixed_precision": [*BOOLEAN, AUTO],
    "n_jobs": N_JOBS,
    "random_state": ["random_state"],
    "verbose": ["verbose"],
}

DESCRIPTIONS = """
graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
    The graph. If it has no features and ``X`` holds ids, the network learns a
    vector for each node; SAGE layers use features of the graph's structure.
node_type : str or None
    The type of the nodes whose ids ``X`` holds; needed only if there are several.
edge_type : str, tuple or None
    The relation whose pairs ``X`` holds, by name or as (source type, name, target
    type); needed only if there are several.
conv : str, class or callable
    The message passing layer: ``"gcn"``, ``"chebyshev"``, ``"sage"``, ``"gat"``,
    ``"sgc"``, ``"appnp"``, ``"gcnii"``, ``"gin"``, ``"graphconv"``, ``"arma"``,
    ``"agnn"``, or ``"linear"`` for no graph; ``"rgcn"`` for relations; ``"gine"``,
    ``"nnconv"`` or ``"spline"`` for edge features. Or what makes a layer, yours or
    PyG's, from its numbers of input and output features.
order : int
    The hops that one Chebyshev, SGC, APPNP or ARMA layer reaches; APPNP's paper
    has 10. Other layers ignore it.
n_layers : int
    The number of graph layers, which sets the receptive field. GCNII and AGNN get
    a linear layer at either end besides. APPNP propagates only in its last.
hidden_units : int
    The number of features between layers.
n_components : int
    The length of the node vectors.
aggregator : {"mean", "max", "lstm", "gcn"}
    How a SAGE layer aggregates messages; see `skgraph.nn.SAGEConv`. Other layers
    ignore it.
n_heads : int
    The heads that share the units of a hidden GAT layer; if they cannot do so
    equally, the next lower number that can. Other layers ignore it.
attention_dropout : float
    The share of GAT's attention weights dropped in training.
alpha : float
    The share of its starting point that each hop of APPNP or GCNII puts back.
    Other layers ignore it.
norm : {"batch", "layer"} or None
    The normalisation before each ReLU.
self_term : bool
    Whether each layer adds a linear layer on the node's own features. It helps
    deep networks, and under heterophily.
self_loops : bool
    Whether nodes without a self-loop get one: of weight 1 in GCN, SGC, APPNP and
    GCNII, of their mean weight in GAT and AGNN. Other layers ignore it.
direction : {"both", "in", "out", "separate"}
    Whose messages a node aggregates: any neighbour's, those of the nodes that
    point to it, or those of the nodes that it points to. ``"separate"`` counts
    incoming and outgoing edges as two relations, each with weights of its own. GAT,
    AGNN, SGC, APPNP, GCNII, ARMA and SAGE without the mean read it as ``"both"``.
preprocessor : transformer or None
    Fitted on the features of all nodes, without labels, before the network.
    Categories, text, dates and missing values do not need one.
scale_features : bool
    Whether to damp outliers, and bring the features to the scale that the
    initialisation and the other defaults assume.
scale_weights : bool
    Whether to free edge weights of their unit, and even them out unless heavier
    edges join more similar nodes. False takes them as they are, as the papers do.
class_weight : dict, "balanced" or None
    A weight for each class in the loss. With several labels for each row,
    ``"balanced"`` makes each label's ones weigh as much as its zeros.
unlabeled : "auto", None or a label
    The value in ``y`` that means no label, as NaN and None always do. Under
    ``"auto"``, -1 beside two or more other classes means no label if ``X`` is a
    matrix with a row per node, and is refused otherwise.
dropout : float
    The share of hidden units dropped in training.
input_dropout : float
    The share of features dropped in training.
optimizer : "auto", "adam", "muon", torch optimizer class or callable
    Called as ``optimizer(parameters, lr=lr)``; bind other options with ``partial``.
    Its weight decay comes from ``weight_decay``. ``"adam"`` is a quicker
    ``torch.optim.Adam``. ``"muon"`` orthogonalises the steps of weight matrices, and
    needs fewer. ``"auto"`` is Muon for layers of 16 to 256 units, in `SAGEEmbedder`
    with ``lr="auto"`` and for 2,000 whole graphs or more; otherwise it is Adam.
lr : float
    The learning rate.
weight_decay : float, list of one float per layer, or "auto"
    The L2 penalty on weight matrices. For n labelled nodes, ``"auto"`` starts from
    the least of ``0.5 / n``, ``5e-5 * n`` and ``0.03 / n_outputs``, and rises where
    labels are noisy or edges do harm.
max_epochs : int or "auto"
    The most passes over the labels in one ``fit``. ``"auto"`` is up to 200. Without
    early stopping, a scheduler or ``consistency``, one batch stops soon after its loss
    is level, at the mean of its last ten weights. Mini-batches stop at about 2,000
    steps, but not before 3 epochs.
batch_size : int, None or "auto"
    The most labelled nodes in a step, which then sees a sample of their
    neighbours. None takes all labels and all neighbours. ``"auto"`` does so too,
    unless that needs over a quarter of the memory; then it is 512.
fanout : int or list of int
    How many neighbours a mini-batch draws for a node at each hop, from the batch
    outwards. The last number serves all further hops, and -1 takes all. Layers
    that tell relations apart draw as many of each.
early_stopping : bool or "auto"
    Whether to stop when ``scoring`` no longer improves, and go back to its best
    epoch. ``"auto"`` does so if ``fit`` gets ``X_val``.
validation_fraction : float
    The share of each class held out under ``early_stopping=True`` if ``fit`` gets
    no ``X_val``.
patience : int
    The epochs without a new best validation score after which the fit stops early.
scoring : str, callable or None
    A scikit-learn scorer for early stopping, such as ``"average_precision"``, kept as
    ``valid_score`` in ``history_``. None is the loss. Ignored without validation.
consistency : float
    The weight of a loss on all nodes, labelled or not, which asks that two passes
    with dropout agree and are confident. It helps where labels are few; try 1.
correct_and_smooth : bool, float or "auto"
    Whether predictions are corrected by the errors at nearby training nodes, and a
    classifier's then averaged with their neighbours' and with the known labels. A
    number up to 0.99 is the share that each hop passes on; True is 0.8. ``"auto"``
    does so if the network misses what a vote of the neighbours knows; and for classes
    at 0.5, under homophily, if a self term would memorise under 300 labels.
warm_start : bool
    Whether ``fit`` goes on from the fitted weights, with the fitted scaling.
checkpoint : str, path or None
    A folder in which ``fit`` keeps its progress. The same fit, started again, goes
    on from its last epoch; other data or parameters get a file of their own.
distributed : bool
    Whether the processes that ``torchrun`` started share the rows of each step. All
    pass the same data, and get the same model. A lone process fits as usual.
callbacks : list of skorch callbacks or None
    Added to ``net_``. Those that score see classes as indices into ``classes_``.
device : str or torch.device
    Where to compute. ``"auto"`` is a CUDA GPU if there is one, else the CPU.
mixed_precision : bool or "auto"
    Whether training takes its large dense products in bfloat16, on a device that
    has that type. Weights, aggregation and predictions stay float32. ``"auto"`` does
    so on the CPU, if ``scale_features`` is on.
n_jobs : int or None
    The number of CPU threads; -1 is all cores. The default is torch's number.
random_state : int, RandomState or None
    Fixes the initialisation, dropout, mini-batches and the validation split.
verbose : int
    Whether to show a progress bar.
"""

SHARED_ATTRIBUTES = """
graph_ : Graph
    The graph in use.
form_ : {"ids", "frame", "matrix", "table"}
    The form of ``X`` at ``fit``, which later calls must keep.
classes_ : ndarray of shape (n_classes,)
    The labels, in the order of the columns of ``predict_proba``; the numbers of
    the columns if ``y`` had several.
n_outputs_ : int
    The number of columns of ``y``.
net_ : skorch.NeuralNet
    The trained net; ``net_.module_`` is the torch module.
history_ : skorch.history.History
    A dict for each epoch, with ``train_loss`` and, if there is a validation set,
    ``valid_loss`` and for classes ``valid_acc``.
n_iter_ : int
    The number of epochs run.
best_epoch_ : int or None
    The epoch, from 1, that early stopping went back to.
batch_size_ : int or None
    The batch size in use; None for one exact batch.
self_term_ : bool
    Whether the layers were given a self term.
correct_and_smooth_ : bool
    Whether predictions use the known targets nearby.
preprocessor_ : transformer or None
    The fitted copy of ``preprocessor``.
leaderboard_ : DataFrame
    A row for each trial, the best first: its validation ``score`` and loss, its
    ``weight`` in the result, whether it was ``refitted``, its ``best_epoch``, the
    ``epochs`` and ``seconds`` that it got, and its ``params``.
estimators_ : list
    The fitted models whose predictions are averaged, the best first.
weights_ : ndarray
    Their weights, which sum to 1.
best_estimator_ : GNNClassifier or GNNRegressor
    The fitted network with the best validation score.
n_features_in_ : int
    The number of columns of ``X``; not set for node ids.
"""
