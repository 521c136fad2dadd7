"""Posing a task on text: reading its examples, and holding some out."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitwright.core import options as checked
from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.progress import log
from fitwright.data import splits
from fitwright.data.dataset import media_columns, read_groups
from fitwright.data.limits import FEWEST_ROWS, MOST_CLASSES
from fitwright.data.sampling import gather
from fitwright.data.source import Sheet
from fitwright.data.splits import Fold, Splitter
from fitwright.data.text import sources
from fitwright.data.text.likeness import copies
from fitwright.data.text.prose import source_columns
from fitwright.learners.catalogue import find
from fitwright.model.tasks.answering import Answering
from fitwright.model.tasks.base import Examples, Task, strings_of
from fitwright.model.tasks.tagging import Tagging
from fitwright.model.tasks.translating import Translating
from fitwright.model.tasks.unlabelled import Embedding, Generating, Naming
from fitwright.verbs.search.request import TEXT_TASKS, Request

BYTES_PER_SECOND, FEWEST_BYTES = 400_000, 2e6  # of budget: what can be tokenised in passing
BYTES_FOR_AN_IMAGE = 25_000  # of text, that take as long
HELD_OUT, MOST_HELD_OUT, MOST_TESTED = 0.1, 1000, 10_000
NEIGHBOURS = 8  # passages of running text that stay together
FOR_ROWS = ("loss", "examples", "alpha")  # options of methods that also classify
UNTRAINED = ("zero-shot", "probe", "word2vec", "glove")  # these follow no held-out loss


@dataclass(frozen=True)
class TextProblem:
    request: Request
    job: Task
    examples: Examples  # training, validation and test examples, in that order
    units: Array  # examples with the same one are never on both sides
    fold: Fold  # its held-out rows are in random order
    test: Array
    validation: str
    notes: tuple[str, ...]


def task_of(data: Any, request: Request) -> str | None:
    """The task on text that is asked for or implied, if any."""
    if request.task in TEXT_TASKS or "zero-shot" in request.method_names:
        return request.task or "classify"
    if request.task:
        return None
    own = (
        tasks[0] for name in request.method_names if (tasks := find(name).tasks)[0] in TEXT_TASKS
    )
    return sources.task_of(data, request.reading) or next(own, None)


def pose_text(
    task: str, data: Any, valid: Any, test: Any, request: Request, seconds: float
) -> TextProblem:
    _check(task, request)
    data = sources.cut_up(data) if task in ("generate", "embed") else data
    parts = sources.parts_of(data)
    data = parts.get("train", data)
    valid, test = (parts.get(n) if x is None else x for n, x in (("valid", valid), ("test", test)))
    source = _opened(data, task, request)
    first = source.peek()
    most = request.options.max_rows or _affordable(
        first, task, math.inf if request.recipe else seconds
    )
    gathered = gather(source, most, request.seed)
    job, notes = _job(task, gathered.sheet, request, sources.is_running_text(data)), []
    log.info("Task: %s, from %s of %s.", task, listing(job.sources), source.name)
    everything = job.examples(gathered.sheet)
    train = everything if task == "classify" else everything.labelled
    if len(train) < (1 if set(request.method_names) & {"zero-shot", "probe"} else FEWEST_ROWS):
        raise FitwrightError(
            f"{source.name} has {len(train)} usable examples; a fit needs {FEWEST_ROWS}."
        )
    if unused := len(everything) - len(train):
        notes.append(
            f"Left out {unused:,} of {len(everything):,} rows that are empty or unlabelled."
        )
    if gathered.rows > most:
        request = request.deciding(max_rows=most)
        notes.append(f"Learned from a random {most:,} of {gathered.rows:,} rows, to fit the time.")
    held, tested = (
        _read(given, job, request, min(count, max(most // 3, 100)), notes)
        for given, count in ((valid, MOST_HELD_OUT), (test, MOST_TESTED))
    )
    units = _units(job, train, gathered.sheet, request)
    fold, validation = _fold(task, train, held, units, request)
    examples = train + held + tested
    units = np.append(units, units.max() + 1 + np.arange(len(held) + len(tested)))
    test_rows = (
        np.random.default_rng(request.seed).permutation(len(tested)) + len(train) + len(held)
    )
    return TextProblem(
        request, job, examples, units, fold, test_rows, validation, (*notes, *source.notes)
    )


def _check(task: str, request: Request) -> None:
    for name in request.method_names:
        find(name).require(task)
    if task in ("classify", "embed") and len(request.method_names) > 1:
        raise FitwrightError(
            f"{listing(request.method_names)} have no score to be compared by. Name one."
        )
    given: dict[str, Any] = {
        "metric": request.metric,
        "order": request.order,
        "weight": request.weight,
    }
    given |= {"target": request.target} if task in ("generate", "embed") else {}
    given |= {"several targets": request.target[1:]}
    unused = checked.changed(replace(request.options, max_rows=None, diagnose=True))
    unused |= {name: 1 for each in request.choices for name in each.options if name in FOR_ROWS}
    if named := [*(name for name, value in given.items() if value), *unused]:
        hint = " Name its text with --set source=NAME." * ("target" in named)
        raise FitwrightError(f"The task {task} on text has no use for {listing(named)}.{hint}")


def _opened(data: Any, task: str, request: Request, job: Task | None = None) -> Any:
    column = next(iter(job.sources if job else request.text.source), "text")
    data = data if isinstance(data, str) else sources.as_table(data, column)
    return sources.open_examples(data, task, column, request.reading)


def _affordable(first: Sheet, task: str, seconds: float) -> int:
    each = 20 + first.cells.nbytes / len(first) / (10 if task == "answer" else 1)  # contexts repeat
    each += BYTES_FOR_AN_IMAGE * bool(task == "translate" and media_columns(first, (), {}))
    return int(max(np.clip(seconds * BYTES_PER_SECOND, FEWEST_BYTES, 1e9) / each, 4 * FEWEST_ROWS))


def _job(task: str, sheet: Sheet, request: Request, is_running: bool) -> Task:
    target, stated = next(iter(request.target), None), request.text.source
    aside = set(map(sheet.require, filter(None, (*request.drop, request.group))))
    if task in ("tag", "answer"):
        return (Tagging if task == "tag" else Answering).of(sheet, target, stated)
    if task == "translate":
        return Translating.of(sheet, target, stated, aside)
    if task != "classify":
        return (Generating if task == "generate" else Embedding)(
            source_columns(sheet, stated, aside), is_running
        )
    target = target and sheet.require(target, "target column")
    settings = request.recipe.steps[0].options if request.recipe else request.choices[0].options
    seen = sorted({text.strip() for text in strings_of(sheet, target)} - {""}) if target else ()
    if not 2 <= len(labels := tuple(dict.fromkeys(settings.get("labels") or seen))) <= MOST_CLASSES:
        raise FitwrightError(
            "zero-shot needs the classes' names, as in --set labels=sport,politics."
        )
    return Naming(source_columns(sheet, stated, aside | {target or ""}), target, labels)


def _read(data: Any, job: Task, request: Request, most: int, notes: list[str]) -> Examples:
    if data is None:
        return Examples("", [], [], np.empty(0, int))
    gathered = gather(_opened(data, job.name, request, job), most, request.seed)
    if not len(examples := job.examples(gathered.sheet).labelled):
        notes.append(f"{examples.name} has no right answers, so it was not scored.")
    notes += gathered.sheet.source.notes
    return examples


def _units(job: Task, train: Examples, sheet: Sheet, request: Request) -> Array:
    units = copies(job.kin(train))
    if getattr(job, "is_running", False):
        return splits.linked_units(train.numbers // min(NEIGHBOURS, 1 + len(train) // 100), units)
    if request.group:
        groups = read_groups(sheet, sheet.require(request.group, "group column"))
        return splits.linked_units(groups[sheet.numbers.searchsorted(train.numbers)], units)
    return units


def _fold(
    task: str, train: Examples, held: Examples, units: Array, request: Request
) -> tuple[Fold, str]:
    rows, random = np.arange(len(train)), np.random.default_rng(request.seed)
    if len(held):
        return Fold(rows, len(train) + random.permutation(len(held))), f"examples of {held.name}"
    if task == "classify":
        labelled = np.flatnonzero([truth is not None for truth in train.truths])
        return Fold(rows, random.permutation(labelled)), "labelled rows; no label was learned from"
    if task == "embed" and set(request.method_names) <= set(UNTRAINED):
        return Fold(rows, rows[:0]), ""
    share = min(HELD_OUT, MOST_HELD_OUT / len(train))
    if not (folds := Splitter(units, np.zeros_like(units)).folds(1, request.seed, share)):
        raise FitwrightError(f"No examples of {train.name} can be held out, because all are alike.")
    return replace(
        folds[0], valid=random.permutation(folds[0].valid)
    ), "examples that were held out"
