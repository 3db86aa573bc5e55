"""For each layer, the same function of the same weights from PyG's parts."""

import torch
import torch_geometric.nn as pyg
from torch.func import functional_call

from skgraph import nn


def by_pyg(layer, x, edge_index, weights=None):
    """Return what PyG computes. Gradients flow to the parameters of ``layer``."""
    peer, parameters = twin(layer)
    graph = (edge_index,) if weights is None else (edge_index, weights)
    if isinstance(layer, nn.LinearConv):
        graph = ()
    elif isinstance(layer, nn.APPNPConv):
        x = x @ layer.weight + layer.bias
    elif isinstance(layer, nn.GCNIIConv):
        graph = (x.cos(), *graph)
    assert set(parameters) == set(dict(peer.named_parameters()))
    return functional_call(peer, parameters, (x, *graph))


def by_skgraph(layer, x, block):
    if isinstance(layer, nn.GCNIIConv):
        return layer(x, block, x.cos())
    return layer(x, block)


def twin(layer):
    """Return PyG's layer, and the values of its parameters."""
    shape, bias = (layer.n_inputs, layer.n_outputs), layer.bias
    loops = {"add_self_loops": getattr(layer, "self_loops", None)}
    match layer:
        case nn.LinearConv():
            return pyg.Linear(*shape), {"weight": layer.weight.T, "bias": bias}
        case nn.GCNConv():
            peer = pyg.GCNConv(*shape, **loops)
            return peer, {"lin.weight": layer.weight.T, "bias": bias}
        case nn.SGCConv():
            peer = pyg.SGConv(*shape, K=layer.n_hops, **loops)
            return peer, {"lin.weight": layer.weight.T, "lin.bias": bias}
        case nn.APPNPConv():
            return pyg.APPNP(layer.n_hops, layer.alpha, **loops), {}
        case nn.GCNIIConv():
            peer = pyg.GCN2Conv(shape[0], layer.alpha, theta=0.5, layer=3, **loops)
            return peer, {"weight1": layer.weight}
        case nn.AGNNConv():
            return pyg.AGNNConv(**loops), {"beta": layer.beta}
        case nn.GraphConv():
            return pyg.GraphConv(*shape), {
                "lin_rel.weight": layer.weight.T,
                "lin_rel.bias": bias,
                "lin_root.weight": layer.own_weight.T,
            }
        case nn.GINConv():
            widths = [shape[0], len(layer.hidden_bias), shape[1]]
            return pyg.GINConv(pyg.MLP(widths, norm=None)), {
                "nn.lins.0.weight": layer.weight.T,
                "nn.lins.0.bias": layer.hidden_bias,
                "nn.lins.1.weight": layer.output_weight.T,
                "nn.lins.1.bias": bias,
            }
        case nn.GATConv():
            n_heads = layer.n_heads
            return pyg.GATConv(shape[0], shape[1] // n_heads, n_heads, **loops), {
                "lin.weight": layer.weight.T,
                "att_dst": layer.own_vectors[None],
                "att_src": layer.heard_vectors[None],
                "bias": bias,
            }
        case nn.ARMAConv():
            return _arma_twin(layer)


def _arma_twin(layer):
    def by_stack(weight):
        return torch.stack(weight.chunk(layer.n_stacks, dim=1))

    first, *later = map(by_stack, layer.weights)
    act = torch.relu if layer.activates else None
    sizes = layer.n_inputs, layer.n_outputs, layer.n_stacks, layer.n_hops
    peer = pyg.ARMAConv(*sizes, act=act)
    return peer, {
        "init_weight": first,
        "weight": torch.stack(later) if later else peer.weight,
        "root_weight": torch.stack([by_stack(own) for own in layer.own_weights]),
        "bias": layer.bias.view(layer.n_hops, layer.n_stacks, 1, -1),
    }
