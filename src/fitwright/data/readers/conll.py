"""CoNLL and CoNLL-U files, as a row for each sentence: its text, its words and their tags."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from fitwright.core.errors import FitwrightError
from fitwright.data.readers import text
from fitwright.data.source import ReadOptions

ENDINGS = (".conll", ".conllu", ".iob", ".iob2", ".bio")
SENTENCES_PER_BATCH = 5000
_UNIVERSAL = {"words": 1, "tags": 3, "xpos": 4, "deprel": 7}  # places among CoNLL-U's ten fields
_REMARK = re.compile(r"#\s*([\w.: -]+?)\s*=\s*(\S.*)|# new(doc|par)")


def read_conll(path: Path, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    sentences = _sentences(path, options)
    while batch := list(islice(sentences, SENTENCES_PER_BATCH)):
        yield pa.RecordBatch.from_pylist(batch)


def places_of(words: Sequence[str], whole: str) -> list[tuple[int, int]] | None:
    """Where each word starts and ends. None unless the words, in order, make up the text."""
    places, end = [], 0
    for word in words:
        start = whole.find(word, end)
        if start < 0 or whole[end:start].strip():
            return None
        places.append((start, end := start + len(word)))
    return places


def _sentences(path: Path, options: ReadOptions) -> Iterator[dict[str, Any]]:
    rows: list[list[str]] = []
    stated, width = "", 0
    with text.opened(path, options.encoding) as file:
        for number, line in enumerate(chain(file, [""]), 1):
            line = line.strip(" \t\r\n")
            fields = [each.strip(" ") for each in re.split("\t+" if "\t" in line else " +", line)]
            remark, is_universal = _REMARK.fullmatch(line), width == 10 or ".conllu" in path.name
            may_be_remark = line.startswith("#") and "\t" not in line and not rows
            if may_be_remark and (remark or is_universal or len(fields) > max(width, 2)):
                stated = remark[2] if remark and remark[1] == "text" else stated
            elif line and fields[0] != "-DOCSTART-":
                if len(fields) != (width := width or len(fields)):
                    raise FitwrightError(
                        f"{path.name}, line {number}: {len(fields)} fields, where the first word "
                        f"has {width}. Give each word a line, with its tag last."
                    )
                rows.append(fields)
            elif rows:
                yield _sentence(rows, stated)
                rows, stated = [], ""


def _sentence(rows: list[list[str]], stated: str) -> dict[str, Any]:
    width = len(rows[0])
    places = {"words": 0} | {f"column_{at + 1}": at for at in range(1, width - 1)}
    places |= {"tags": -1} if width > 1 else {}
    if width == 10 and rows[0][0][0].isdigit():
        # Lines numbered 3-4 or 5.1 stand for contractions and for words that were left out.
        rows, places = [row for row in rows if row[0].isdigit()], _UNIVERSAL
    elif width > 2 and [row[0] for row in rows] == [str(at + 1) for at in range(len(rows))]:
        places["words"] = 1  # the first field only counts them
    columns = {name: [row[place] for row in rows] for name, place in places.items()}
    is_true = stated and places_of(columns["words"], stated)
    return {"text": stated if is_true else " ".join(columns["words"]), **columns}
