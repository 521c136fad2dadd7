"""Small pieces that the architectures share."""

from collections.abc import Callable

from torch import Tensor, nn

from fitwright.nets.shapes import Activation, Layers

_ACTIVATIONS: dict[Activation, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky-relu": lambda: nn.LeakyReLU(0.1),
    "prelu": nn.PReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "sigmoid": nn.Sigmoid,
}


class Maxout(nn.Module):
    """The greater of each pair of channels (Goodfellow et al., 2013)."""

    def forward(self, x: Tensor) -> Tensor:
        one, other = x.chunk(2, 1 if x.ndim == 4 else -1)
        return one.maximum(other)


def activation(shape: Layers) -> nn.Module:
    return Maxout() if shape.activation == "maxout" else _ACTIVATIONS[shape.activation]()


def before_activation(shape: Layers, width: int) -> int:
    """The channels that leave `width` once activated."""
    return 2 * width if shape.activation == "maxout" else width


def dense(shape: Layers, inputs: int, width: int) -> nn.Sequential:
    """Without batch norm, which would fail on a batch of one."""
    linear = nn.Linear(inputs, before_activation(shape, width))
    return nn.Sequential(he_initialised(linear), activation(shape), nn.Dropout(shape.dropout))


def he_initialised(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    """PyTorch's own start shrinks the signal in every layer that no norm follows."""
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
