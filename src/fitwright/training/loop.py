"""The training loop. It knows no method by name: a method is its phases."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Rows
from fitwright.core.budget import Budget
from fitwright.training.batches import Batch, Batches
from fitwright.training.hardware import Hardware, within_memory
from fitwright.training.pace import Pace

Loss: TypeAlias = Callable[[nn.Module, Batch, float], Tensor]  # the last is progress, from 0 to 1
Edit: TypeAlias = Callable[[nn.Module], object]
MOST_TOKENS = 8192  # at once on a CPU, where running out of memory gets the process killed


def trained_weights(net: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in net.parameters() if weight.requires_grad]


@dataclass(frozen=True)
class Phase:
    net: nn.Module
    loss: Loss
    optimizer: torch.optim.Optimizer
    every: int = 1
    edit_grads: tuple[Edit, ...] = ()
    after_step: tuple[Edit, ...] = ()


@dataclass(frozen=True)
class Report:
    """A watcher may stop the training by asking for no more of these."""

    step: int  # how many are done
    progress: float
    losses: tuple[Tensor, ...]  # each phase's latest; left on the device, so that nothing waits


class Loop:
    def __init__(
        self, phases: Sequence[Phase], batches: Batches, pace: Pace, hardware: Hardware
    ) -> None:
        self.phases, self.batches, self.pace, self.hardware = phases, batches, pace, hardware
        self.seconds, self.loading_seconds, self.examples = 0.0, 0.0, 0
        self._first_piece = batches.piece
        self._scaler = hardware.scaler()
        self._groups = [group for phase in phases for group in phase.optimizer.param_groups]
        self._rates = [group["lr"] for group in self._groups]

    def run(self, budget: Budget) -> Iterator[Report]:
        pace, hardware, batches = self.pace, self.hardware, self.batches
        losses = [torch.tensor(math.nan)] * len(self.phases)
        while (progress := pace.progress(hardware.agree(budget.share_spent))) < 1:
            started = time.perf_counter()
            for group, rate in zip(self._groups, self._rates, strict=True):
                group["lr"] = rate * pace.rate(progress)
            hardware.seed(hash((batches.seed, pace.step, hardware.rank)))
            rows = batches.of_step(pace.step)[hardware.rank :: hardware.processes]
            for place, phase in enumerate(self.phases):
                if (pace.step + 1) % phase.every == 0:
                    backward = partial(self._backward, phase, rows, progress)
                    losses[place], batches.piece = within_memory(backward, batches.piece)
                    self._update(phase)
            pace.step += 1
            self.examples += batches.size
            self.seconds += time.perf_counter() - started
            yield Report(pace.step, progress, tuple(losses))

    def _backward(self, phase: Phase, rows: Rows, progress: float, piece: int) -> Tensor:
        phase.net.zero_grad()
        total = torch.zeros((), device=self.hardware.device)
        if self.batches.lengths is not None and self.hardware.device.type == "cpu" and len(rows):
            piece = min(piece, max(1, MOST_TOKENS // self.batches.lengths[rows].max()))
        for some in np.array_split(rows, -(-len(rows) // piece)) if len(rows) else ():
            started = time.perf_counter()
            batch = self.batches.load(some)
            self.loading_seconds += time.perf_counter() - started
            with self.hardware.computing():
                loss = phase.loss(phase.net, batch, progress) * (len(some) / self.batches.size)
            self._scaler.scale(loss).backward()
            total += loss.detach()
        self._shared(phase, total)
        return total

    def _shared(self, phase: Phase, loss: Tensor) -> None:
        """Every process must bring the same tensors, even one whose rows did not reach a weight."""
        if self.hardware.processes > 1:
            weights = trained_weights(phase.net)
            gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
            self.hardware.add_up([loss, *gradients])
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.grad = gradient

    def _update(self, phase: Phase) -> None:
        self._scaler.unscale_(phase.optimizer)
        for edit in phase.edit_grads:
            edit(phase.net)
        self._scaler.step(phase.optimizer)
        self._scaler.update()
        for edit in phase.after_step:
            edit(phase.net)

    def notes(self) -> Iterator[str]:
        if self.batches.piece < self._first_piece:
            yield f"Memory ran out, so each batch went through in pieces of {self.batches.piece}."
        if self.pace.is_hurried:
            yield "Training slowed down and had to be hurried, so its recipe will differ a little."

    def state_dict(self) -> dict[str, Any]:
        return {
            "pace": dict(vars(self.pace)),
            "scaler": self._scaler.state_dict(),
            "phases": [(p.net.state_dict(), p.optimizer.state_dict()) for p in self.phases],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self.pace).update(state["pace"])
        self._scaler.load_state_dict(state["scaler"])
        for phase, (weights, moments) in zip(self.phases, state["phases"], strict=True):
            phase.net.load_state_dict(weights)
            phase.optimizer.load_state_dict(moments)
        self._groups = [group for phase in self.phases for group in phase.optimizer.param_groups]
