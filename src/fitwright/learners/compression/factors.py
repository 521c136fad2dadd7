"""One layer as the product of two smaller ones."""

import torch
from torch import Tensor, nn

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.compression.options import LowRank
from fitwright.learners.compression.tutor import Pupil
from fitwright.nets.anatomy import size_of

NARROWEST = 8  # inputs and outputs of a layer that is worth factoring


def low_rank(options: LowRank, pupil: Pupil, budget: Budget) -> Pupil:
    net = pupil.copy()
    # PyTorch's own transformer layers read their parts' weights directly.
    fused = (each for each in net.modules() if isinstance(each, nn.TransformerEncoderLayer))
    spared = {part for each in fused for part in each.modules()}
    for name, layer in [each for each in net.named_modules() if each[1] not in spared]:
        is_plain = type(layer) is nn.Linear or (type(layer) is nn.Conv2d and layer.groups == 1)
        if is_plain and min(layer.weight.shape[:2]) >= NARROWEST and name != "head":
            net.set_submodule(name, min(layer, factored(layer, options.share), key=size_of))
    if size_of(net) == size_of(pupil.net):
        raise FitwrightError("This network has no layer that two factors would make smaller.")
    pupil.tutor.teach(pupil.tutor.placed(net), options, budget)
    return pupil.having(net)


@torch.no_grad()
def factored(layer: nn.Linear | nn.Conv2d, share: float) -> nn.Sequential:
    """A filter of several pixels is factored for each input channel on its own."""
    outputs, inputs = layer.weight.shape[:2]
    groups = inputs if layer.weight[0, 0].numel() > 1 else 1
    later, earlier = _halves(layer.weight.reshape(outputs, groups, -1).transpose(0, 1), share)
    middle = groups * earlier.shape[1]
    first: nn.Module
    second: nn.Linear | nn.Conv2d
    if isinstance(layer, nn.Linear):
        first, second = (
            nn.Linear(inputs, middle, False, "meta"),
            nn.Linear(middle, outputs, False, "meta"),
        )
    else:
        shape = layer.kernel_size, layer.stride, layer.padding, layer.dilation
        first = nn.Conv2d(inputs, middle, *shape, groups, False, layer.padding_mode, "meta")  # type: ignore[arg-type]
        second = nn.Conv2d(middle, outputs, 1, bias=False, device="meta")
    for part, weight in ((first, earlier), (second, later.transpose(0, 1))):
        part.weight = nn.Parameter(weight.reshape(part.get_parameter("weight").shape).clone())
    second.bias = layer.bias
    return nn.Sequential(first, second)


def _halves(matrices: Tensor, share: float) -> tuple[Tensor, Tensor]:
    left, values, right = torch.linalg.svd(matrices, full_matrices=False)
    rows, columns = matrices.shape[1:]
    rank = max(1, round(share * rows * columns / (rows + columns)))
    roots = values[:, :rank].sqrt()
    return left[..., :rank] * roots[:, None], roots[..., None] * right[:, :rank]
