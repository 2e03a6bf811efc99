"""The Muon optimiser (Jordan et al. 2024), for convolutions.

torch's own takes only matrices and works in bfloat16, which is very slow on most CPUs.
"""

from collections.abc import Iterable
from functools import cache
from itertools import groupby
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
            weights = sorted((each for each in group["params"] if each.grad is not None), key=len)
            gradients = [weight.grad for weight in weights]
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
            velocities = [self.state[weight]["velocity"] for weight in weights]
            torch._foreach_lerp_(velocities, gradients, 1 - group["momentum"])
            directions = torch._foreach_lerp(gradients, velocities, group["momentum"])
            # Layers of one width go together, since on a GPU the time goes to the count of operations.
            updates = [update for _, same in groupby(directions, len) for update in _updates(list(same))]
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(weights, updates, alpha=group["lr"])


def _updates(directions: list[Tensor]) -> list[Tensor]:
    matrices = _orthogonalise([_whitened(each.flatten(1), each) for each in directions])
    return [_whitened(matrix, like).view(like.shape) for matrix, like in zip(matrices, directions, strict=True)]


def _whitened(matrix: Tensor, weight: Tensor) -> Tensor:
    return matrix @ whitening(weight.shape[2], matrix.device) if weight.shape[1] == 3 else matrix


@cache
def whitening(kernel: int, device: torch.device | None = None) -> Tensor:
    """Evens out a patch of a photo, whose colours and neighbouring pixels are much alike."""
    places = torch.cartesian_prod(torch.arange(kernel), torch.arange(kernel)).float()
    space = 0.95 ** torch.cdist(places, places)
    values, vectors = torch.linalg.eigh(torch.kron(0.9 + 0.1 * torch.eye(3), space))
    gains = (values + 0.005).rsqrt()
    return (vectors * (gains / gains.max()) @ vectors.T).to(device)


def _orthogonalise(matrices: list[Tensor]) -> list[Tensor]:
    """Newton-Schulz iteration, carried out on the Gram matrices, which are nine times smaller and all of one size."""
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    squared_norm = gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-24
    identity = torch.eye(gram.shape[1], device=gram.device)
    gram, transform = gram / squared_norm, identity * squared_norm.rsqrt()
    for _ in range(5):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        transform, gram = factor @ transform, factor @ gram @ factor
    return [each @ matrix for each, matrix in zip(transform, matrices, strict=True)]
