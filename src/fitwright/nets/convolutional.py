"""Bodies made of convolutions. Each takes its settings and the shape of one image."""

import math
from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn

from fitwright.nets.parts import activation, before_activation, dense, he_initialised
from fitwright.nets.shapes import Convolutions, Shortcuts

Block = Callable[[int, int, int], nn.Module]  # from channels in, channels out and stride
LAST_SIDE, MOST_WIDENING = 3, 8


def cnn(shape: Convolutions, image: torch.Size) -> nn.Sequential:
    layers, width = _stages(shape, image, lambda *sizes: _unit(shape, *sizes), depth=1)
    return _with_dense(shape, image, layers, width, count=1)


def vgg(shape: Convolutions, image: torch.Size) -> nn.Sequential:
    layers, width = _stages(shape, image, lambda *sizes: _unit(shape, *sizes), depth=2)
    return _with_dense(shape, image, layers, width, count=2)


def resnet(shape: Shortcuts, image: torch.Size) -> nn.Sequential:
    stages = _stages(shape, image, lambda *sizes: Residual(shape, *sizes), depth=1, has_stem=True)
    return _pooled(shape, stages[0])


def separable_cnn(shape: Convolutions, image: torch.Size) -> nn.Sequential:
    def block(inputs: int, width: int, stride: int) -> nn.Module:
        depthwise = _unit(shape, inputs, inputs, stride, groups=inputs)
        return nn.Sequential(*depthwise, *_unit(shape, inputs, width, kernel=1))

    return _pooled(shape, _stages(shape, image, block, depth=2, has_stem=True)[0])


class Residual(nn.Module):
    def __init__(self, shape: Shortcuts, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *_unit(shape, inputs, width, stride), *_unit(shape, width, width)[:-1]
        )
        self.activation, self.shortcut = activation(shape), None
        if shape.shortcuts:
            is_alike = inputs == before_activation(shape, width) and stride == 1
            projection = _unit(shape, inputs, width, stride, kernel=1)[:-1]
            self.shortcut = nn.Identity() if is_alike else projection
            # Blocks that start as nearly nothing make a deep net train like a shallow one.
            self.branch[-1].weight.data.mul_(0.1)  # type: ignore[operator]

    def forward(self, x: Tensor) -> Tensor:
        y = self.branch(x)
        if self.shortcut is not None:
            x = self.shortcut(x)
            top, left = ((x.shape[axis] - y.shape[axis]) // 2 for axis in (2, 3))
            y = y + x[..., top : top + y.shape[2], left : left + y.shape[3]]
        return self.activation(y)  # type: ignore[no-any-return]


def _unit(
    shape: Convolutions, inputs: int, width: int, stride: int = 1, kernel: int = 0, groups: int = 1
) -> nn.Sequential:
    kernel, outputs = kernel or shape.kernel, before_activation(shape, width)
    padding: int | str = 0
    if shape.padding == "same":
        padding = "same" if stride == 1 and kernel % 2 == 0 else (kernel - 1) // 2
    convolution = nn.Conv2d(
        inputs, outputs, kernel, stride, padding, groups=groups, bias=not shape.batch_norm
    )
    if shape.batch_norm:
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation(shape))
    return nn.Sequential(he_initialised(convolution), activation(shape))


def _stages(
    shape: Convolutions, image: torch.Size, block: Block, depth: int, has_stem: bool = False
) -> tuple[OrderedDict[str, nn.Module], int]:
    """With the channels that they end in. A stem is a first stage of one plain convolution."""
    shrinking = max(shape.stride, 2)
    side = min(image[1:]) / (LAST_SIDE if shape.padding == "same" else 3 * LAST_SIDE)
    stages = shape.stages or max(1, int(math.log(max(side, 1), shrinking)))
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    inputs, pool = image[0], nn.MaxPool2d if shape.pooling == "max" else nn.AvgPool2d
    for stage in range(stages):
        width = (shape.width or 32) * min(2**stage, MOST_WIDENING)
        is_stem = has_stem and stage == 0
        for place in range(1 if is_stem and stages > 1 else (shape.depth or depth) + is_stem):
            stride = shape.stride if place == 0 else 1
            is_plain = is_stem and place == 0
            layer = (
                _unit(shape, inputs, width, stride) if is_plain else block(inputs, width, stride)
            )
            layers[f"stage{stage + 1}_{place + 1}"], inputs = layer, width
        if shape.stride == 1 and shape.pooling == "max" and isinstance(layer, nn.Sequential):
            # A maximum may as well be taken before the norm, which then has a quarter of the work.
            layer.insert(len(layer) - 1 - shape.batch_norm, pool(2, ceil_mode=True))
        elif shape.stride == 1:
            layers[f"pool{stage + 1}"] = pool(2, ceil_mode=True)
    return layers, inputs


def _pooled(shape: Convolutions, layers: OrderedDict[str, nn.Module]) -> nn.Sequential:
    layers["mean"] = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(shape.dropout))
    return nn.Sequential(layers)


def _with_dense(
    shape: Convolutions,
    image: torch.Size,
    layers: OrderedDict[str, nn.Module],
    width: int,
    count: int,
) -> nn.Sequential:
    layers["flatten"] = nn.Flatten()
    with torch.no_grad():
        inputs = nn.Sequential(layers).eval()(torch.zeros(1, *image)).shape[1]
    for place in range(count):
        layers[f"dense{place + 1}"], inputs = dense(shape, inputs, width), width
    return nn.Sequential(layers)
