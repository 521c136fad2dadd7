"""The settings of the server. This module alone imports nothing of the extra."""

from dataclasses import dataclass

from fitwright.core.options import option


@dataclass(frozen=True)
class ServeOptions:
    max_body: float = option(16.0, "Megabytes in one request.", gt=0)
    max_rows: int = option(10_000, "Rows or files in one request.", ge=1)
    max_queue: int = option(50_000, "Rows that may wait; beyond them, the answer is 503.", ge=1)
