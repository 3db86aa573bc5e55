"""Graph layers and the propagation primitive, for those who write torch."""

import sys

from skgraph._io.migrations.networks import FORMER_LAYER_MODULES
from skgraph._io.storage import public
from skgraph.nn._ops.sparse import SparseMatrix, propagate
from skgraph.nn.conv.agnn import AGNNConv
from skgraph.nn.conv.appnp import APPNPConv
from skgraph.nn.conv.arma import ARMAConv
from skgraph.nn.conv.base import Conv
from skgraph.nn.conv.block import Block
from skgraph.nn.conv.cheb import ChebConv
from skgraph.nn.conv.gat import GATConv
from skgraph.nn.conv.gcn import GCNConv
from skgraph.nn.conv.gcnii import GCNIIConv
from skgraph.nn.conv.gin import GINConv
from skgraph.nn.conv.gine import GINEConv
from skgraph.nn.conv.graphconv import GraphConv
from skgraph.nn.conv.linear import LinearConv
from skgraph.nn.conv.nnconv import NNConv
from skgraph.nn.conv.rgcn import RGCNConv
from skgraph.nn.conv.sage import SAGEConv
from skgraph.nn.conv.sgc import SGCConv
from skgraph.nn.conv.spline import SplineConv

__all__ = [
    "AGNNConv",
    "APPNPConv",
    "ARMAConv",
    "Block",
    "ChebConv",
    "Conv",
    "GATConv",
    "GCNConv",
    "GCNIIConv",
    "GINConv",
    "GINEConv",
    "GraphConv",
    "LinearConv",
    "NNConv",
    "RGCNConv",
    "SAGEConv",
    "SGCConv",
    "SparseMatrix",
    "SplineConv",
    "propagate",
]

# A stored model names the class that it was given as ``conv``.
for _name in __all__:
    if _name.endswith("Conv"):
        public(globals()[_name], __name__)
sys.modules.update(dict.fromkeys(FORMER_LAYER_MODULES, sys.modules[__name__]))
