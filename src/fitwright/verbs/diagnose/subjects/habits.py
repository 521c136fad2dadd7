"""Taking over a user's optimizer and loss, without touching either."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional

from fitwright.core.errors import FitwrightError
from fitwright.training.loop import trained_weights

_SCHEDULERS_OWN = ("params", "param_names", "initial_lr", "max_lr", "min_lr")


@dataclass(frozen=True)
class Optimizing:
    """Makes optimizers like the user's, for copies of the network and for nets that wrap one."""

    kind: Callable[..., optim.Optimizer]
    settings: list[dict[str, Any]]  # of each group
    groups: dict[int, int]  # by the place of a weight in the user's network

    @staticmethod
    def of(given: Any, owner: nn.Module) -> "Optimizing":
        given = given or optim.Adam(owner.parameters())
        if not isinstance(given, optim.Optimizer) or isinstance(given, optim.LBFGS):
            raise FitwrightError(
                "The optimizer must be one of torch.optim's that needs no closure."
            )
        held = {id(w): at for at, group in enumerate(given.param_groups) for w in group["params"]}
        trained = ((place, w) for place, w in enumerate(owner.parameters()) if w.requires_grad)
        if not (groups := {place: held[id(w)] for place, w in trained if id(w) in held}):
            raise FitwrightError(
                "The optimizer holds none of this network's weights, so it would train nothing."
            )
        return Optimizing(type(given), list(map(_settings, given.param_groups)), groups)

    def __call__(self, net: nn.Module) -> optim.Optimizer:
        members: dict[int, list[nn.Parameter]] = {}
        for place, weight in enumerate(net.parameters()):
            if weight.requires_grad:
                members.setdefault(self.groups.get(place, 0), []).append(weight)
        return self.kind([self.settings[at] | {"params": own} for at, own in members.items()])


def _settings(group: dict[str, Any]) -> dict[str, Any]:
    """A scheduler has changed the rate. One cycle spends most of its time near half of its peak."""
    rate = group["max_lr"] / 2 if "max_lr" in group else group.get("initial_lr", group["lr"])
    return {key: group[key] for key in group if key not in _SCHEDULERS_OWN} | {"lr": float(rate)}


def adam(net: nn.Module) -> optim.Optimizer:
    return optim.AdamW(trained_weights(net), weight_decay=0, fused=True)


def momentum(net: nn.Module) -> optim.Optimizer:
    return optim.SGD(trained_weights(net), momentum=0.9)


def squared_error(output: Tensor, y: Tensor) -> Tensor:
    return functional.mse_loss(output.flatten(), y.flatten().to(output))


def targets_for(loss: Any, y: Tensor, output: Tensor, owner: nn.Module) -> Tensor:
    """The targets as they were given if the loss takes them so, and else in a form that it does."""
    errors, scores = [], output.nan_to_num().detach().requires_grad_()
    for targets in _spellings(y, output):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = loss(scores, targets[: len(output)].to(output.device)).sum()
            _, *others = torch.autograd.grad(
                value, [scores, *trained_weights(owner)], allow_unused=True
            )
        except Exception as error:  # the user's own code
            errors.append(error)
            continue
        if any(gradient is not None for gradient in others):
            raise FitwrightError(
                "The loss reads the network's own weights, and experiments train copies. Leave "
                "that penalty out, or give it as the optimizer's weight_decay."
            )
        return targets
    raise FitwrightError(
        f"The loss cannot take the network's output and these targets: {errors[0]}"
    )


def _spellings(y: Tensor, output: Tensor) -> Iterator[Tensor]:
    yield from (y, y.to(output.dtype))
    if y[0].numel() == output[0].numel():
        yield y.to(output.dtype).reshape(-1, *output.shape[1:])
    elif y[0].numel() == 1:
        yield y.flatten().long()
        yield functional.one_hot(y.flatten().long(), output[0].numel()).to(output.dtype)
