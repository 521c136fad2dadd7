"""One method on one lesson, trained some rounds at a time."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias

from fitwright.core.arrays import Matrix
from fitwright.learners.tables.lesson import Lesson, Round, TableMethod

Halt: TypeAlias = Callable[[], bool]
Progress: TypeAlias = tuple[int, Matrix | None]  # the rounds done, and the held-out predictions
# A method that runs others inside it passes this on. A round that was halted is never used.
outer_halt: ContextVar[Halt] = ContextVar("outer_halt", default=lambda: False)


class Training(Protocol):
    """A `Trainee`, here or on another machine."""

    latest: Round

    def advance(self, rounds: int, halt: Halt) -> Progress | None:
        """None once it has been halted."""


class Trainee:
    latest: Round

    def __init__(self, method: TableMethod, options: Any, lesson: Lesson) -> None:
        self._rounds, self._held_out = method.train(options, lesson), lesson.held_out
        self._predicted: Matrix | None = None

    def advance(self, rounds: int, halt: Halt) -> Progress | None:
        done = 0
        while done < rounds and not halt():
            token = outer_halt.set(halt)
            try:
                following = next(self._rounds, None)
            finally:
                outer_halt.reset(token)
            if following is None:
                break
            self.latest, done = following, done + 1
        if halt():
            return None
        if done and self._held_out is not None:
            self._predicted = self.latest.predict(self._held_out)
        return done, self._predicted
