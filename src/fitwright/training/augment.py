"""Random changes to a whole batch at once: images as (count, channels, height, width) from 0 to 1,
and sounds as (count, samples)."""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn import functional

SHIFT, ZOOM = 0.08, 0.12  # the most, as shares of the size
TONE, DECIBELS = 0.25, 10
ERASED = 0.35  # the most of each side


def augmented(x: Tensor, kinds: Collection[str]) -> Tensor:
    is_sound = x.ndim == 2
    if {"shift", "zoom", "flip"} & set(kinds):
        x = _moved(x[:, None, None], kinds)[:, 0, 0] if is_sound else _moved(x, kinds)
    if "tone" in kinds and is_sound:
        x = x * 10 ** (DECIBELS / 20 * _spread(x, 1))
    elif "tone" in kinds:
        mean = x.mean((1, 2, 3), keepdim=True)
        x = (x - mean) * (1 + _spread(x, TONE)) + mean * (1 + _spread(x, TONE))
    if "noise" in kinds:
        level = x.flatten(1).std(1).view_as(_spread(x, 0))
        x = x + torch.randn_like(x) * level * _spread(x, 1).abs() ** 3 / 4
    if "erase" in kinds:
        inside = (
            _stretch(x, -1, ERASED / 2)
            if is_sound
            else _stretch(x, -1, ERASED) & _stretch(x, -2, ERASED)
        )
        x = x.masked_fill(inside, 0 if is_sound else 0.5)
    return x


def _spread(x: Tensor, reach: float) -> Tensor:
    """For each example, a number between minus and plus `reach`."""
    return reach * (2 * torch.rand(len(x), *[1] * (x.ndim - 1), device=x.device) - 1)


def _moved(x: Tensor, kinds: Collection[str]) -> Tensor:
    """Without zoom, shifts are by whole pixels: blurring would set training images apart."""
    count, channels, height, width = x.shape
    shift, scale = SHIFT * ("shift" in kinds), 1 + _spread(x, ZOOM * ("zoom" in kinds))[:, 0, 0]
    signs = _spread(x, 1)[:, 0, 0].sign() if "flip" in kinds else 1

    def places(length: int, scale: Tensor) -> Tensor:
        middle = (length - 1) / 2
        offset = _spread(x, shift * length)[:, 0, 0].round()
        return (torch.arange(length, device=x.device) - middle) * scale + middle + offset

    across, down = places(width, scale * signs), places(height, scale)
    if "zoom" in kinds:
        grid = torch.broadcast_tensors(
            (across[:, None] + 0.5) / width, (down[..., None] + 0.5) / height
        )
        points = 2 * torch.stack(grid, -1) - 1
        return functional.grid_sample(x, points, padding_mode="border", align_corners=False)
    rows, columns = down.long().clamp(0, height - 1), across.long().clamp(0, width - 1)
    pixels = (
        (rows[..., None] * width + columns[:, None]).view(count, -1, 1).expand(-1, -1, channels)
    )
    moved = x.permute(0, 2, 3, 1).reshape(count, -1, channels).gather(1, pixels)
    return moved.view(count, height, width, channels).permute(0, 3, 1, 2)


def _stretch(x: Tensor, axis: int, most: float) -> Tensor:
    """For each example, a random stretch along one axis."""
    places = torch.linspace(-1, 1, x.shape[axis], device=x.device).view(-1, *[1] * (-1 - axis))
    return (places - _spread(x, 1)).abs() < _spread(x, most).abs()
