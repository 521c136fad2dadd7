"""Answering the requests that arrive during one prediction with the next."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeAlias

Answer: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]  # a result for each row
ROWS_AT_ONCE = 1024


class BusyError(Exception):
    """Too many rows are waiting."""


@dataclass(frozen=True)
class _Job:
    rows: Sequence[Any]
    done: "asyncio.Future[Sequence[Any]]"


class Batcher:
    """No request waits for company: an idle model starts at once."""

    def __init__(self, answer: Answer, most_waiting: int) -> None:
        self.answer, self.most_waiting, self.waiting = answer, most_waiting, 0
        self._jobs: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._worker: asyncio.Task[None] | None = None

    async def __call__(self, rows: Sequence[Any]) -> Sequence[Any]:
        if self.waiting and self.waiting + len(rows) > self.most_waiting:
            raise BusyError
        self._jobs.append(job := _Job(rows, asyncio.get_running_loop().create_future()))
        self.waiting += len(rows)
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await job.done

    async def _work(self) -> None:
        while self._jobs:
            jobs, count = [], 0
            while self._jobs and count < ROWS_AT_ONCE:
                jobs.append(self._jobs.popleft())
                count += len(jobs[-1].rows)
            results = await asyncio.wrap_future(self._thread.submit(self._results, jobs))
            self.waiting -= count
            for job, result in zip(jobs, results, strict=True):
                if not job.done.cancelled():
                    is_error = isinstance(result, Exception)
                    (job.done.set_exception if is_error else job.done.set_result)(result)

    def _results(self, jobs: Sequence[_Job]) -> list[Any]:
        """One request's mistake must not fail its neighbours, so a failed batch is halved."""
        try:
            found = iter(self.answer(list(chain.from_iterable(job.rows for job in jobs))))
            return [list(islice(found, len(job.rows))) for job in jobs]
        except Exception as error:
            if not (half := len(jobs) // 2):
                return [error]
        return self._results(jobs[:half]) + self._results(jobs[half:])
