"""A Dask cluster, as far as Fitwright needs one: a value sent once, and calls on its workers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib import import_module
from threading import Lock
from typing import Any

from fitwright.core.errors import FitwrightError, listing
from fitwright.core.extras import require_extra
from fitwright.core.progress import log
from fitwright.core.version import __version__

PATIENCE, POLL = 10, 0.25  # seconds: for a connection or a first worker, and between looks
TRIES = 3  # workers that one call may lose before this process makes it


class HaltedError(Exception):
    """The caller stopped waiting."""


@contextmanager
def connected(given: Any) -> Iterator[Any]:
    """From a scheduler's address, or from a client, which is left open. None stays None."""
    if given is None:
        yield None
        return
    require_extra("cluster")
    with _client(given) as client:
        try:
            client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            raise FitwrightError(
                "The cluster has no worker. Start one with `dask worker`."
            ) from None
        # A function of our own could not even be unpacked where Fitwright is missing.
        found = client.run(lambda: import_module("fitwright").__version__, on_error="return")
        if others := [address for address, version in found.items() if version != __version__]:
            raise FitwrightError(
                f"Install Fitwright {__version__} on the workers {listing(others)}."
            )
        log.info(
            "Cluster: %s workers, with %s threads.", len(found), sum(client.nthreads().values())
        )
        yield client


def _client(given: Any) -> AbstractContextManager[Any]:
    from distributed import Client

    if isinstance(given, Client):
        return nullcontext(given)
    try:
        if not isinstance(given, str) or not given.strip():  # Dask would start a cluster of its own
            raise ValueError("that is no address, and no Dask client")
        return Client(given, timeout=PATIENCE, set_as_default=False)  # type: ignore[no-any-return]
    except (OSError, ValueError, RuntimeError) as error:
        raise FitwrightError(
            f"Cannot reach a Dask scheduler at {given!r}: {error}. Give the address that `dask "
            "scheduler` prints, such as tcp://10.0.0.1:8786."
        ) from None


class Shared:
    """A value that each worker has. Calls in one lane go to one worker for as long as it lives, so
    the value may keep what they leave. A call must also work where they have left nothing."""

    def __init__(self, client: Any, value: Any) -> None:
        self.client, self.value, self._lock = client, value, Lock()
        self.threads: dict[str, int] = client.nthreads()
        self._homes: dict[object, str] = {}
        self._sent: Any = None

    def call(
        self,
        lane: object,
        function: Callable[..., Any],
        *arguments: Any,
        halt: Callable[[], bool] = bool,
    ) -> Any:
        """`function(value, *arguments)`. With no worker left, it runs here."""
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        if not self.threads:  # a worker may have come back
            self._look()
        for _ in range(TRIES):
            with suppress(OSError, FutureCancelledError, KilledWorker):
                if not (home := self._home(lane)):
                    break
                future = self.client.submit(
                    function, self._sent, *arguments, workers=[home], pure=False
                )
                if self._is_finished(future, home, halt):
                    return future.result()
            self._look()
        return function(self.value, *arguments)

    def _home(self, lane: object) -> str | None:
        with self._lock:
            if self._homes.get(lane) not in self.threads and self.threads:
                homes = list(self._homes.values())
                self._homes[lane] = min(
                    self.threads, key=lambda w: homes.count(w) / self.threads[w]
                )
            if self.threads and (self._sent is None or self._sent.status != "finished"):
                (self._sent,) = self.client.scatter(
                    [self.value], broadcast=True, hash=False, timeout=PATIENCE
                )
            return self._homes[lane] if self.threads else None

    def _is_finished(self, future: Any, home: str, halt: Callable[[], bool]) -> bool:
        while True:
            try:
                future.exception(POLL)
                return True
            except TimeoutError:
                if halt():
                    raise HaltedError from None
                if home not in self._look():
                    return False

    def _look(self) -> dict[str, int]:
        """The workers that there are now."""
        try:
            threads = self.client.nthreads() if self.client.status == "running" else {}
        except OSError:
            threads = {}
        with self._lock:
            if lost := self.threads.keys() - threads.keys():
                others = "the others" if threads else "this machine"
                log.warning(
                    "Lost the worker %s. Its work is done again by %s.", listing(lost), others
                )
            self.threads = threads
        return threads
