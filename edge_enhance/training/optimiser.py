"""AdamW, with the hidden layers' steps made orthogonal (Muon, of Jordan et al.), which suits a short run."""

from __future__ import annotations

from typing import Any, Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_LEAST_SIDE = 16


class OrthogonalAdam(torch.optim.AdamW):
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, orthogonal_rate: float) -> None:
        """`orthogonal_rate` is a multiple of the learning rate. At 0 this is plain AdamW."""
        super().__init__(parameters, weight_decay=weight_decay, foreach=True)
        self._orthogonal_rate = orthogonal_rate

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        rate = group["lr"] * self._orthogonal_rate
        for weight in group["params"] if rate else ():
            if weight.grad is not None and weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _LEAST_SIDE:
                # AdamW wants a step count in every state that it loads.
                state = self.state[weight] = self.state[weight] or {"step": torch.zeros(()), "mean": 0 * weight}
                ahead = weight.grad.lerp(state["mean"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                weight.mul_(1 - rate * group["weight_decay"]).sub_(_orthogonal(ahead).view(weight.shape), alpha=rate)
                weight.grad = None
        return super().step(closure)


def _orthogonal(step: Tensor) -> Tensor:
    matrix = step.contiguous().flatten(1)
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    matrix, (first, second, third) = matrix / (matrix.norm() + 1e-7), _NEWTON_SCHULZ
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = matrix.addmm(square.addmm(square, square, beta=second, alpha=third), matrix, beta=first)
    return matrix
