"""A report prints in a terminal, shows in a notebook, and saves as JSON or one offline page."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike, replacing
from fitwright.report.blocks import Block

GENERATOR = b'<meta name="generator" content="Fitwright">'


@dataclass(frozen=True, repr=False)
class Report:
    """`data` holds the figures; each of its keys is also an attribute and an item."""

    title: str
    blocks: Sequence[Block]
    data: Mapping[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("data", ()):
            raise AttributeError(f"This report has no {name!r}.")
        return self.data[name]

    def to_json(self) -> str:
        return json.dumps(_strict(self.data), indent=2, allow_nan=False)

    def to_html(self) -> str:
        from fitwright.report.page import render

        return render(self.title, self.blocks, whole_page=True)

    def save(self, path: PathLike) -> Path:
        check_name(path)
        render = self.to_json if Path(path).suffix.lower() == ".json" else self.to_html
        with replacing(path) as file:
            file.write(render().encode(errors="replace"))
        return Path(path)

    def save_beside(self, model_file: Path) -> Path:
        """Save as the page that goes with a model, never replacing a file that is not our own."""
        endings = chain([".html"], (f".report-{number}.html" for number in count(1)))
        pages = (model_file.with_suffix(ending) for ending in endings)
        return self.save(next(page for page in pages if not page.exists() or _is_ours(page)))

    def including(self, **data: Any) -> "Report":
        return replace(self, data={**self.data, **data})

    def __repr__(self) -> str:
        from fitwright.report.terminal import as_text

        return as_text(self.blocks)

    def _repr_html_(self) -> str:
        from fitwright.report.page import render

        return render(self.title, self.blocks, whole_page=False)


def check_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".json", ".html", ".htm"):
        raise FitwrightError(f"Cannot write {path}. A report's name ends in .html or .json.")


def _is_ours(page: Path) -> bool:
    with suppress(OSError), page.open("rb") as file:
        return GENERATOR in file.read(400)
    return False


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity; they become null."""
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
