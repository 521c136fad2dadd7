"""Ways for tokens to exchange information. The sparse ones never build a full matrix.

A pattern takes queries, keys and values as (count, heads, length, size), and the mask.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.nets.text.shapes import Mixers
from fitwright.nets.text.tokens import turned

Pattern = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
GLOBAL_TOKENS, ROUNDS = 4, 4
NEVER = -1e4  # as a score; finite, so that a block of nothing but padding gives no NaN


def mixer_of(shape: Mixers, window: int) -> nn.Module:
    """Its arguments are (count, length, width) and the mask."""
    block = min(shape.block, window)
    match shape.attention:
        case "fnet":
            return Fourier(window)
        case "gmlp":
            return SpatialGate(shape.width, window)
        case "synthesizer":
            return Synthesizer(shape, window)
        case "sinkhorn":
            return Attention(shape, Sinkhorn(shape.width, block, -(-window // block)))
        case "linformer":
            return Attention(shape, Linformer(block, window))
    patterns: dict[str, Pattern] = {
        "full": full,
        "local": partial(local, block),
        "strided": partial(strided, math.isqrt(window)),
        "global": partial(with_global_tokens, block),
        "clustered": partial(clustered, block),
    }
    return Attention(shape, patterns[shape.attention])


class Attention(nn.Module):
    def __init__(self, shape: Mixers, pattern: Pattern) -> None:
        super().__init__()
        self.heads, self.pattern = shape.heads, pattern
        self.qkv, self.out = (nn.Linear(shape.width, n * shape.width) for n in (3, 1))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (by_head(each, self.heads) for each in self.qkv(x).chunk(3, 2))
        return self.out(joined(self.pattern(turned(query), turned(key), value, mask)))  # type: ignore[no-any-return]


def by_head(x: Tensor, heads: int) -> Tensor:
    return x.unflatten(2, (heads, -1)).transpose(1, 2)  # type: ignore[no-any-return]


def joined(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def full(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    return _attend(query, key, value, mask[:, None, None])


def local(
    size: int, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, first: int = 0
) -> Tensor:
    """Each block sees itself, the blocks on either side, and the `first` tokens."""

    def seen(x: Tensor, near: Tensor) -> Tensor:
        blocks = functional.pad(_blocks(near, size), (0, 0, 0, 0, 1, 1))
        shared = x[:, :, None, :first].expand(-1, -1, blocks.shape[2] - 2, -1, -1)
        return torch.cat([blocks[:, :, :-2], blocks[:, :, 1:-1], blocks[:, :, 2:], shared], 3)

    present = mask[:, None, :, None]
    is_later = torch.arange(mask.shape[1], device=mask.device)[:, None] >= first
    allowed = seen(present, present & is_later)
    mixed = _by_block(_blocks(query, size), seen(key, key), seen(value, value), allowed)
    return mixed.flatten(2, 3)[:, :, : mask.shape[1]]


def strided(stride: int, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """The neighbours, and every token that is a multiple of the stride away (Child et al.)."""
    columns = (
        _blocks(x, stride).transpose(2, 3) for x in (query, key, value, mask[:, None, :, None])
    )
    far = _by_block(*columns).transpose(2, 3).flatten(2, 3)[:, :, : mask.shape[1]]
    return (far + local(stride, query, key, value, mask)) / 2


def with_global_tokens(
    size: int, query: Tensor, key: Tensor, value: Tensor, mask: Tensor
) -> Tensor:
    """Local, except that the first few tokens see all and are seen by all (Beltagy et al.)."""
    near = local(size, query, key, value, mask, GLOBAL_TOKENS)[:, :, GLOBAL_TOKENS:]
    return torch.cat([full(query[:, :, :GLOBAL_TOKENS], key, value, mask), near], 2)


def clustered(count: int, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """Queries are grouped by k-means, and only each group's mean attends (Vyas et al.)."""

    def means(points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        members = (functional.one_hot(labels, count) * mask[:, None, :, None]).to(points)
        sizes = members.sum(2)[..., None]
        return members.mT @ points / sizes.clamp(min=1), sizes

    labels = (torch.arange(mask.shape[1], device=mask.device) % count).expand(query.shape[:3])
    with torch.no_grad():
        for _ in range(ROUNDS):
            centres, sizes = means(query, labels)
            lengths = centres.float().square().sum(3, keepdim=True) - NEVER * (sizes == 0)
            labels = (lengths.mT - 2 * query @ centres.mT).argmin(3)
    mixed = full(means(query, labels)[0], key, value, mask)
    return mixed.gather(2, labels[..., None].expand_as(query))


class Sinkhorn(nn.Module):
    """Each block sees itself, and the block that a learned, soft sorting brings (Tay et al.)."""

    def __init__(self, width: int, size: int, count: int) -> None:
        super().__init__()
        self.size, self.sorter = size, nn.Linear(width, count)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        present = mask[:, None, :, None]
        keys, values = (_blocks(x * present, self.size) for x in (key, value))
        present = _blocks(present, self.size)
        is_used = present[:, 0, :, 0]
        scores = self.sorter(joined(keys.mean(3)))[..., : keys.shape[2]].float()
        scores = scores + NEVER * (is_used != is_used.mT)  # padding is sorted among itself
        for _ in range(ROUNDS):
            scores = scores.log_softmax(1).log_softmax(2)

        def with_sorted(x: Tensor) -> Tensor:
            brought = scores.exp()[:, None].to(x) @ x.flatten(3)
            return torch.cat([x, brought.view(x.shape).to(x)], 3)

        allowed = torch.cat([present, torch.ones_like(present)], 3)
        mixed = _by_block(
            _blocks(query, self.size), with_sorted(keys), with_sorted(values), allowed
        )
        return mixed.flatten(2, 3)[:, :, : mask.shape[1]]


class Linformer(nn.Module):
    """Keys and values are projected along the text to a fixed, small number (Wang et al.)."""

    def __init__(self, rank: int, window: int) -> None:
        super().__init__()
        self.projection = nn.Parameter(torch.randn(rank, window) * window**-0.5)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        projection = (self.projection[:, : mask.shape[1]] * mask[:, None])[:, None]
        return _attend(query, projection @ key, projection @ value, None)


class Synthesizer(nn.Module):
    """Each token makes up its weights for every place, without looking there (Tay et al.)."""

    def __init__(self, shape: Mixers, window: int) -> None:
        super().__init__()
        self.heads, self.out = shape.heads, nn.Linear(shape.width, shape.width)
        self.inner = nn.Linear(shape.width, 2 * shape.width)
        self.places = nn.Parameter(
            0.1 * torch.randn(shape.heads, window, shape.width // shape.heads)
        )

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        hidden, value = (by_head(each, self.heads) for each in self.inner(x).chunk(2, 2))
        places = self.places[:, : x.shape[1]].to(value).expand_as(value)
        return self.out(joined(full(hidden.relu(), places, value, mask)))  # type: ignore[no-any-return]


class Fourier(nn.Module):
    """The real part of a transform along the text and the channels (Lee-Thorp et al.)."""

    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        mixed: Tensor = torch.fft.fft2(
            x.float() * mask[..., None], (self.window, x.shape[2]), norm="ortho"
        )
        return mixed.real[:, : x.shape[1]]


class SpatialGate(nn.Module):
    """Half of the channels are mixed along the text, and gate the other half (Liu et al.)."""

    def __init__(self, width: int, window: int) -> None:
        super().__init__()
        self.wider, self.out = nn.Linear(width, 4 * width), nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(2 * width)
        self.along = nn.Parameter(1e-3 * torch.randn(window, window))
        self.bias = nn.Parameter(torch.ones(window))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        length, (passed, gate) = x.shape[1], functional.gelu(self.wider(x)).chunk(2, 2)
        gate = self.along[:length, :length] @ (self.norm(gate) * mask[..., None])
        return self.out(passed * (gate + self.bias[:length, None]))  # type: ignore[no-any-return]


def _attend(query: Tensor, key: Tensor, value: Tensor, allowed: Tensor | None) -> Tensor:
    bias = None if allowed is None else (NEVER * ~allowed).to(query)
    return functional.scaled_dot_product_attention(query, key.to(query), value.to(query), bias)


def _blocks(x: Tensor, size: int) -> Tensor:
    return functional.pad(x, (0, 0, 0, -x.shape[2] % size)).unflatten(2, (-1, size))  # type: ignore[no-any-return]


def _by_block(query: Tensor, key: Tensor, value: Tensor, allowed: Tensor) -> Tensor:
    """Each is (count, heads, blocks, tokens, size). Blocks pass for heads, as the kernel needs."""
    allowed = allowed.mT.expand(*query.shape[:3], -1, -1)
    mixed = _attend(*(x.flatten(1, 2) for x in (query, key, value, allowed)))
    return mixed.unflatten(1, query.shape[1:3])  # type: ignore[no-any-return]
