"""Bodies without convolutions: over all pixels at once, or over patches."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.nets.parts import activation, before_activation, dense
from fitwright.nets.shapes import Attention, Layers, Patches

WIDTH, DEPTH = 96, 4


def image_mlp(shape: Layers, image: torch.Size) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict(flatten=nn.Flatten())
    inputs, width = image.numel(), shape.width or 256
    for place in range(shape.depth or 2):
        layer = dense(shape, inputs, width)
        if shape.batch_norm:
            layer.insert(1, nn.BatchNorm1d(before_activation(shape, width)))
        layers[f"dense{place + 1}"], inputs = layer, width
    return nn.Sequential(layers)


def mlp_mixer(shape: Patches, image: torch.Size) -> nn.Sequential:
    patches = Patching(shape, image)
    mixers = [AcrossPatches(_mlp(shape, patches.count)) for _ in range(shape.depth or DEPTH)]
    return _stacked(shape, patches, mixers)


def vit(shape: Attention, image: torch.Size) -> nn.Sequential:
    patches = Patching(shape, image, shape.positions)
    if patches.width % shape.heads:
        raise ValueError(f"{shape.heads} heads do not divide a width of {patches.width}")
    mixers = [SelfAttention(patches.width, shape.heads) for _ in range(shape.depth or DEPTH)]
    return _stacked(shape, patches, mixers)


class Patching(nn.Module):
    """From an image to (count, patches, width)."""

    def __init__(self, shape: Patches, image: torch.Size, positions: str = "none") -> None:
        super().__init__()
        self.side = shape.patch or max(4, round(image[1:].numel() ** 0.5 / 8))
        rows, columns = (-(-length // self.side) for length in image[1:])
        self.count, self.width = rows * columns, shape.width or WIDTH
        self.projection = nn.Conv2d(image[0], self.width, self.side, self.side)
        self.positions: Tensor
        if positions == "learned":
            self.positions = nn.Parameter(0.2 * torch.randn(self.count, self.width))
        else:
            waves = _sinusoids(rows, columns, self.width) * (positions == "sinusoidal")
            self.register_buffer("positions", waves)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.pad(x, (0, -x.shape[3] % self.side, 0, -x.shape[2] % self.side))
        return self.projection(x).flatten(2).mT + self.positions  # type: ignore[no-any-return]


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.qkv, self.out = heads, nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value)
        return self.out(mixed.transpose(1, 2).flatten(2))  # type: ignore[no-any-return]


class AcrossPatches(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x.mT).mT  # type: ignore[no-any-return]


class Block(nn.Module):
    """Patches exchange information, and then each works on its own; both with a shortcut."""

    def __init__(self, shape: Patches, width: int, mixer: nn.Module) -> None:
        super().__init__()
        self.between = nn.Sequential(_norm(shape, width), mixer)
        self.within = nn.Sequential(_norm(shape, width), _mlp(shape, width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.between(x)
        return x + self.within(x)  # type: ignore[no-any-return]


class MeanOfPatches(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(1)


def _stacked(shape: Patches, patches: Patching, mixers: Sequence[nn.Module]) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict(patches=patches)
    for place, mixer in enumerate(mixers, 1):
        layers[f"block{place}"] = Block(shape, patches.width, mixer)
    ending = _norm(shape, patches.width), MeanOfPatches(), nn.Dropout(shape.dropout)
    return nn.Sequential(layers | {"mean": nn.Sequential(*ending)})


def _norm(shape: Layers, width: int) -> nn.Module:
    return nn.LayerNorm(width) if shape.batch_norm else nn.Identity()


def _mlp(shape: Layers, width: int) -> nn.Sequential:
    hidden = nn.Linear(width, before_activation(shape, 2 * width))
    return nn.Sequential(hidden, activation(shape), nn.Linear(2 * width, width))


def _sinusoids(rows: int, columns: int, width: int) -> Tensor:
    """Half of the channels tell the row, and half the column."""
    frequencies = (2.0 * max(rows, columns)) ** -torch.linspace(0, 1, -(-width // 4))
    places = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))
    angles = (places[..., None] * frequencies * 2).flatten(1)
    return torch.cat([angles.sin(), angles.cos()], 1)[:, :width].contiguous()
