"""Wall-clock time, cores and memory: what a job may spend."""

import math
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

_stopped = 0.0  # the seconds for which the clock has stood still


def now() -> float:
    return time.monotonic() - _stopped


@contextmanager
def clock_stopped(is_stopped: bool = True) -> Iterator[None]:
    """The block counts against no budget."""
    global _stopped
    started = now()
    try:
        yield
    finally:
        _stopped += is_stopped * (now() - started)


@dataclass(frozen=True)
class Budget:
    seconds: float
    started: float = field(default_factory=now)

    @property
    def spent(self) -> float:
        return now() - self.started

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    @property
    def share_spent(self) -> float:
        return self.spent / self.seconds if self.seconds > 0 else math.inf

    def stretched_back(self, seconds: float) -> "Budget":
        """A budget of that length which ends when this one does."""
        return Budget(seconds, self.started + self.seconds - seconds)

    def within(self, seconds: float) -> "Budget":
        """A budget that starts now and ends no later than this one."""
        return Budget(min(seconds, self.left))


def _container_limit(name: str) -> list[int]:
    with suppress(OSError, ValueError):  # no control group, or the word "max"
        return [int(word) for word in (Path("/sys/fs/cgroup") / name).read_text().split()]
    return []


@cache
def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if quota := _container_limit("cpu.max"):
        return max(1, min(allowed or 1, round(quota[0] / quota[1])))
    return allowed or 1


def free_memory() -> int:
    import psutil

    in_use = psutil.Process().memory_info().rss
    allowed = [limit - in_use for limit in _container_limit("memory.max")]
    return int(min([psutil.virtual_memory().available, *allowed]))


class _SingleThreadedBlas:
    """The limit is the whole process's, so only the last of several users may lift it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limit: Any = None

    @cached_property
    def _controller(self) -> Any:
        import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, seen only once loaded)
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


single_threaded_blas = _SingleThreadedBlas()


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """A thread for each core. BLAS keeps to one, so results do not depend on the core count."""
    with single_threaded_blas, ThreadPoolExecutor(cores()) as pool:
        yield pool
