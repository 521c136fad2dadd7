"""Measurements on one training: its gradients, its units, and how it answers to the step size."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Array
from fitwright.core.budget import Budget
from fitwright.nets.anatomy import copied, watching
from fitwright.training.batches import Batch, Batches
from fitwright.training.hardware import Hardware
from fitwright.training.loop import Loop, Phase
from fitwright.training.pace import Pace

RATES = np.geomspace(1e-6, 100, 49)  # of the range test
STEPS_WATCHED = 16
WEIGHTED = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


@dataclass(frozen=True)
class Specimen:
    """Neither net is ever changed: every measurement is made on a copy."""

    start: nn.Module
    end: nn.Module | None  # None if the training diverged
    phase: Callable[[nn.Module], Phase]
    batches: Batches
    hardware: Hardware
    rows: int  # in the batch on which everything is measured

    @cached_property
    def batch(self) -> Batch:
        with self.hardware.own_randomness(0):
            return self.batches.load(
                np.random.default_rng(0).permutation(self.batches.rows)[: self.rows]
            )

    @cached_property
    def rate(self) -> float:
        return float(max(group["lr"] for group in self.phase(self.start).optimizer.param_groups))

    def loss(self, net: nn.Module) -> Tensor:
        """In training mode, with the same units dropped each time."""
        with self.hardware.own_randomness(0):
            return self._loss(net.train(), self.batch, 0.0)

    def gradients(self, net: nn.Module) -> dict[str, Tensor]:
        """Of the weights that join units, which leaves out biases and norms."""
        net = copied(net)
        weights = {n: w for n, w in net.named_parameters() if w.requires_grad and w.ndim > 1}
        if not weights or not (loss := self.loss(net)).requires_grad:
            return {}
        found = torch.autograd.grad(loss, list(weights.values()), allow_unused=True)
        return {name: each for name, each in zip(weights, found, strict=True) if each is not None}

    def lengths(self, net: nn.Module) -> dict[str, float]:
        gradients = self.gradients(net).items()
        return {
            name.removesuffix(".weight"): float(each.double().norm()) for name, each in gradients
        }

    def dead_shares(self, net: nn.Module) -> dict[str, float]:
        """For each layer but the first, the share of its inputs that are zero for every row."""
        net, shares = copied(net), dict[str, float]()
        names: dict[nn.Module, str] = {
            layer: name for name, layer in net.named_modules() if isinstance(layer, WEIGHTED)
        }

        def see(layer: nn.Module, x: Any, y: Any) -> None:
            units = x.movedim(-1 if isinstance(layer, nn.Linear) else 1, 0).flatten(1)
            shares.setdefault(names[layer], float((units == 0).all(1).float().mean()))

        with torch.no_grad(), watching(list(names), see):
            self.loss(net)
        return dict(list(shares.items())[1:])

    def loudest(self, net: nn.Module) -> float:
        """The greatest finite value that any layer puts out."""
        net, peaks = copied(net), [0.0]
        layers = [layer for layer in net.modules() if isinstance(layer, WEIGHTED)]
        with (
            torch.no_grad(),
            watching(layers, lambda _, x, y: peaks.append(float(y.nan_to_num().abs().max()))),
        ):
            self.loss(net)
        return max(peaks)

    def range_test(self, budget: Budget) -> Array | None:
        """The loss as the step size rises through `RATES`, until it blows up (Smith, 2017)."""
        net, losses = copied(self.start), []
        for _ in self._steps(net, _Rising(len(RATES), first=self.rate)):
            with torch.no_grad():
                losses.append(float(self.loss(net)))
            if not losses[-1] < losses[0] + 3 * abs(losses[0]):
                break
            if budget.left < 0:
                return None
        return np.nan_to_num(losses, nan=np.inf, posinf=np.inf)

    def bouncing(self) -> tuple[float, float]:
        """As training goes on: the usual cosine between successive gradients, and their length."""
        assert self.end is not None
        net = copied(self.end)
        gradients = [
            torch.cat([each.flatten() for each in self.gradients(net).values()])
            for _ in self._steps(net, Pace(STEPS_WATCHED))
        ]
        cosines = [
            float(torch.cosine_similarity(one, other, 0)) for one, other in pairwise(gradients)
        ]
        return float(np.median(cosines)), float(
            np.median([float(each.norm()) for each in gradients])
        )

    @cached_property
    def _loss(self) -> Callable[..., Tensor]:
        return self.phase(self.start).loss

    def _steps(self, net: nn.Module, pace: Pace) -> Iterator[object]:
        with self.hardware.own_randomness(0):
            yield from Loop(
                [self.phase(net.train())], replace(self.batches), pace, self.hardware
            ).run(Budget(math.inf))


@dataclass
class _Rising(Pace):
    first: float = 1.0  # the optimizer's own step size

    def rate(self, progress: float) -> float:
        return float(RATES[self.step] / self.first)
