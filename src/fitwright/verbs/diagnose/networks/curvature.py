"""The extreme eigenvalues of a loss's Hessian, from its products with vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from fitwright.nets.anatomy import copied
from fitwright.training.loop import trained_weights

STEPS, MOST_WEIGHTS = 24, 5_000_000  # every step's vector is kept


@dataclass(frozen=True)
class Curvature:
    least: float
    greatest: float
    downhill: Tensor  # the least one's direction, over all trained weights end to end

    @property
    def is_saddle(self) -> bool:
        return self.least < -max(1e-4, 1e-3 * self.greatest)


def curvature(net: nn.Module, loss: Callable[[nn.Module], Tensor]) -> Curvature | None:
    """By Lanczos's iteration. None for a net that is too large, or has no second derivative."""
    weights = trained_weights(net := copied(net))
    if (count := sum(weight.numel() for weight in weights)) > MOST_WEIGHTS:
        return None

    def flat_gradient(value: Tensor, create_graph: bool = False) -> Tensor:
        parts = torch.autograd.grad(
            value, weights, None, True, create_graph, materialize_grads=True
        )
        return torch.cat([part.flatten() for part in parts])

    try:
        with sdpa_kernel(SDPBackend.MATH):
            gradient = flat_gradient(loss(net), create_graph=True)
        vector = torch.randn(count, generator=torch.Generator().manual_seed(0)).to(gradient)
        vectors, products = [vector / vector.norm()], []
        for _ in range(min(STEPS, count)):
            products.append(flat_gradient(gradient @ vectors[-1]))
            basis, rest = torch.stack(vectors), products[-1]
            for _ in range(2):  # once leaves rounding errors that grow
                rest = rest - basis.T @ (basis @ rest)
            if not rest.norm() > 1e-5 * products[-1].norm():
                break
            vectors.append(rest / rest.norm())
        values, mixes = torch.linalg.eigh((basis @ torch.stack(products).T).cpu())
    except RuntimeError:
        return None
    return Curvature(float(values[0]), float(values[-1]), mixes[:, 0].to(basis) @ basis)


def moved(net: nn.Module, step: Tensor) -> nn.Module:
    """A copy, with that added to its trained weights."""
    weights = trained_weights(net := copied(net))
    with torch.no_grad():
        for weight, part in zip(weights, step.split([w.numel() for w in weights]), strict=True):
            weight.add_(part.view(weight.shape))
    return net


def escape(net: nn.Module, loss: Callable[[nn.Module], Tensor], found: Curvature) -> Tensor:
    """The step along the downhill direction that lowers the loss most."""
    steps = [sign * size * found.downhill for size in (0.1, 0.3, 1, 3) for sign in (1, -1)]
    with torch.no_grad():
        return min(steps, key=lambda step: float(loss(moved(net, step)).nan_to_num(1e30)))
