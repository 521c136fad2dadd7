"""What every method of compress is given for a network, and how it trains it again."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.compression.options import Retraining
from fitwright.learners.portable.tracing import OnWindows
from fitwright.learners.weights import placed
from fitwright.nets.anatomy import copied
from fitwright.training.batches import Batch, Batches
from fitwright.training.hardware import Hardware
from fitwright.training.loop import Loop
from fitwright.training.losses import distillation, row_losses
from fitwright.training.options import Training
from fitwright.training.pace import Pace
from fitwright.training.phases import phase_of

N = TypeVar("N", bound=nn.Module)
USUAL_EPOCHS, FEWEST_STEPS = 20, 200
FRESH_RATE = 3e-3
SPARSE = 0.05  # a layer with this share of zeros has been pruned


@dataclass(frozen=True, eq=False)
class Tutor:
    """Its examples are windows, each with its item's target."""

    teacher: Any
    load: Callable[[Rows], Sequence[Tensor]]  # a net's arguments, on the CPU
    y: Matrix
    offsets: Matrix  # what the other columns add to the scores
    weight: Array
    link: str
    rate: float  # for Adam
    is_pretrained: bool
    hardware: Hardware
    seed: int
    lengths: Array | None = None  # of texts

    @cached_property
    def _answers(self) -> Tensor:
        """The teacher's scores, once a window has come up."""
        return torch.full(self.y.shape, math.nan, device=self.hardware.device)

    def inputs(self, rows: Rows) -> list[Tensor]:
        return [each.to(self.hardware.device) for each in self.load(rows)]

    def placed(self, net: N) -> N:
        """A user's own network may rely on its tensors' usual layout."""
        is_ours = isinstance(self.teacher, OnWindows)
        return placed(net, self.hardware) if is_ours else net.to(self.hardware.device)

    def samples(self, count: int, size: int = 16) -> Iterator[Rows]:
        """So many random windows, in batches."""
        batches = self._batches(size)
        return map(batches.of_step, range(-(-min(count, len(self.y)) // batches.size)))

    def loss(self, options: Retraining, net: nn.Module, rows: Rows) -> Tensor:
        """A net may give several sets of scores, which all learn."""
        inputs, device = self.inputs(rows), self.hardware.device
        y, offsets, weight = (
            torch.tensor(x[rows]).float().to(device) for x in (self.y, self.offsets, self.weight)
        )
        if options.hard < 1 and self._answers[rows].isnan().any():
            with torch.no_grad():
                self._answers[rows] = self.teacher(*inputs).float()

        def of(scores: Tensor) -> Tensor:
            hard = row_losses(
                "squared" if self.link == "identity" else "cross-entropy", self.link, scores, y
            )
            if options.hard == 1:
                return hard
            soft = distillation(
                self.link, scores, self._answers[rows] + offsets, options.temperature
            )
            return torch.lerp(soft, hard, options.hard)

        found = net(*inputs)
        sets = found if isinstance(found, tuple) else (found,)
        return torch.stack([of(each.float() + offsets) * weight for each in sets]).mean()

    def teach(
        self,
        net: nn.Module,
        options: Retraining,
        budget: Budget,
        share: float = 1,
        is_fresh: bool = False,
    ) -> None:
        """For that share of the epochs, or for the time. Pruned weights stay zero."""

        def loss(net: nn.Module, batch: Batch, progress: float) -> Tensor:
            return self.loss(options, net, batch)

        batches = self._batches(32 if self.is_pretrained or len(self.y) < 10_000 else 128)
        steps = batches.steps_in(USUAL_EPOCHS if options.epochs is None else options.epochs)
        pace = Pace(
            math.ceil(share * max(steps, FEWEST_STEPS * (options.epochs is None))), 8, "linear"
        )
        pruned = (w for w in net.parameters() if w.ndim > 1 and (w == 0).float().mean() > SPARSE)
        masks = [(weight, weight != 0) for weight in pruned]
        rate = options.learning_rate or (FRESH_RATE if is_fresh else self.rate)
        phase = phase_of(net, loss, Training(weight_decay=0.01), rate)
        phase = replace(phase, after_step=(lambda _: [w.data.mul_(mask) for w, mask in masks],))
        for layer in net.train().modules():  # the teacher's answers regularise enough
            if isinstance(layer, nn.Dropout):
                layer.eval()
        with self.hardware.own_randomness(self.seed):
            deque(Loop([phase], batches, pace, self.hardware).run(budget.within(budget.left)), 0)
        net.eval().zero_grad()
        if not all(weight.isfinite().all() for weight in net.parameters()):
            raise FitwrightError("The training diverged. Lower it with --set learning_rate=...")

    def _batches(self, size: int) -> Batches:
        return Batches(
            np.arange(len(self.y)), lambda rows: rows, size, self.seed, lengths=self.lengths
        )


@dataclass(frozen=True, eq=False)
class Pupil:
    """A network on its way: from the arguments that the tutor loads, to scores."""

    net: Any
    tutor: Tutor
    speeds: Literal["one", "exits", "widths"] = "one"
    shares: tuple[float, ...] = (1.0,)
    effort: float = 1.0
    graph: Any = None  # once it is more than its net
    made: dict[object, Any] = field(default_factory=dict, init=False)  # from the net as it is

    is_table = False

    @property
    def other_efforts(self) -> tuple[float, ...]:
        """That are worth measuring."""
        return {"one": (), "exits": (0.7, 0.85, 0.99), "widths": self.shares[:-1]}[self.speeds]

    def copy(self) -> Any:
        return self.tutor.placed(copied(self.net))

    def having(self, net: nn.Module) -> "Pupil":
        return replace(self, net=net)

    def kept(self, key: object, make: Callable[[], Any]) -> Any:
        if key not in self.made:
            self.made[key] = make()
        return self.made[key]


def weighty_layers(net: nn.Module) -> list[Any]:
    kinds = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d
    return [layer for layer in net.modules() if isinstance(layer, kinds)]


def matrices(net: nn.Module) -> list[Tensor]:
    recurrent = (
        w for each in net.modules() if isinstance(each, nn.RNNBase) for w in each.parameters()
    )
    return [*(layer.weight for layer in weighty_layers(net)), *(w for w in recurrent if w.ndim > 1)]
