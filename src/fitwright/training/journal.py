"""What a fit must remember to resume after a kill: its timed decisions, and its work so far."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from fitwright.core.errors import FitwrightError
from fitwright.core.files import check_output, replacing
from fitwright.core.progress import log
from fitwright.training.hardware import Hardware

T = TypeVar("T")
INTERVAL = 10  # the fewest seconds between two saves
SAVING_SHARE = 0.03  # of the time, at most
_MARK = "fitwright checkpoint 1"


class Journal:
    """Without a path it only keeps several processes in agreement."""

    def __init__(self, hardware: Hardware, path: str | None = None, key: str = "") -> None:
        self._hardware, self._path, self._key = hardware, path and Path(path), key
        self._entries: dict[str, Any] = {}
        self._counts: Counter[str] = Counter()
        self._due = time.monotonic() + INTERVAL
        if self._path:
            check_output(self._path)
            self._entries = hardware.agree(self._read(self._path))

    def recall(self, name: str) -> Any:
        return self._entries.get(name)

    def count(self, name: str) -> int:
        """How often this has been asked, which tells a pilot from the training that follows it."""
        self._counts[name] += 1
        return self._counts[name]

    def decide(self, name: str, choose: Callable[[], T]) -> T:
        """A choice that may depend on the clock, made once for all processes and all attempts."""
        if name not in self._entries:
            self._entries[name] = self._hardware.agree(choose())
        return self._entries[name]  # type: ignore[no-any-return]

    def keep(self, name: str, state: Callable[[], Any], now: bool = False) -> None:
        """Save the state under that name, if a save is due."""
        started = time.monotonic()
        if self._path and not self._hardware.rank and (now or started >= self._due):
            entries = self._entries | {name: state()}
            with replacing(self._path) as file:
                torch.save((_MARK, self._key, _converted(entries, np.ndarray, _wrapped)), file)
            taken = time.monotonic() - started
            self._due = started + max(INTERVAL, taken / SAVING_SHARE)

    def settle(self, name: str, state: Callable[[], Any]) -> None:
        """Finished work, which later saves include."""
        if self._path:
            self._entries[name] = state()

    def close(self) -> None:
        if self._path and not self._hardware.rank:
            self._path.unlink(missing_ok=True)

    def _read(self, path: Path) -> dict[str, Any]:
        if not path.exists():
            return {}
        try:
            mark, key, entries = torch.load(path, "cpu", weights_only=True)
        except Exception:  # another program's file can fail in any way
            mark = None
        if not isinstance(mark, str) or mark != _MARK:
            raise FitwrightError(
                f"{path} is no checkpoint of Fitwright's, and would be overwritten. Move it, or "
                "name another file with --set checkpoint=PATH."
            )
        if key != self._key:
            log.warning("%s is of other data or settings, so this fit starts afresh.", path)
            return {}
        log.info("Resuming from %s.", path)
        return _converted(entries, set, lambda wrapped: wrapped.pop().numpy())  # type: ignore[no-any-return]


def _wrapped(array: Any) -> set[torch.Tensor]:
    """PyTorch's safe loader refuses arrays. A set marks a tensor that was one."""
    return {torch.from_numpy(np.array(array))}


def _converted(value: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return convert(value)
    if isinstance(value, dict):
        return {key: _converted(item, kind, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_converted(item, kind, convert) for item in value)
    return value
