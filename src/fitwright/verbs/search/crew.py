"""The search's trainees on a cluster's workers.

Training is seeded, so a worker that lacks a trainee, because another was lost, repeats its rounds.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, partial
from itertools import count
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from fitwright.core.arrays import Rows
from fitwright.core.budget import single_threaded_blas
from fitwright.core.cluster import HaltedError, Shared
from fitwright.core.stored import TAGS
from fitwright.data.splits import Fold
from fitwright.learners.tables.catalogue import find
from fitwright.learners.tables.lesson import Lesson, Round, TableMethod
from fitwright.learners.tables.run import lessons_of
from fitwright.learners.tables.runtime import Compiled
from fitwright.learners.tables.trainee import Halt, Progress, Trainee
from fitwright.model.model import Predictor
from fitwright.verbs.search.plan import Plan


@dataclass(frozen=True)
class Order:
    """All that it takes to make one trainee."""

    number: int
    method: str
    options: Any
    place: int
    rows: int | None


@dataclass
class Desk:
    """A trainee on a worker, with its model at each look so far."""

    trainee: Trainee
    done: int = 0
    rounds: dict[int, Round] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)  # a model must not be read while it is being trained

    def advance(self, rounds: int) -> Progress:
        with single_threaded_blas:
            progress = self.trainee.advance(rounds, bool)
        assert progress
        self.done += progress[0]
        self.rounds[self.done] = self.trainee.latest
        return progress


@dataclass(frozen=True)
class Stock(Compiled):
    """The rows, which are sent once. A worker's trainees live and go with its copy."""

    whole: Lesson
    folds: list[Fold]
    final: Rows | None

    def advance(self, order: Order, done: int, rounds: int, alive: set[int]) -> Progress:
        for number in self._desks.copy().keys() - alive:
            self._desks.pop(number, None)
        with (desk := self._desk(order, done, is_to_go_on=True)).lock:
            return desk.advance(rounds)

    def predictor(self, order: Order, done: int) -> Predictor:
        with (desk := self._desk(order, done)).lock, single_threaded_blas:
            return desk.rounds[done].predictor()

    def _desk(self, order: Order, done: int, is_to_go_on: bool = False) -> Desk:
        desk = self._desks.get(order.number)
        if desk is None or done not in desk.rounds or (is_to_go_on and done != desk.done):
            lesson = self._lessons[order.place].at_most(order.rows)
            self._desks[order.number] = desk = Desk(
                Trainee(find(order.method), order.options, lesson)
            )
            if done:
                desk.advance(done)
        return desk

    @cached_property
    def _lessons(self) -> list[Lesson]:
        return lessons_of(self.whole, self.folds, self.final, 1)

    @cached_property
    def _desks(self) -> dict[int, Desk]:
        return {}


class Crew:
    """Each lesson has a lane, so its encoders are fitted once, on one worker."""

    def __init__(self, client: Any, plan: Plan) -> None:
        lessons = plan.validation.lessons
        final = np.arange(len(lessons[-1])) if len(lessons) > len(plan.splits) else None
        self.stock = Shared(client, Stock(plan.lesson, plan.splits, final))
        self.pool = ThreadPoolExecutor(len(lessons))  # whose threads only wait
        self.hired: WeakValueDictionary[int, Remote] = WeakValueDictionary()
        self._numbers, self._parts = count(), dict[str, Any]()

    def hire(self, method: TableMethod, options: Any, place: int, rows: int | None) -> "Remote":
        order = Order(next(self._numbers), method.name, options, place, rows)
        self.hired[order.number] = remote = Remote(self, order)
        return remote

    def sharing(self, value: Any) -> Any:
        """Encoders that models shared on a worker arrive as copies, and are made one again."""
        from dask.tokenize import tokenize

        if isinstance(value, tuple):
            return tuple(map(self.sharing, value))
        if type(value) not in TAGS:
            return value
        value = replace(
            value, **{f.name: self.sharing(getattr(value, f.name)) for f in fields(value)}
        )
        is_encoder = ".encoders." in type(value).__module__
        return self._parts.setdefault(tokenize(value), value) if is_encoder else value


class Remote:
    latest: Round

    def __init__(self, crew: Crew, order: Order) -> None:
        self.crew, self.order, self.done = crew, order, 0

    def advance(self, rounds: int, halt: Halt) -> Progress | None:
        crew, order = self.crew, self.order
        asked = order, self.done, rounds, set(crew.hired)
        try:
            progress: Progress = crew.stock.call(order.place, Stock.advance, *asked, halt=halt)
        except HaltedError:
            return None
        self.done += progress[0]
        self.latest = Round(cache(partial(self._predictor, self.done)))
        return progress

    def _predictor(self, done: int) -> Any:
        found = self.crew.stock.call(self.order.place, Stock.predictor, self.order, done)
        return self.crew.sharing(found)
