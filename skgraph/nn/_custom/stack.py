"""Making a network's layers from a user's class or function."""

import copy
import inspect
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch

from skgraph.graph import Graph
from skgraph.nn._custom.adapter import Adapter
from skgraph.nn._custom.subgraph import relation_numbers
from skgraph.nn.conv.base import Conv

_EXAMPLE = (
    "Pass a class or a function that makes a layer from its numbers of input and "
    "output features, as in conv=partial(ChebConv, K=3), or def conv(n_in, n_out): "
    "return EdgeConv(MLP([2 * n_in, n_out]))."
)
_generator_lock = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators that other people's layers use, then restore them."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index])
    with _generator_lock:
        states = [generator.get_state() for generator in generators]
        try:
            for generator in generators:
                generator.manual_seed(seed)
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)


def _open_parameters(factory: Any) -> set[str]:
    """Return the names of the arguments that the user has not bound."""
    if isinstance(factory, torch.nn.Module):
        raise ValueError(f"conv is a finished layer, whose sizes are set. {_EXAMPLE}")
    parameters = inspect.signature(factory).parameters
    is_pygs = getattr(factory, "func", factory).__module__.startswith("torch_geometric")
    if is_pygs and list(parameters)[:2] != ["in_channels", "out_channels"]:
        raise ValueError(f"conv starts with {list(parameters)[:2]}. {_EXAMPLE}")
    return parameters.keys() - getattr(factory, "keywords", {})


def sample_layer(factory: Any) -> Conv:
    """Return a small layer of a factory, to ask it what it reads."""
    options = dict.fromkeys(
        _open_parameters(factory) & {"edge_dim", "num_relations"}, 1
    )
    return custom_stack(factory, [64, 64], options, 0)[0]


def graph_options(factory: Any, graph: Graph, edges: Any) -> dict[str, int]:
    """Return the sizes that PyG's layers ask for and that only the graph knows.

    ``edges`` makes the graph's `EdgeList`.
    """
    if not (wanted := _open_parameters(factory) & {"edge_dim", "num_relations"}):
        return {}
    listed, options = edges(), {}
    table, types = listed.features, relation_numbers(listed.names)
    n_columns = (
        int((graph.adjacency.data != 1).any()) if table is None else table.shape[1]
    )
    if types is None and table is not None:
        types = table[:, [0]].data
        n_columns -= "num_relations" in inspect.signature(factory).parameters
    if "num_relations" in wanted:
        options["num_relations"] = 1 if types is None else int(types.max(initial=0)) + 1
    if "edge_dim" in wanted and n_columns:
        options["edge_dim"] = n_columns
    return options


def custom_stack(
    factory: Any, widths: Sequence[int], options: dict[str, Any], seed: int
) -> list[Conv]:
    """Return a layer for each pair of widths."""
    with seeded(seed, torch.device("cpu")):
        convs = [
            _make_conv(factory, *shape, options, is_last=depth == len(widths))
            for depth, shape in enumerate(pairwise(widths), 2)
        ]
    kinds = {type(conv) for conv in convs if conv.n_hops or Adapter in map(type, convs)}
    if len(kinds) > 1:
        raise ValueError(
            f"conv made layers of the classes {sorted(k.__name__ for k in kinds)}, but "
            "a network has one operator. Make all that use the graph of one class."
        )
    return convs


def _make_conv(
    factory: Any, n_inputs: int, n_outputs: int, options: dict[str, Any], is_last: bool
) -> Conv:
    module = _call(factory, n_inputs, n_outputs, options)
    if isinstance(module, Conv):
        return module
    n_heads = getattr(module, "heads", 1) if getattr(module, "concat", False) else 1
    if n_heads > 1 and n_outputs % n_heads == 0 and not is_last:
        module = _call(factory, n_inputs, n_outputs // n_heads, options)
    return Adapter(module, n_inputs, n_outputs)


def _call(
    factory: Any, n_inputs: int, n_outputs: int, options: dict[str, Any]
) -> torch.nn.Module:
    try:
        inspect.signature(factory).bind(n_inputs, n_outputs, **options)
    except TypeError as error:
        raise ValueError(f"conv cannot be called: {error}. {_EXAMPLE}") from error
    # The copies keep training away from any module that the factory holds.
    module = copy.deepcopy(factory)(n_inputs, n_outputs, **options)
    if not isinstance(module, torch.nn.Module):
        raise ValueError(f"conv returned {module!r:.60}, not a layer. {_EXAMPLE}")
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise ValueError(
            f"{type(module).__name__} has weights whose size is not yet known. Give it "
            "the sizes that conv is called with, and no -1."
        )
    return copy.deepcopy(module)
