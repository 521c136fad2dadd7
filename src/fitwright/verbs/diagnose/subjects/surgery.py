"""Changes to a user's network. Each is made on a copy."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from fitwright.nets import convolutional
from fitwright.nets.parts import he_initialised
from fitwright.nets.shapes import Convolutions
from fitwright.verbs.diagnose.networks.specimen import WEIGHTED

SATURATING = (nn.Sigmoid, nn.Tanh)
DROPOUT = 0.4


class Rescale(nn.Module):
    """(x - center) / scale, with the center for a gap."""

    center: Tensor
    scale: Tensor

    def __init__(self, center: Tensor, scale: Tensor) -> None:
        super().__init__()
        self.register_buffer("center", center)
        self.register_buffer("scale", scale)

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.center) / self.scale).nan_to_num(0, 0, 0)


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and spread of each column of a table, and else of all values together."""
    x = x.where(x.isfinite(), math.nan)
    axes = 0 if x.ndim == 2 else None
    mean = x.nanmean(axes).nan_to_num()
    spread = (x - mean).square().nanmean(axes).sqrt().nan_to_num()
    return mean, spread.where(spread > 0, 1)


def are_codes(x: Tensor) -> bool:
    """Such as the numbers of words, as opposed to measurements or the bytes of an image."""
    return not x.is_floating_point() and not (x.dtype == torch.uint8 and x.ndim > 2)


def reset(net: nn.Module) -> nn.Module:
    """As PyTorch would start it, or else at random. Frozen layers stay as they are."""
    for layer in net.modules():
        own = list(layer.parameters(recurse=False))
        start = getattr(layer, "reset_parameters", getattr(layer, "_reset_parameters", None))
        if start and all(weight.requires_grad for weight in own):
            start()
        for weight in () if start else own:
            if weight.requires_grad and weight.ndim > 1:
                nn.init.normal_(weight, std=0.5 / math.sqrt(max(weight.shape)))
    return net


def he_started(net: nn.Module) -> nn.Module:
    for layer in net.modules():
        if isinstance(layer, WEIGHTED) and layer.weight.requires_grad:
            he_initialised(layer)  # type: ignore[arg-type]
    return net


def hidden(net: nn.Module, kinds: tuple[type, ...]) -> list[str]:
    """The names of such modules, except one that ends the net."""
    leaves = [
        (name, m) for name, m in net.named_modules(remove_duplicate=False) if not any(m.children())
    ]
    is_last = isinstance(leaves[-1][1], nn.Sigmoid) or isinstance(net, nn.Sequential)
    return [name for name, module in leaves[: -1 if is_last else None] if isinstance(module, kinds)]


def swapped(
    kinds: tuple[type, ...], make: Callable[[], nn.Module]
) -> Callable[[nn.Module], nn.Module]:
    def swap(net: nn.Module) -> nn.Module:
        for name in hidden(net, kinds):
            net.set_submodule(name, make())
        return he_started(net)

    return swap


def with_dropout(net: nn.Module) -> nn.Module:
    """Before each dense layer, unless it is the first layer of all."""
    _, *later = (layer for layer in net.modules() if any(True for _ in layer.parameters(False)))
    for layer in later:
        if type(layer) is nn.Linear:
            layer.register_forward_pre_hook(_drop)
    return net


def _drop(layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return nn.functional.dropout(inputs[0], DROPOUT, layer.training)


class Unsquash(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.logit(1e-7)


class _Words(nn.EmbeddingBag):
    def forward(self, input: Tensor, *_: object, **__: object) -> Tensor:
        return super().forward(input.flatten(1).clamp(0, self.num_embeddings - 1))


class StandIn(nn.Sequential):
    """A net of Fitwright's making, in the place of the user's. It gives raw scores."""


def plain(x: Tensor, outputs: int, width: int, depth: int) -> StandIn:
    """A standard net for such inputs: convolutions for images, and else dense layers."""
    if are_codes(x):
        return StandIn(_Words(int(x.max()) + 1, width), nn.ReLU(), nn.Linear(width, outputs))
    x = x if x.is_floating_point() else x.float()
    if x.ndim == 4 and x.shape[1] <= 4:
        body = convolutional.cnn(
            Convolutions(width=max(width // 16, 8), stages=depth + 1), x.shape[1:]
        )
        with torch.no_grad():
            last = body.eval()(x[:1].float().cpu()).shape[1]
        return StandIn(Rescale(*moments(x)), *body, nn.Linear(last, outputs)).to(x.dtype)
    sizes = [x[0].numel(), *[width] * depth]
    layers = (m for inputs in sizes[:-1] for m in (nn.Linear(inputs, width), nn.ReLU()))
    return StandIn(Rescale(*moments(x)), nn.Flatten(), *layers, nn.Linear(width, outputs)).to(
        x.dtype
    )
