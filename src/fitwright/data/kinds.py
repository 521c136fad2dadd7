"""Inferring what kind of thing each column holds."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitwright.core.arrays import Array
from fitwright.core.scripts import UNSPACED
from fitwright.data import dates, words
from fitwright.data.cells import as_text, decoded, gap_words
from fitwright.data.levels import factorize
from fitwright.data.numbers import Spellings, is_numeric, read_numbers
from fitwright.data.schema import Column, Kind
from fitwright.data.source import Sheet

CELLS_EXAMINED = 1000
MOST_LEVELS = 100_000
WAY_OUT = " To read the column another way, use --set kinds=NAME:category."
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|guid)$|^id[\W_])|[a-z]I[Dd]$|編號$|编号$")
_DATE_NAME = re.compile(r"(?i)date|day|datum|fecha|日期|(^|_)dt$")
_CODE = r"^[a-z]+[-_]?\d{3,}$|^\d{4,}[a-z]+$"


def named_like_a_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name))


def infer_column(sheet: Sheet, name: str, stated: Kind | None) -> Column:
    cells = sheet.cells.column(name)
    kind = stated or written_as(sheet, name)
    if kind == "number":
        values = read_numbers(sheet, name, way_out=WAY_OUT)
        kind = stated or _use_of_numbers(name, values)
    if kind == "date" and _is_constant(dates.read_dates(sheet, name, way_out=WAY_OUT)):
        kind = stated or "constant"
    if kind == "category":
        return _category_or_text(name, cells, stated is not None)
    if kind == "text":
        return Column(name, kind, terms=words.common_terms(as_text(cells)))
    keeps_spelling = kind == "date" or sheet.source.in_memory  # a file's decimal mark is its own
    return Column(name, kind, spelling=sheet.source.spelling.get(name) if keeps_spelling else None)


def written_as(sheet: Sheet, name: str) -> Kind:
    """Number, date or category, judged on cells from the whole length of the column."""
    cells = sheet.cells.column(name)
    if is_numeric(cells):
        return "number"
    if dates.is_temporal(decoded(cells)):
        return "date"
    if pa.types.is_dictionary(cells.type):
        return "category"
    filled = as_text(cells).drop_null()
    sample = pc.unique(filled.take(np.arange(0, len(filled), 1 + len(filled) // CELLS_EXAMINED)))
    gaps = gap_words(sheet.source.options)
    spellings = Spellings(sample, gaps)
    if spellings.is_gap.all():
        return "category"
    if _mostly(~spellings.is_word[~spellings.is_gap]) and not _are_codes(spellings):
        return "number"
    texts = [dates.tidy(text) for text in sample.filter(~spellings.is_gap)[:200].to_pylist()]
    is_date = np.array([np.isfinite(dates.readings(text)).any() for text in texts])
    return "date" if _mostly(is_date) else "category"


def _mostly(fits: Array) -> bool:
    """True of all distinct values, or of so many that the rest look like slips to be named."""
    return bool(fits.all() or (fits.sum() >= 10 and fits.mean() >= 0.9))


def _are_codes(spellings: Spellings) -> bool:
    """Digits that are not quantities: 007, or invoice numbers with a C536379 among them."""

    def matches(pattern: str, texts: pa.Array = spellings.words) -> Array:
        return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))

    if matches(r"^0\d{2,}$").any() or matches(r"^\d{17,}$")[~spellings.is_gap].all():
        return not matches(r"[.,]\d").any()
    others = spellings.is_word
    return bool(others.any() and matches(_CODE)[others].all())


def _is_constant(values: Array) -> bool:
    gaps = np.isnan(values)
    return bool(gaps.all() or (not gaps.any() and values.min() == values.max()))


def _use_of_numbers(name: str, values: Array) -> Kind:
    if _is_constant(values):
        return "constant"
    present = values[np.isfinite(values)]
    if not len(present) or (present != np.round(present)).any():
        return "number"
    if named_like_a_key(name):
        return "identifier" if _nearly_unique(len(np.unique(present)), len(present)) else "category"
    if _DATE_NAME.search(name) and present.min() >= 19000101 and present.max() <= 21001231:
        days = np.unique(present)[:1000]
        if np.isfinite([dates.readings(str(int(day))) for day in days]).all():
            return "date"
    is_saved_index = re.fullmatch(r"(?i)column_1|unnamed: 0|index|row ?(number|no)?|no\.?|#", name)
    is_counter = name.lower().endswith("id") and np.ptp(present) < 2 * len(present)
    if (is_saved_index or is_counter) and len(np.unique(present)) == len(values):
        return "identifier"
    return "number"


def _nearly_unique(distinct: int, filled: int) -> bool:
    return filled >= 10 and distinct >= 0.95 * filled


def _category_or_text(name: str, cells: pa.Array, stated: bool) -> Column:
    if not stated and not is_numeric(cells):
        text = as_text(cells).drop_null()
        different = pc.unique(text)
        sample = different[:: 1 + len(different) // 500].to_pylist()
        length = np.mean([phrase_length(value) for value in sample] or [0])
        if len(different) > max(20, len(text) / 2) and length >= 2:
            terms = words.common_terms(different)
            return Column(name, "text" if terms else "identifier", terms=terms)
        if _nearly_unique(len(different), len(text)):
            return Column(name, "identifier")
    levels, of_cell = factorize(cells)
    if len(levels) < 2 and not stated:
        return Column(name, "constant")
    commonest = np.argsort(-np.bincount(of_cell), kind="stable")[:MOST_LEVELS]
    kept = tuple(levels[place] for place in commonest)
    phrases = len(kept) > 50 and np.mean([phrase_length(level) for level in kept[:500]]) >= 2
    terms = words.common_terms(pa.array(kept)) if phrases else ()
    return Column(name, "category", kept, terms)


def phrase_length(text: str) -> float:
    """Words by the spaces between them; in scripts without spaces, two characters make one."""
    return max(len(text.split()), len(re.findall(f"[{UNSPACED}]", text)) / 2)
