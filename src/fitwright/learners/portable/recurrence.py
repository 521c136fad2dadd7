"""Recurrent layers as ONNX's own operators. PyTorch would unroll them for one length."""

import torch
from torch import Tensor, nn

# ONNX's name, its order of PyTorch's gates, and its settings.
_OPERATORS: dict[str, tuple[str, list[int], dict[str, int]]] = {
    "LSTM": ("LSTM", [0, 3, 1, 2], {}),
    "GRU": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "RNN_TANH": ("RNN", [0], {}),
}


class AsOperator(nn.Module):
    """For one layer that reads one way. It works only while it is being traced."""

    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        (self.name, gates, settings), self.width = _OPERATORS[layer.mode], layer.hidden_size
        self.settings = settings | {"hidden_size": self.width}
        ordered = (
            w.detach().unflatten(0, (len(gates), -1))[gates].flatten(0, 1)
            for w in layer.parameters()
        )
        read, fed_back, *biases = ordered
        self.weights = nn.ParameterList(each[None] for each in (read, fed_back, torch.cat(biases)))

    def forward(self, x: Tensor) -> tuple[Tensor]:
        shape = x.shape[1], 1, x.shape[0], self.width
        given = [x.transpose(0, 1), *self.weights]
        states = torch.onnx.ops.symbolic(
            self.name, given, dict(self.settings), dtype=x.dtype, shape=shape
        )
        return (states[:, 0].transpose(0, 1),)


def with_operators(net: nn.Module) -> nn.Module:
    for name, layer in list(net.named_modules()):
        if isinstance(layer, nn.RNNBase):
            net.set_submodule(name, AsOperator(layer))
    return net
