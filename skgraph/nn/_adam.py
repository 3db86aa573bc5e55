"""Adam for models whose whole step takes a millisecond."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.optim.adam import adam


class Adam(torch.optim.Optimizer):
    """torch's fused Adam without its hooks for ``torch.compile``.

    Those import the compiler, which adds over a second to the first fit.
    """

    def __init__(self, params: Iterable[dict[str, Any]], lr: float) -> None:
        defaults = {"lr": lr, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0.0}
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)
        for parameter in param_group["params"]:
            self.state[parameter] = {
                "step": torch.zeros((), device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.state:
            parameter.grad = None

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                parameters = [p for p in group["params"] if p.grad is not None]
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
        return loss
