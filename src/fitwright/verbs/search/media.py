"""Settling, before any decoding, whether a problem is about images or recordings."""

import math
from collections.abc import Mapping
from dataclasses import replace

from fitwright.core.errors import FitwrightError, listing
from fitwright.core.extras import require_nets
from fitwright.data.dataset import media_columns
from fitwright.data.media.decoded import FORMS
from fitwright.data.source import Sheet
from fitwright.learners.catalogue import find
from fitwright.learners.media.methods import PRETRAINED, SIDES
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.sizing import affordable_items


def with_medium(sheet: Sheet, request: Request, roles: Mapping[str, str]) -> Request:
    """The request, with the kind of the column of files, and the size to decode them at."""
    source, methods = sheet.source, [find(name) for name in request.method_names]
    kinds = {sheet.require(name): kind for name, kind in request.options.kinds.items()}
    found = media_columns(sheet, {*request.target, *roles}, kinds) if request.opens_files else {}
    for_tables = [method.name for method in methods if "table" in method.takes]
    if for_tables and source.collection:
        raise FitwrightError(
            f"{listing(for_tables)} can only learn from a table. For images and recordings there "
            "are probe, fine-tune, cnn, image-mlp and more: see `fitwright methods`."
        )
    if found and for_tables and len(for_tables) == len(methods):
        source.note(f"{listing(for_tables)} cannot learn from the files in {listing(found)}.")
        return replace(request, drop=(*request.drop, *found))
    for_text = [method.name for method in methods if method.takes == ("text",)]
    if found and for_text and not source.collection:
        source.note(f"{listing(for_text)} cannot learn from the files in {listing(found)}.")
        return replace(request, drop=(*request.drop, *found))
    if (
        unfit := for_text
        if found
        else [m.name for m in methods if not {"table", "text"} & set(m.takes)]
    ):
        wanted = "text" if found else "images or recordings"
        raise FitwrightError(
            f"{listing(unfit)} is for {wanted}, and {source.name} has no such column."
        )
    if not found:
        return request
    if for_tables:
        raise FitwrightError(f"{listing(for_tables)} cannot be compared with networks in one fit.")
    if len(found) > 1:
        raise FitwrightError(
            f"A model takes one column of files, and {source.name} has {listing(found)}. Leave "
            "the others out with --drop."
        )
    require_nets("" if source.collection else f", or leave {listing(found)} out with --drop.")
    settings = [step.options for step in request.recipe.steps] if request.recipe else []
    settings += [dict(choice.options) for choice in request.choices] or [vars(request.start)]
    sides = [SIDES[method.family] for method in methods] or [SIDES[PRETRAINED]]
    side = request.options.decode_size or max(*sides, *(each.get("size") or 0 for each in settings))
    return request.deciding(kinds=kinds | found, decode_size=side)


def affordable_media(sheet: Sheet, request: Request, seconds: float) -> int | None:
    """How many rows' files can be decoded; None for a table without any."""
    import psutil

    name = next((name for name, kind in request.options.kinds.items() if kind in FORMS), None)
    if name is None or not request.options.decode_size:
        return None
    cells = sheet.cells.column(sheet.require(name))[:: math.ceil(len(sheet) / 200)].to_pylist()
    most = affordable_items(sheet.source.shelf, cells, request.options.decode_size, seconds)
    # A table may hold the files themselves. The machine's size is alike for all of its processes.
    return min(
        most, int(psutil.virtual_memory().total / 4 / (sheet.cells.nbytes / len(sheet) + 500))
    )
