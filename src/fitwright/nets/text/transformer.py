"""The transformer that reads a whole text at once."""

import torch
from torch import Tensor, nn

from fitwright.nets.text.attention import mixer_of
from fitwright.nets.text.shapes import Heads, Mixers
from fitwright.nets.text.tokens import Body, Tokens, Words, waves

DEPTH = 2
PLACES = 0.5  # the weight of a position beside that of a token


def feed_forward(width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
    )


def check_heads(shape: Heads) -> None:
    if shape.width % shape.heads:
        raise ValueError(f"{shape.heads} heads do not divide a width of {shape.width}")


class Block(nn.Module):
    def __init__(self, shape: Mixers, window: int) -> None:
        super().__init__()
        self.norm, self.mixer = nn.LayerNorm(shape.width), mixer_of(shape, window)
        # gMLP's gate lies inside its own dense layers.
        self.within = None if shape.attention == "gmlp" else feed_forward(shape.width)
        self.dropout = nn.Dropout(shape.dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = x + self.dropout(self.mixer(self.norm(x), mask))
        if self.within is not None:
            x = x + self.dropout(self.within(x))
        return x  # type: ignore[no-any-return]


class Transformer(Body):
    def __init__(self, shape: Mixers, vocabulary: int, window: int) -> None:
        super().__init__()
        check_heads(shape)
        self.width, self.words = shape.width, Words(vocabulary, shape.width)
        self.second = nn.Parameter(torch.zeros(shape.width))
        self.blocks = nn.ModuleList(Block(shape, window) for _ in range(shape.depth or DEPTH))
        self.norm, self.dropout = nn.LayerNorm(shape.width), nn.Dropout(shape.dropout)

    def forward(self, tokens: Tokens) -> Tensor:
        places = waves(torch.arange(tokens.ids.shape[1], device=tokens.ids.device), self.width)
        x = self.dropout(
            self.words(tokens.ids) + PLACES * places + tokens.kinds[..., None] * self.second
        )
        for block in self.blocks:
            x = block(x, tokens.mask)
        return self.norm(x)  # type: ignore[no-any-return]
