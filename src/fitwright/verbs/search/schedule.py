"""Spending the budget: start a new candidate, or resume one that is still helping."""

import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitwright.core import options
from fitwright.core.budget import Budget
from fitwright.core.method import Choice
from fitwright.core.progress import log
from fitwright.learners.tables.catalogue import find
from fitwright.learners.tables.run import Run
from fitwright.model.record import Step
from fitwright.report.blocks import figure
from fitwright.verbs.search import portfolio
from fitwright.verbs.search.blending import greedy_shares
from fitwright.verbs.search.pacing import rows_within
from fitwright.verbs.search.problem import Problem

OPENING = 4  # candidates that get a turn before any gets a second
FIRST_TURN = 0.12  # shares of the whole budget
LATER_TURN = 0.06
WORTHWHILE = 3e-4  # the relative fall in the blend's loss that justifies a turn
FIRST_NOVELTY = 0.06  # what new candidates are at first expected to gain over a whole budget
SLOWING = 0.5  # a run's next gains against its latest
FRUITLESS_TRIES = 4
SAFE_CELLS = 3_000_000  # below this, the portfolio's first rounds are too quick to need timing


@dataclass
class Search:
    problem: Problem
    budget: Budget
    pool: ThreadPoolExecutor
    interrupted: threading.Event = field(default_factory=threading.Event)
    runs: list[Run] = field(default_factory=list)
    shares: dict[Run, float] = field(default_factory=dict)
    loss: float = np.inf
    settling: list[Future[None]] = field(default_factory=list)

    def start_with_baseline(self) -> None:
        self._begin(Choice("baseline", {}), None).finish()

    def follow(self, steps: Sequence[Step]) -> None:
        """Train exactly what a recipe says, however long that takes."""
        for step in steps:
            method = find(step.method)
            run = Run(method, method.options(**step.options), self.problem.validation, step.rows)
            self._enter(run, step.rounds).finish()
            self._take_stock(run)

    def compare(self, choices: Sequence[Choice]) -> None:
        """Give each of the user's methods an even share of the time, then share what is over."""
        for place, choice in enumerate(choices):
            turn = self.budget.within(self.budget.left / (len(choices) - place))
            self._extend(self._begin(choice, turn.left / 2), turn)
        while self._has_time() and (waiting := [run for run in self.runs if not run.finished]):
            self._extend(waiting[0], self.budget.within(self.budget.left / len(waiting)))

    def explore(self) -> None:
        shape = self.problem.shape
        reserve = portfolio.candidates(shape)
        for _ in range(OPENING):
            self._try(reserve.pop(0))
        # What a new candidate is expected to gain, as a relative fall in loss each second.
        novelty, fruitless = FIRST_NOVELTY / shape.seconds, 0
        while self._has_time():
            waiting = {run: self._promise(run) for run in self.runs if not run.finished}
            best = max(waiting, key=waiting.__getitem__, default=None)
            can_start = (
                reserve
                and fruitless < FRUITLESS_TRIES + shape.seconds // 20
                and self.budget.left > self._turn(LATER_TURN)
            )
            least = novelty if can_start else WORTHWHILE / self._turn(FIRST_TURN)
            if best and waiting[best] > least:
                self._extend(best, self.budget.within(self._turn(LATER_TURN)))
            elif can_start:
                before, started = self.loss, self.budget.spent
                self._try(self._most_promising(reserve))
                gain = 1 - self.loss / before if before else 0.0
                novelty += (max(gain, 0) / (self.budget.spent - started + 1e-3) - novelty) / 3
                fruitless = 0 if gain > WORTHWHILE else fruitless + 1
            else:
                return

    def _map(self, job: Callable[[int], Any], numbers: Iterable[int]) -> list[Any]:
        futures = [self.pool.submit(job, number) for number in numbers]
        try:
            return [future.result() for future in futures]
        except KeyboardInterrupt:
            self.interrupted.set()
            raise
        finally:
            wait(futures)  # a model must not be read while it is still being trained

    def _has_time(self) -> bool:
        return self.budget.left > 0 and not self.interrupted.is_set()

    def _turn(self, share: float) -> float:
        return share * self.problem.shape.seconds

    def _try(self, choice: Choice) -> None:
        # However short the budget, the first candidate runs: a baseline alone is no model.
        if self._has_time() or len(self.runs) == 1:
            shape, turn = self.problem.shape, self.budget.within(self._turn(FIRST_TURN))
            is_safe = shape.rows * (shape.width + shape.outputs) < SAFE_CELLS
            try:
                self._extend(self._begin(choice, None if is_safe else self.budget.left / 4), turn)
            except Exception as error:  # one candidate must not cost the user all the others
                warnings.warn(f"Skipped {choice.name}: {error!r}", RuntimeWarning, stacklevel=1)
                if self.runs[-1] not in self.shares:  # it had begun, but was never blended
                    self.runs[-1].finish()

    def _most_promising(self, reserve: list[Choice]) -> Choice:
        """Takes the earliest candidate, after favouring the methods that the blend relies on."""

        def delay(place: int) -> float:
            name = reserve[place].name
            tried = [run for run in self.runs if run.method.name == name]
            reliance = sum(self.shares.get(run, 0) for run in tried) if tried else 0.3
            return (1 + place) / (0.1 + reliance)

        return reserve.pop(min(range(len(reserve)), key=delay))

    def _promise(self, run: Run) -> float:
        """The relative fall in the blend's loss that one more second of this run should bring."""
        seconds, losses = np.array(run.history).T
        drop = np.interp(0.7 * seconds[-1], seconds, losses) - losses[-1]
        behind = losses[-1] - min(other.best.loss for other in self.runs)
        share = max(self.shares.get(run, 0), 0.15 if 3 * drop > behind else 0.01)
        return float(SLOWING * share * drop / (0.3 * seconds[-1]) / (self.loss + 1e-12))

    def _begin(self, choice: Choice, seconds: float | None) -> Run:
        """A run through its first round, on as many rows as fit in `seconds`."""
        method, validation = find(choice.name), self.problem.validation
        settings = method.options(**choice.options)
        rows = None if seconds is None else rows_within(seconds, method, settings, validation)
        return self._enter(Run(method, settings, validation, rows), rounds=1)

    def _enter(self, run: Run, rounds: int) -> Run:
        run.advance(rounds, self._map, self.interrupted.is_set)
        self.runs.append(run)
        return run

    def _extend(self, run: Run, turn: Budget) -> None:
        while not run.finished:
            # The first round of a tree method is nearly all set-up, so it says little of the next.
            is_warming = run.rounds == 1 and run.method.stride > 1
            affordable = max(self.budget.left, 0) / (run.round_seconds / (4 if is_warming else 1))
            if rounds := min(run.next_stride, int(affordable)):
                run.advance(rounds, self._map, self._must_halt)
            else:
                run.finish()
            if turn.left <= 0 and not is_warming:
                break
        self._take_stock(run)

    def _must_halt(self) -> bool:
        return self.interrupted.is_set() or self.budget.left < -0.2

    def close(self) -> None:
        for run in self.runs:
            if not run.finished:
                run.finish()
                self.settling.append(self.pool.submit(self._settle, run))
        for settled in self.settling:
            settled.result()

    def _settle(self, run: Run) -> None:
        run.settle()
        run.best.predictor(self.problem.train.features.take(slice(1)))  # builds its sessions

    def _take_stock(self, run: Run) -> None:
        if run.finished:  # done now, beside the next candidate, it leaves less to do at the end
            self.settling.append(self.pool.submit(self._settle, run))
        self._reblend()
        problem = self.problem
        score = figure(problem.metric(problem.outcome(run.best.predicted), problem.plan.weight))
        line = f"{self.budget.spent:5.1f} s  {self.name(run):<20} {problem.metric.name} {score}"
        log.info("%s", line + (f" after {run.best.rounds:,} rounds" if run.best.rounds > 1 else ""))

    def _reblend(self) -> None:
        """A plain average, even for many classes: it is quick, and ranks the runs well enough."""
        loss, weight = self.problem.validation.loss, self.problem.validation.weight
        digests = np.stack([loss.digest(run.best.predicted) for run in self.runs])
        shares = greedy_shares(digests, loss, weight)
        self.shares = dict(zip(self.runs, shares.tolist(), strict=True))
        self.loss = float(loss.of_digests(np.tensordot(shares, digests, 1)) @ weight)

    def name(self, run: Run) -> str:
        number = [each for each in self.runs if each.method is run.method].index(run) + 1
        return run.method.name + (f" {number}" if number > 1 else "")

    def step(self, run: Run, share: float) -> Step:
        return Step(run.method.name, options.changed(run.options), run.best.rounds, run.rows, share)
