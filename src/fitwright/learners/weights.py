"""Between a network and the arrays of a model file."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import nn

from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError
from fitwright.model.record import Layer
from fitwright.nets import anatomy, pretrained
from fitwright.training.hardware import Hardware

N = TypeVar("N", bound=nn.Module)


def as_arrays(net: nn.Module) -> dict[str, Array]:
    return {
        name: value.cpu().numpy().copy() for name, value in pretrained.lasting_weights(net).items()
    }


def seconds_to_store(net: nn.Module) -> float:
    return 3e-8 * anatomy.size_of(net)


def placed(net: N, hardware: Hardware) -> N:
    """Convolutions are fastest with the channels of a pixel side by side."""
    for layer in net.to(hardware.device).modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)
    return net


def filled(
    build: Callable[[], N],
    weights: Mapping[str, Array],
    load: Callable[[nn.Module, dict[str, torch.Tensor]], None] = pretrained.load_lasting,
) -> N:
    hardware = Hardware.of()
    try:
        with hardware.own_randomness(0):
            net = build()
            load(net, {name: torch.tensor(each) for name, each in weights.items()})
    except FitwrightError:
        raise
    except (RuntimeError, KeyError, TypeError, ValueError) as error:
        raise FitwrightError(
            "The model's weights do not fit its network: the file is damaged, or was written with "
            f"other versions of timm or transformers ({type(error).__name__}: {str(error)[:200]})."
        ) from error
    return placed(net, hardware).eval()


def described(layers: Mapping[str, nn.Module], run: Callable[[], object]) -> tuple[Layer, ...]:
    """`run` sends one example through the network."""
    shapes = anatomy.output_shapes(list(layers.values()), run)
    owners = {id(w): layer for layer in reversed(list(layers.values())) for w in layer.parameters()}

    def size(layer: nn.Module) -> int:
        """A weight that layers share counts for the first."""
        return sum(weight.numel() for weight in layer.parameters() if owners[id(weight)] is layer)

    return tuple(
        Layer(
            name.removeprefix("model."),
            anatomy.told(layer),
            shapes.get(layer, ()),
            size(layer) * (list(layers.values()).index(layer) == place),
            any(weight.requires_grad for weight in layer.parameters()),
        )
        for place, (name, layer) in enumerate(layers.items())
        if anatomy.told(layer)
    )
