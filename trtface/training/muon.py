"""The Muon optimiser (Jordan et al. 2024), for convolutions on a CPU.

torch's own takes only matrices and works in bfloat16, which is very slow on most CPUs.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """A convolution that reads pixels is updated in a whitened basis, or it would learn little but brightness."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float, momentum: float = 0.9) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                update = weight.grad.lerp(velocity, group["momentum"]).flatten(1)
                if weight.shape[1] == 3:
                    basis = whitening(weight.shape[2]).to(update)
                    update = _orthogonalise(update @ basis) @ basis
                else:
                    update = _orthogonalise(update)
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.view(weight.shape), alpha=group["lr"])


@cache
def whitening(kernel: int) -> Tensor:
    """Evens out a patch of a photo, whose colours and neighbouring pixels are much alike."""
    places = torch.cartesian_prod(torch.arange(kernel), torch.arange(kernel)).float()
    space = 0.95 ** torch.cdist(places, places)
    values, vectors = torch.linalg.eigh(torch.kron(0.9 + 0.1 * torch.eye(3), space))
    gains = (values + 0.005).rsqrt()
    return vectors * (gains / gains.max()) @ vectors.T


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration, carried out on the Gram matrix, which is nine times smaller."""
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    transform = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        transform, gram = factor @ transform, factor @ gram @ factor
    return transform @ matrix
