"""Losses of scores against a target, and penalties that wrap a loss."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.training.loop import Loss
from fitwright.training.options import LossName


def row_losses(
    name: LossName, link: str, scores: Tensor, y: Tensor, smoothing: float = 0
) -> Tensor:
    """`y` is laid out like the scores: amounts, or a 0 or 1 for each class."""
    if name == "cross-entropy" and link == "softmax":
        return functional.cross_entropy(scores, y, reduction="none", label_smoothing=smoothing)
    if name == "cross-entropy":
        y = y + smoothing * (0.5 - y)
        return functional.binary_cross_entropy_with_logits(scores, y, reduction="none").mean(1)
    if name == "hinge":
        return functional.relu(1 - (2 * y - 1) * scores).mean(1)
    if link != "identity":
        scores = scores.softmax(1) if link == "softmax" else scores.sigmoid()
    error = {"squared": functional.mse_loss, "absolute": functional.l1_loss}.get(name)
    return (error or functional.huber_loss)(scores, y, reduction="none").sum(1)


def supervised(name: LossName, link: str, smoothing: float = 0) -> Loss:
    """For batches of the net's arguments, followed by the targets and the rows' weights."""

    def loss(net: nn.Module, batch: tuple[Tensor, ...], progress: float) -> Tensor:
        *inputs, y, weight = batch
        return (row_losses(name, link, net(*inputs).float(), y, smoothing) * weight).mean()

    return loss


def distillation(link: str, scores: Tensor, teachers: Tensor, temperature: float) -> Tensor:
    """For each row. The factor keeps the gradient's size whatever the temperature."""
    if link == "identity":
        return row_losses("squared", link, scores, teachers)
    soft = teachers / temperature
    soft = soft.softmax(1) if link == "softmax" else soft.sigmoid()
    return temperature**2 * row_losses("cross-entropy", link, scores / temperature, soft)


def with_penalty(loss: Loss, penalty: Callable[[nn.Module], Tensor]) -> Loss:
    return lambda net, batch, progress: loss(net, batch, progress) + penalty(net)


def l1(strength: float) -> Callable[[nn.Module], Tensor]:
    def penalty(net: nn.Module) -> Tensor:
        weights = (w for w in net.parameters() if w.requires_grad and w.ndim > 1)
        return strength * torch.stack([weight.abs().sum() for weight in weights]).sum()

    return penalty
