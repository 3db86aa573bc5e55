"""Any of torch's optimizers, and an Adam for steps of under a millisecond."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from skgraph._compat.torch import without_hooks
from skgraph._compiled.nn.adam import COST, adam_step
from skgraph._compiled.threads import map_blocks
from skgraph.nn._ops import backend

Groups = list[dict[str, Any]]


def make_optimizer(kind: Any, groups: Groups, lr: float) -> tuple[Any, Groups]:
    """Return the optimizer, and the groups whose weight decay it does not apply."""
    if not (isinstance(kind, type) and issubclass(kind, Adam)):
        plain = kind([p for group in groups for p in group["params"]], lr=lr)
        if "weight_decay" not in plain.defaults:  # as in L-BFGS
            return plain, groups
    return kind(groups, lr=lr), []


def with_penalty(loss: Tensor, groups: Groups) -> Tensor:
    """Add the L2 penalty of these groups to a loss, and to its gradients."""
    for group in groups:
        for p in group["params"]:
            if p.grad is not None:
                p.grad.add_(p.detach(), alpha=group["weight_decay"])
                loss = loss + group["weight_decay"] / 2 * p.detach().square().sum()
    return loss


def parameters_of(optimizer: Any) -> list[Any]:
    """Return all that an optimizer updates, in a fixed order."""
    return [p for group in optimizer.param_groups for p in group["params"]]


def set_state(optimizer: Any, parameter: Tensor, state: dict[str, Any]) -> None:
    """Give the optimizer a copy of the moments for one parameter."""
    own = optimizer.state[parameter]
    for name, value in state.items():
        if name in own and isinstance(value, Tensor):
            own[name].copy_(value)
        elif isinstance(value, Tensor) and value.ndim:
            own[name] = value.to(parameter.device, copy=True)
        else:
            own[name] = copy.deepcopy(value)


class Adam(torch.optim.Optimizer):
    """Adam with an L2 penalty, equal to ``torch.optim.Adam``.

    That one imports torch's compiler, which adds over a second to the first fit, and
    its hooks cost a small model more than its arithmetic does.
    """

    def __init__(self, params: Iterable[dict[str, Any]], lr: float) -> None:
        defaults = {"lr": lr, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0.0}
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)
        for parameter in param_group["params"]:
            parameter.data = parameter.data.contiguous()  # steps work on flat views
            self.state[parameter] = {
                # CUDA's fused step reads a float32, whatever torch's default type is.
                "step": torch.zeros((), dtype=torch.float32, device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.state:
            parameter.grad = None

    @without_hooks
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            self._update([p for p in group["params"] if p.grad is not None], group)
        return loss

    def _update(self, parameters: list[Any], group: dict[str, Any]) -> None:
        if parameters and backend.uses_numba(parameters[0].device):
            for parameter in parameters:
                self._step_compiled(parameter, group)
        elif parameters:
            self._step_fused(parameters, group)

    def _step_compiled(self, parameter: Any, group: dict[str, Any]) -> None:
        state = self.state[parameter]
        count = state["step"].numpy()
        count[()] = step = float(count) + 1
        tensors = parameter.data, parameter.grad, state["exp_avg"], state["exp_avg_sq"]
        arrays = [tensor.numpy().ravel() for tensor in tensors]
        settings = (
            group["lr"],
            *group["betas"],
            group["eps"],
            group["weight_decay"],
            step,
        )
        task = partial(adam_step, *arrays, tuple(map(float, settings)))
        map_blocks(task, len(arrays[0]), work=len(arrays[0]) * COST)

    @torch.no_grad()
    def _step_fused(self, parameters: list[Any], group: dict[str, Any]) -> None:
        states = [self.state[parameter] for parameter in parameters]
        adam(
            parameters,
            [parameter.grad for parameter in parameters],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [state["step"] for state in states],
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            eps=group["eps"],
            weight_decay=group["weight_decay"],
        )
