"""Fitting in other processes, since only a process can be stopped when its time is up."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from queue import Empty, LifoQueue
from typing import Any, TypeVar

from fitwright.core.budget import cores

T = TypeVar("T")
IDLE_SECONDS = 60
MOST_STARTED_EARLY = 8
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_idle: LifoQueue[Any] = LifoQueue()


def _silence() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)


def _load(modules: tuple[str, ...]) -> None:
    for module in modules:
        import_module(module)


def _worker() -> Any:
    from loky import ProcessPoolExecutor

    with suppress(Empty):
        return _idle.get_nowait()
    return ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=_silence, env=_ONE_THREAD)


def warm_up(*modules: str) -> list[Future[None]]:
    """Start the workers now, so that they import while the data is being read."""
    workers = [_worker() for _ in range(min(cores(), MOST_STARTED_EARLY))]
    for worker in workers:
        _idle.put(worker)
    return [worker.submit(_load, modules) for worker in workers]


def in_a_process(seconds: float, function: Callable[..., T], *arguments: Any) -> T:
    from loky import BrokenProcessPool

    worker = _worker()
    try:
        return worker.submit(function, *arguments).result(seconds)  # type: ignore[no-any-return]
    except (TimeoutError, BrokenProcessPool):
        worker.shutdown(wait=False, kill_workers=True)
        worker = None
        raise
    finally:
        if worker:
            _idle.put(worker)


class OneAtATime:
    """For the user's own code, which may neither survive a copy to a process nor share a thread.

    A fit that overruns is left to finish unheeded.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)

    def __call__(self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        future = self._thread.submit(function, *arguments)
        try:
            return future.result(seconds)
        finally:
            future.cancel()
