"""Progress lines on standard error, through the logger named "fitwright"."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_quiet = ContextVar("quiet", default=False)


def printable(text: str) -> str:
    """The text with control characters spelled out, so that data cannot drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def is_first_process() -> bool:
    """Of those that `accelerate launch` or `torchrun` started. It alone speaks and writes."""
    return "LOCAL_RANK" not in os.environ or os.environ.get("RANK", "0") == "0"


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not _quiet.get() and is_first_process():
            print(printable(record.getMessage()), file=sys.stderr, flush=True)


log = logging.getLogger("fitwright")
log.addHandler(_StandardError())
log.propagate = False
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)


@contextmanager
def quiet() -> Iterator[None]:
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)
