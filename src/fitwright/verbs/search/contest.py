"""The candidates tried so far: starting them, training them within the budget, and taking stock."""

import threading
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from fitwright.core.budget import Budget
from fitwright.core.method import Choice
from fitwright.core.progress import log
from fitwright.learners.tables.catalogue import find
from fitwright.learners.tables.lesson import TableMethod
from fitwright.learners.tables.run import Run
from fitwright.model.record import Step
from fitwright.report.blocks import figure
from fitwright.verbs.search.blending import greedy_shares
from fitwright.verbs.search.crew import Crew
from fitwright.verbs.search.pacing import rows_within
from fitwright.verbs.search.problem import Problem


class Contest:
    """The baseline is always the first run. `shares` and `loss` are those of the blend so far."""

    def __init__(self, problem: Problem, budget: Budget, pool: ThreadPoolExecutor) -> None:
        self.problem, self.budget, self.pool = problem, budget, pool
        client = problem.request.cluster
        self.crew = Crew(client, problem.plan) if client else None
        self.interrupted = threading.Event()
        self.runs: list[Run] = []
        self.shares: dict[Run, float] = {}
        self.loss = np.inf
        self.cut_short: set[Run] = set()
        self._settling: list[Future[None]] = []
        self.begin(Choice("baseline", {})).finish()

    @property
    def has_time(self) -> bool:
        return self.budget.left > 0 and not self.interrupted.is_set()

    @property
    def paused(self) -> list[Run]:
        return [run for run in self.runs if not run.finished]

    def name(self, run: Run) -> str:
        number = [each for each in self.runs if each.method is run.method].index(run) + 1
        return run.method.name + (f" {number}" if number > 1 else "")

    def begin(self, choice: Choice, seconds: float | None = None) -> Run:
        """A run through its first round, on as many rows as fit in `seconds`."""
        method, validation = find(choice.name), self.problem.validation
        options = method.options(**choice.options)
        rows = None if seconds is None else rows_within(seconds, method, options, validation)
        return self._enter(method, options, rows, rounds=1)

    def try_within(self, choice: Choice, seconds: float | None, turn: float = 0) -> None:
        """`seconds` are for its first round. Its failure must not cost the user the others."""
        earlier, first = len(self.runs), self.budget.within(turn)
        try:
            self.extend(self.begin(choice, seconds), first)
        except Exception as error:
            warnings.warn(f"Skipped {choice.name}: {error!r}", RuntimeWarning, stacklevel=1)
            del self.runs[earlier:]

    def extend(self, run: Run, turn: Budget) -> None:
        while not run.finished:
            # The first round of a tree method is nearly all set-up, so it says little of the next.
            is_warming = run.rounds == 1 and run.method.stride > 1
            affordable = max(self.budget.left, 0) / run.round_seconds * (4 if is_warming else 1)
            if rounds := min(run.next_stride, int(affordable)):
                run.advance(rounds, self._map, self._must_halt)
            if not rounds or self._must_halt():
                self._cut(run)
            if turn.left <= 0 and not is_warming:
                break
        self._take_stock(run)

    def repeat(self, step: Step) -> None:
        """Train exactly what a recipe says, however long that takes."""
        method = find(step.method)
        run = self._enter(method, method.options(**step.options), step.rows, step.rounds)
        run.finish()
        self._take_stock(run)

    def close(self) -> None:
        for run in self.paused:
            self._cut(run)
            self._settling.append(self.pool.submit(self._settle, run))
        for settled in self._settling:
            settled.result()

    def _enter(self, method: TableMethod, options: Any, rows: int | None, rounds: int) -> Run:
        hire = self.crew.hire if self.crew else None
        run = Run(method, options, self.problem.validation, rows, hire)
        run.advance(rounds, self._map, self.interrupted.is_set)
        self.runs.append(run)
        return run

    def _map(self, job: Callable[[int], Any], numbers: Iterable[int]) -> list[Any]:
        futures = [(self.crew or self).pool.submit(job, number) for number in numbers]
        try:
            return [future.result() for future in futures]
        except KeyboardInterrupt:
            self.interrupted.set()
            raise
        finally:
            wait(futures)  # a model must not be read while it is still being trained

    def _must_halt(self) -> bool:
        return self.interrupted.is_set() or self.budget.left < -0.2

    def _cut(self, run: Run) -> None:
        if run.best.rounds == run.rounds > 1:
            self.cut_short.add(run)
        run.finish()

    def _settle(self, run: Run) -> None:
        run.settle()
        run.best.predictor(self.problem.train.features.take(slice(1)))  # builds its sessions

    def _take_stock(self, run: Run) -> None:
        if run.finished:  # done now, beside the next candidate, it leaves less to do at the end
            self._settling.append(self.pool.submit(self._settle, run))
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
