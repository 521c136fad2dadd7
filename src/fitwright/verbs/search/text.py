"""Settling whether a table is about its texts, and whether a network is to read them."""

from collections.abc import Mapping
from dataclasses import replace

from fitwright.core.errors import FitwrightError, listing
from fitwright.core.extras import has_nets, require_nets
from fitwright.core.options import changed
from fitwright.data.dataset import Dataset
from fitwright.data.kinds import named_like_a_key
from fitwright.data.media.decoded import FORMS
from fitwright.data.schema import Kind, Schema
from fitwright.data.source import Sheet
from fitwright.data.text.prose import usual_words, varied_columns
from fitwright.learners.catalogue import find
from fitwright.learners.text.choosing import backbone_for
from fitwright.nets import checkpoints
from fitwright.verbs.search.request import Request

SENTENCE, PROSE = 4, 8  # words: of a text on its own, and of one that stands beside other columns
FEWEST_SECONDS = {True: 15, False: 30}  # for a network, by whether there is nothing but text
OFFLINE = (
    "No pretrained network could be fetched, so this model does without. With a connection, or "
    "with --set backbone=FOLDER, few examples go much further."
)


def with_text(sheet: Sheet, request: Request, roles: Mapping[str, str]) -> Request:
    """The request, with those columns as text that few rows would have made categories."""
    kinds = {sheet.require(name): kind for name, kind in request.options.kinds.items()}
    if not request.opens_files or set(kinds.values()) & set(FORMS):
        return request
    aside = {*request.target, *roles, *kinds}
    varied = varied_columns(sheet, aside)
    found = [name for name, words in varied.items() if words >= SENTENCE]
    others = [n for n in sheet.cells.schema.names if n not in aside and not named_like_a_key(n)]
    if wanted := _wanting_text(request):
        if not (found or "text" in kinds.values()):
            found = sorted(varied, key=varied.__getitem__)[-1:]
        if not (found or "text" in kinds.values()):
            raise FitwrightError(
                f"{listing(wanted)} needs a column of text, or of files with images or sound, "
                f"and {sheet.source.name} has none. If it has, use --set kinds=NAME:text."
            )
    elif found != others:
        return request
    texts: dict[str, Kind] = dict.fromkeys(found, "text")
    return request.deciding(kinds=kinds | texts)


def with_reader(request: Request, schema: Schema, train: Dataset, seconds: float) -> Request:
    strings = train.features.strings
    if schema.medium or not strings or not request.opens_files:
        return request
    if any("table" not in find(name).takes for name in request.method_names) or changed(
        request.start
    ):
        require_nets()
        return replace(request, reads_text=True)
    is_alone = len(strings) == len(schema.inputs)
    is_worth = is_alone or max(map(usual_words, strings)) >= PROSE
    if request.method_names or not is_worth or seconds < FEWEST_SECONDS[is_alone]:
        return request
    if not has_nets():
        train.sheet.source.note(
            'A pretrained network could read these texts: pip install ".[nets]".'
        )
        return request
    try:
        checkpoints.find(backbone_for("read", None, *(each.to_pylist() for each in strings)))
    except checkpoints.UnreachableError:
        train.sheet.source.note(OFFLINE)
        return request
    return replace(request, reads_text=True)


def _wanting_text(request: Request) -> list[str]:
    named = (n for n in request.method_names if n == "ngrams" or "table" not in find(n).takes)
    return [*named, *changed(request.start)]
