"""A network that stays as it is, and its features for a course's rows."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.progress import log
from fitwright.learners.course import Course

FEWEST_ROWS = 24


@dataclass(frozen=True)
class Extractor(ABC):
    """A row's features are taken once for a whole fit, and survive a kill."""

    course: Course

    @property
    @abstractmethod
    def key(self) -> str:
        """The same for extractors that give the same features."""

    @property
    @abstractmethod
    def at_once(self) -> int:
        """The rows between two looks at the clock."""

    @property
    @abstractmethod
    def seconds_for_a_row(self) -> float: ...

    @abstractmethod
    def embed(self, rows: Rows) -> Matrix: ...

    @abstractmethod
    def headed(self, head: nn.Linear) -> nn.Module:
        """The whole network, with that on top of the features and the other columns."""

    @abstractmethod
    def settled(self, options: Any) -> Any:
        """With what was left to the clock filled in."""

    def features(self, rows: Rows) -> Matrix:
        known = self.known
        if len(new := np.array([row for row in rows.tolist() if row not in known], int)):
            hardware = self.course.hardware
            own = np.array_split(new, hardware.processes)[hardware.rank]
            found = self.embed(own) if len(own) else ()
            vectors = (vector for part in hardware.gather(found) for vector in part)
            known |= zip(new.tolist(), vectors, strict=True)
        return np.stack([known[row] for row in rows.tolist()])

    def extract(self, most: int | None, budget: Budget) -> tuple[Rows, bool]:
        """Features for the first rows of the course's order, and whether Ctrl-C ended that."""
        course, order = self.course, self.course.order[:most]
        chunk = self.at_once * course.hardware.processes
        done, logged = 0, time.monotonic()
        try:
            while done < len(order):
                is_late = budget.left < chunk * self.seconds_for_a_row and done >= FEWEST_ROWS
                if course.hardware.agree(is_late) and int(order[done]) not in self.known:
                    break
                self.features(order[done : done + chunk])
                done = min(done + chunk, len(order))
                course.journal.keep(self.key, lambda: self._saved)
                if time.monotonic() > logged + 5:
                    logged = time.monotonic()
                    log.info("         features of %s of %s", f"{done:,}", f"{len(order):,}")
        except KeyboardInterrupt:
            if done < FEWEST_ROWS:
                raise
            course.journal.keep(self.key, lambda: self._saved, now=True)
            return order[:done], True
        course.journal.settle(self.key, lambda: self._saved)
        return order[:done], False

    @property
    def known(self) -> dict[int, Matrix]:
        saved = self.course.journal.recall(self.key) or ((), ())
        return self.course.kept(self.key, lambda: dict(zip(*saved, strict=True)))

    @property
    def _saved(self) -> tuple[list[int], Matrix]:
        return list(self.known), np.stack(list(self.known.values()))
