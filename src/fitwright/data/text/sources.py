"""Opening what a text task is given: annotated files, plain text, bare strings or any table."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from fitwright.core.errors import FitwrightError, listing
from fitwright.data.media.collection import part_named
from fitwright.data.readers import conll, files, squad, text
from fitwright.data.reading import are_strings, open_source
from fitwright.data.source import ReadOptions, Source

PLAIN = (".txt", ".text", ".md", ".rst")
PASSAGE = 400  # characters
FEW_TEXTS = 20
TEXTS_PER_BATCH = 20_000


class Passages(list[str]):
    """Of running text that was given in memory."""


def cut_up(data: Any) -> Any:
    """A text or a few long ones are learned as if they were files."""
    texts = [data] if isinstance(data, str) and "\n" in data else data
    is_few = isinstance(texts, list) and len(texts) < FEW_TEXTS and are_strings(texts)
    if not is_few or sum(len(str(text)) for text in texts) < FEW_TEXTS * PASSAGE:
        return data
    return Passages(_passages(line for text in texts for line in f"{text}\n".splitlines(True)))


def task_of(data: Any, options: ReadOptions) -> str | None:
    """The task that a file's format implies."""
    if not isinstance(data, str | os.PathLike) or "\n" in str(data):
        return None
    path = Path(data)
    if path.is_dir():
        return "tag" if any(map(_is_conll, islice(path.iterdir(), 20))) else None
    if not path.is_file():
        return None
    if files.format_of(path) == ".json":
        with files.naming_failures(path):
            return "answer" if squad.is_squad(path, options) else None
    return "tag" if _is_conll(path) else None


def parts_of(data: Any) -> dict[str, Path]:
    """The files of a folder that are named train, dev and test, if the first is among them."""
    if not (isinstance(data, str | os.PathLike) and Path(data).is_dir()):
        return {}
    parts: dict[str, Path] = {}
    for path in sorted(Path(data).iterdir()):
        is_data = files.format_of(path) in (*PLAIN, *files.ENDINGS) and path.name[0] != "."
        if is_data and (part := part_named(path.name)) and parts.setdefault(part, path) != path:
            raise FitwrightError(
                f"{data} has two files for {part}: {listing([parts[part].name, path.name])}. "
                "Name the files instead of their folder."
            )
    return parts if "train" in parts else {}


def open_lines(data: Any, column: str, options: ReadOptions) -> Source:
    """For predicting: each string, or each line of a plain file, is a row."""
    return _opened(data, options, partial(_plain, column, _lines))


def open_examples(data: Any, task: str, column: str, options: ReadOptions) -> Source:
    """For learning and scoring, where a plain file is CoNLL, running text or a table."""
    if task in ("generate", "embed"):
        return _opened(data, options, partial(_plain, column, _passages))
    return _opened(
        data, options, conll.read_conll if task == "tag" else None, (*conll.ENDINGS, ".txt")
    )


def as_table(data: Any, column: str) -> Any:
    """A lone string is a text unless it ends like a data file, and a list of strings always is."""
    if isinstance(data, str):
        is_path = "\n" not in data and re.search(r"\.\w+$", data) and len(data) < 1000
        is_path = is_path and files.format_of(Path(data)) in (*PLAIN, *files.ENDINGS)
        return data if is_path else {column: [data]}
    is_row = column in getattr(data, "axes", [()])[0]  # of a pandas frame
    return {column: list(data)} if are_strings(data) and not is_row else data


def is_running_text(data: Any) -> bool:
    return isinstance(data, Passages) or bool(_files(data, PLAIN))


def _opened(
    data: Any, options: ReadOptions, plain: files.Reader | None, endings: tuple[str, ...] = PLAIN
) -> Source:
    if plain and (paths := _files(data, endings)):
        sources = (files.read_file(path, options, plain) for path in paths)
        batches = (batch for source in sources for batch in source.batches)
        return Source(Path(data).name, batches, options)
    return open_source(data, options)


def _files(data: Any, endings: tuple[str, ...]) -> list[Path]:
    """The file, or those in the folder, except what only accompanies them."""
    if not isinstance(data, str | os.PathLike):
        return []
    if not (path := Path(data)).is_dir():
        return [path] * (files.format_of(path) in endings)
    found = (each for each in sorted(path.rglob("[!.]*")) if files.format_of(each) in endings)
    own = (each for each in found if not re.match("(?i)readme|licen[cs]e|copying", each.name))
    return [each for each in own if each.is_file() and each.stat().st_size]


def _is_conll(path: Path) -> bool:
    return files.format_of(path) in conll.ENDINGS


def _plain(column: str, cut: Any, path: Path, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    with text.opened(path, options.encoding, newline=None) as file:
        texts = cut(file)
        while batch := list(islice(texts, TEXTS_PER_BATCH)):
            yield pa.record_batch({column: pa.array(batch, pa.string())})


def _lines(file: Iterable[str]) -> Iterator[str]:
    return (line.removesuffix("\n") for line in file)


def _passages(file: Iterable[str]) -> Iterator[str]:
    """Of about equal length, and cut before a space or after a line. Joined, they are the file."""
    passage = ""
    for line in file:
        for piece in re.findall(rf"(?s).{{1,{PASSAGE // 2}}}(?=\s|$)|.{{1,{PASSAGE // 2}}}", line):
            if len(passage) + len(piece) > PASSAGE and piece != "\n":
                yield passage
                passage = ""
            passage += piece
    yield from [passage] * bool(passage.strip())
