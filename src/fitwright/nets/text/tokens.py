"""A batch of texts as numbers, and what every body does with one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Tokens(NamedTuple):
    """Each is (count, length), padded on the right."""

    ids: Tensor
    mask: Tensor  # false for padding
    kinds: Tensor  # 1 in the second text of a pair


class Body(nn.Module):
    """Takes `Tokens`, and gives (count, length, width)."""

    width: int

    def summary(self, states: Tensor, mask: Tensor) -> Tensor:
        return mean_of(states, mask)

    def features(self, tokens: Tokens) -> Tensor:
        """For a linear model, while the body stays as it is."""
        return self.summary(self(tokens), tokens.mask)


class Words(nn.Embedding):
    """Scaled so that the same weights can also score the next token."""

    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__(vocabulary, width)
        nn.init.normal_(self.weight, std=0.5 * width**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * self.embedding_dim**0.5  # type: ignore[no-any-return]

    def scores(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.weight)


def mean_of(states: Tensor, mask: Tensor) -> Tensor:
    return (states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def waves(places: Tensor, width: int) -> Tensor:
    """Sinusoidal positions (Vaswani et al., 2017)."""
    angles = places[:, None] * 1e-4 ** torch.linspace(0, 1, -(-width // 2), device=places.device)
    return torch.cat([angles.sin(), angles.cos()], 1)[:, :width]


def turned(x: Tensor, first: int = 0) -> Tensor:
    """Rotary positions (Su et al., 2021), for (count, heads, length, size). A product of two such
    vectors depends on their distance, so "the token before" need not be learned for every place."""
    half = x.shape[3] // 2
    sines, cosines = (
        waves(first + torch.arange(x.shape[2], device=x.device), 2 * half).to(x).chunk(2, 1)
    )
    one, other, rest = x.tensor_split([half, 2 * half], 3)
    return torch.cat([one * cosines - other * sines, one * sines + other * cosines, rest], 3)
