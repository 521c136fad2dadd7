"""Running the loop while watching held-out rows: early stopping, curves and checkpoints."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fitwright.core.budget import Budget
from fitwright.core.progress import log
from fitwright.training.journal import Journal
from fitwright.training.loop import Loop

PATIENCE = 0.5  # of the whole training, unless the user counts it in looks
LOG_INTERVAL = 5  # seconds


class Curve(NamedTuple):
    points: tuple[tuple[float, float, float], ...] = ()  # epoch, training loss, and held out
    kept_epoch: float = 0.0
    loading_share: float = 0.0
    examples_a_second: float = 0.0


@dataclass
class History:
    """Everything here can go in a checkpoint."""

    looks: list[tuple[int, float, float]] = field(default_factory=list)  # step, training, held-out
    best: int = -1  # the place of the look whose weights are kept
    best_progress: float = 0.0
    weights: dict[str, Tensor] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)  # the looker's own
    ending: str = ""  # "finished", "stalled" or "diverged"
    is_interrupted: bool = False

    def curve(self, loop: Loop) -> Curve:
        epochs, seconds = loop.batches.epochs_in, loop.seconds + 1e-9
        points = tuple((epochs(step), own, held_out) for step, own, held_out in self.looks)
        kept = points[self.best][0] if self.best >= 0 else 0.0
        return Curve(points, kept, loop.loading_seconds / seconds, loop.examples / seconds)


# Given the history's notes, the held-out loss, and whether it is the best so far.
Look = Callable[[dict[str, Any]], tuple[float, bool]]


@dataclass(frozen=True)
class Watcher:
    name: str
    key: str  # in the journal
    net: nn.Module
    look: Look
    every: int  # steps
    patience: int | None
    journal: Journal
    measure: str = "loss"
    starts_well: bool = False  # the weights that it starts with may stay the best

    def train(self, loop: Loop, budget: Budget) -> History:
        """Leaves the net with its best weights. Ctrl-C ends the training, but loses nothing."""
        history = History(weights=self._weights())
        if saved := self.journal.recall(self.key):
            history = History(**saved["history"])
            if not history.ending:
                loop.load_state_dict(saved["loop"])
                # The clock starts as far into the schedule as the steps are.
                done = min(loop.pace.step / loop.pace.steps, 0.99) * loop.pace.is_settled
                whole = budget.left / (1 - done)
                budget = budget if math.isinf(whole) else budget.stretched_back(whole)
            vars(loop.pace).update(saved["loop"]["pace"])
        try:
            if not history.ending:
                history.ending = self._watch(loop, budget, history)
        except KeyboardInterrupt:
            if history.best < 0:
                raise
            self._keep(loop, history, now=True)
            history.is_interrupted = True
        self.net.load_state_dict(history.weights)
        state = {"history": vars(history), "loop": {"pace": dict(vars(loop.pace))}}
        self.journal.settle(self.key, lambda: state)
        return history

    def _watch(self, loop: Loop, budget: Budget, history: History) -> str:
        losses: list[Tensor] = []
        logged = budget.spent
        if self.starts_well and not history.looks:
            self._look(loop, history, losses, 0)
        self.net.train()
        for report in loop.run(budget):
            losses.append(report.losses[0])
            is_due = report.step % self.every == 0
            if ending := is_due and self._look(loop, history, losses, report.progress):
                return ending
            self._keep(loop, history)
            if is_due and budget.spent > logged + LOG_INTERVAL:
                logged, (step, training, held_out) = budget.spent, history.looks[-1]
                where = f"{self.name}, epoch {loop.batches.epochs_in(step):.1f}"
                scores = f"loss {training:.3g}, held-out {self.measure} {held_out:.3g}"
                log.info("         %s: %s", where, scores)
        if losses or not history.looks:
            self._look(loop, history, losses, 1)
        return "finished" if math.isfinite(history.looks[-1][2]) else "diverged"

    def _look(self, loop: Loop, history: History, losses: list[Tensor], progress: float) -> str:
        training = float(torch.stack(losses).mean()) if losses else math.nan
        losses.clear()
        self.net.eval()
        held_out, is_best = self.look(history.notes)
        self.net.train()
        history.looks.append((loop.pace.step, training, held_out))
        if not math.isfinite(held_out):
            return "diverged"
        if is_best or self.patience == 0:
            history.best, history.best_progress = len(history.looks) - 1, progress
            history.weights = self._weights()
        if self.patience is None:
            return "stalled" * (progress - history.best_progress > PATIENCE)
        return "stalled" * (0 < self.patience < len(history.looks) - history.best)

    def _keep(self, loop: Loop, history: History, now: bool = False) -> None:
        self.journal.keep(
            self.key, lambda: {"history": vars(history), "loop": loop.state_dict()}, now
        )

    def _weights(self) -> dict[str, Tensor]:
        return {name: value.detach().clone() for name, value in self.net.state_dict().items()}
