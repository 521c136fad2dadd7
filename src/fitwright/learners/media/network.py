"""A whole network, from raw pixels or samples to scores, and running it over decoded items."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core import options
from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.media.decoded import Form, Media
from fitwright.data.media.sounds import Window
from fitwright.learners.media.stored import Blueprint
from fitwright.learners.weights import filled
from fitwright.nets import convolutional, pretrained, shapes, tokens
from fitwright.nets.fronts import Pixels, Spectrogram
from fitwright.training.hardware import Hardware, within_memory

ARCHITECTURES: dict[str, tuple[type, Callable[[Any, torch.Size], nn.Module]]] = {
    "image-mlp": (shapes.Layers, tokens.image_mlp),
    "cnn": (shapes.Convolutions, convolutional.cnn),
    "vgg": (shapes.Convolutions, convolutional.vgg),
    "resnet": (shapes.Shortcuts, convolutional.resnet),
    "separable-cnn": (shapes.Convolutions, convolutional.separable_cnn),
    "mlp-mixer": (shapes.Patches, tokens.mlp_mixer),
    "vit": (shapes.Attention, tokens.vit),
}
PIXELS_AT_ONCE = {"cpu": 2**19, "mps": 2**21, "cuda": 2**23}


class Network(nn.Module):
    """Takes images from 0 to 1 or waveforms, and any encoded columns that go with them."""

    def __init__(self, blueprint: Blueprint, body: nn.Module, head: nn.Linear) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.front, self.body, self.head = front_of(blueprint), body, head

    def embed(self, x: Tensor) -> Tensor:
        return self.body(self.front(x)).float()  # type: ignore[no-any-return]

    def forward(self, x: Tensor, side: Tensor) -> Tensor:
        features = torch.cat([self.embed(x), side], 1)
        with torch.autocast(x.device.type, enabled=False):  # 16 bits would round an amount
            return self.head(features)  # type: ignore[no-any-return]


def front_of(blueprint: Blueprint) -> nn.Sequential:
    form, steps = blueprint.form, nn.Sequential()
    if blueprint.mean and isinstance(form, Window):
        steps.append(Spectrogram(form.rate, form.samples))
    if blueprint.mean:
        steps.append(Pixels(blueprint.size, blueprint.mean, blueprint.spread))
    return steps


def body_of(blueprint: Blueprint) -> nn.Module:
    if blueprint.architecture == "pretrained":
        return pretrained.rebuilt(blueprint.settings["description"])
    shape, build = ARCHITECTURES[blueprint.architecture]
    image = front_of(blueprint)(blank(blueprint.form)).shape[1:]
    return build(options.build(shape, blueprint.settings), image)


def settings_of(architecture: str, given: Any) -> dict[str, Any]:
    return {name: getattr(given, name) for name in options.names(ARCHITECTURES[architecture][0])}


def restored(blueprint: Blueprint, weights: Mapping[str, Array]) -> Network:
    def build() -> Network:
        outputs, inputs = weights["head.weight"].shape
        return Network(blueprint, body_of(blueprint), nn.Linear(inputs, outputs))

    return filled(build, weights)


def blank(form: Form) -> Tensor:
    return as_input(np.zeros((1, *form.shape), form.dtype), torch.device("cpu"))


def as_input(windows: Array, device: torch.device) -> Tensor:
    """Bytes travel to the device, and become numbers there."""
    return as_numbers(torch.from_numpy(windows).to(device))


def as_numbers(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2).float().div_(255) if x.dtype == torch.uint8 else x


def scores(net: Network, media: Media, side: Matrix, hardware: Hardware) -> Matrix:
    def of(x: Tensor, rows: Rows) -> Tensor:
        return net(x, torch.from_numpy(side[rows]).to(x.device))  # type: ignore[no-any-return]

    return _averaged(of, net, media, hardware).astype(float)


def embeddings(net: Network, media: Media, hardware: Hardware) -> Matrix:
    return _averaged(lambda x, rows: net.embed(x), net, media, hardware)


def at_once(net: Network, hardware: Hardware) -> int:
    """As many examples as keep the processor's cache, or the GPU, well used."""
    pixels = np.prod(net.blueprint.size or net.blueprint.form.shape[:2])
    return int(np.clip(PIXELS_AT_ONCE[hardware.device.type] // pixels, 1, 256))


def _averaged(
    of: Callable[[Tensor, Rows], Tensor], net: Network, media: Media, hardware: Hardware
) -> Matrix:
    def work(windows: Array, rows: Rows) -> Matrix:
        with torch.no_grad(), hardware.computing():
            return of(as_input(windows, hardware.device), rows).cpu().numpy()

    return within_memory(partial(media.averaged, work), at_once(net, hardware))[0]
