"""Recurrent bodies."""

from typing import Any

import torch
from torch import Tensor, nn

from fitwright.nets.text.shapes import Cell, Recurrence
from fitwright.nets.text.tokens import Body, Tokens, Words, mean_of


class Jordan(nn.Module):
    """What is fed back is the layer's output, where Elman's net feeds back its hidden units."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.read, self.write = nn.Linear(inputs, width), nn.Linear(width, width)
        self.feedback = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        read = self.read(x)
        outputs = [torch.zeros_like(read[:, 0])]
        for step in read.unbind(1):
            outputs.append(self.write((step + self.feedback(outputs[-1])).tanh()).tanh())
        return torch.stack(outputs[1:], 1), outputs[-1]


def layer_of(cell: Cell, inputs: int, width: int, span: int) -> nn.Module:
    """An LSTM's units start with memories of all lengths up to `span` (Tallec and Ollivier)."""
    if cell == "jordan":
        return Jordan(inputs, width)
    layer = {"elman": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}[cell](inputs, width, batch_first=True)
    if isinstance(layer, nn.LSTM):
        keeping = torch.rand(width) * torch.tensor(float(span)).log()
        layer.get_parameter("bias_ih_l0").data[: 2 * width] = torch.cat([-keeping, keeping])
    return layer  # type: ignore[no-any-return]


class Recurrent(Body):
    def __init__(self, cell: Cell, shape: Recurrence, vocabulary: int, window: int) -> None:
        super().__init__()
        self.ways, self.pooling = 1 + shape.bidirectional, shape.summary
        self.width = self.ways * shape.width
        self.words, self.dropout = Words(vocabulary, shape.width), nn.Dropout(shape.dropout)
        self.layers: Any = nn.ModuleList(
            nn.ModuleList(layer_of(cell, inputs, shape.width, window) for _ in range(self.ways))
            for inputs in [shape.width] + [self.width] * ((shape.depth or 1) - 1)
        )

    def forward(self, tokens: Tokens) -> Tensor:
        x = self.dropout(self.words(tokens.ids))
        for onward, *backward in self.layers:
            back = [_reversed(each(_reversed(x, tokens.mask))[0], tokens.mask) for each in backward]
            x = self.dropout(torch.cat([onward(x)[0], *back], 2))
        return x  # type: ignore[no-any-return]

    def summary(self, states: Tensor, mask: Tensor) -> Tensor:
        if self.pooling == "mean":
            return mean_of(states, mask)
        if self.pooling == "max":
            return states.float().masked_fill(~mask[..., None], -1e4).amax(1)
        half = self.width // self.ways
        return torch.cat([_reversed(states, mask)[:, 0, :half], states[:, 0, half:]], 1).float()


def _reversed(x: Tensor, mask: Tensor) -> Tensor:
    """Each text from its end, with the padding still last. Packed sequences are far slower."""
    places = (mask.sum(1, keepdim=True) - 1 - torch.arange(x.shape[1], device=x.device)).clamp(0)
    return x.gather(1, places[..., None].expand_as(x))
