"""Numbers as people write them: 1,234.5 and 1.234,5, $12, (7), 35% and N/A."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitwright.core.arrays import Array
from fitwright.data.cells import as_text, decoded, gap_words
from fitwright.data.source import Sheet, is_text

POINT, COMMA = ".", ","
_CURRENCY = r"(?:[a-z]{0,2}\p{Sc}|\b(?:usd|eur|gbp|chf|jpy|cny|twd)\b|元)"
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
CELLS_EXAMINED = 2000


def _pattern(mark: str) -> str:
    thousands = f"[{COMMA if mark == POINT else POINT} '’]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{2,3}})*{thousands}\d{{3}})"
    return rf"^[+-]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf(?:inity)?)$"


def _flags(mask: pa.Array) -> Array:
    return np.asarray(pc.fill_null(mask, False).to_numpy(zero_copy_only=False))


def _floats(cells: pa.Array) -> Array:
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def is_numeric(cells: pa.Array) -> bool:
    kind = cells.type
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests) or pa.types.is_duration(kind)


class Spellings:
    """The distinct texts of a column, stripped down to sign, digits and marks."""

    def __init__(self, text: pa.Array, gaps: frozenset[str]) -> None:
        encoded = pc.dictionary_encode(text, null_encoding="encode")
        self.of_cell = encoded.indices.to_numpy()
        words = pc.utf8_normalize(pc.fill_null(encoded.dictionary, ""), "NFKC")
        words = pc.utf8_lower(pc.utf8_trim_whitespace(words))
        self.is_gap = _flags(pc.is_in(words, pa.array(list(gaps), words.type)))
        self.is_percent = _flags(pc.ends_with(words, "%"))
        if pc.any(pc.match_substring_regex(words, r"[^0-9.,+-]|\d-$")).as_py():
            for old, new in (
                (rf"\s*{_CURRENCY}\s*|\s*%$|^'", ""),
                ("^[−–]", "-"),
                (r"^\((.+)\)$|^(.*\d)-$", r"-\1\2"),
                ("^true$", "1"),
                ("^false$", "0"),
                ("∞", "inf"),
            ):
                words = pc.replace_substring_regex(words, old, new)
        self.words = words
        self.fits = {
            mark: _flags(pc.match_substring_regex(words, _pattern(mark))) & ~self.is_gap
            for mark in (POINT, COMMA)
        }

    @property
    def evident_mark(self) -> str | None:
        lead = int(self.fits[POINT].sum()) - int(self.fits[COMMA].sum())
        return None if lead == 0 else POINT if lead > 0 else COMMA

    @property
    def is_word(self) -> Array:
        return np.asarray(~(self.is_gap | self.fits[POINT] | self.fits[COMMA]))

    @property
    def is_ambiguous(self) -> Array:
        return _flags(pc.match_substring_regex(self.words, _EITHER_WAY))

    def values(self, mark: str) -> Array:
        digits = pc.replace_substring(self.words.filter(self.fits[mark]), _other(mark), "")
        digits = pc.replace_substring_regex(pc.replace_substring(digits, mark, POINT), "[ '’]", "")
        values = np.full(len(self.words), np.nan)
        values[self.fits[mark]] = _floats(digits)
        return np.where(self.is_percent, values / 100, values)


def _other(mark: str) -> str:
    return COMMA if mark == POINT else POINT


def read_numbers(
    sheet: Sheet, name: str, usual_mark: str | None = None, way_out: str = ""
) -> Array:
    """Floats, with NaN for gaps. A cell that is neither is refused by row and column.

    Given `usual_mark`, each cell is read by itself, and that mark settles the likes of 1,234.
    """
    cells = sheet.cells.column(name)
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return np.asarray(cells.to_numpy(zero_copy_only=False), float)
    if pa.types.is_duration(cells.type):
        return np.asarray(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if is_numeric(cells := decoded(cells)):
        return _floats(cells)
    text, source = as_text(cells), sheet.source
    usual_mark = None if source.options.decimal else usual_mark
    if not source.options.missing and (usual_mark or _known_mark(sheet, name)) == POINT:
        with suppress(pa.ArrowInvalid):
            return _floats(text)
    spellings = Spellings(text, gap_words(source.options))
    mark = usual_mark or _mark(sheet, name, spellings)
    values = spellings.values(mark)
    if usual_mark and not (spellings.fits[mark] | spellings.is_gap).all():
        values = np.where(spellings.fits[mark], values, spellings.values(_other(mark)))
    unreadable = (np.isnan(values) & ~spellings.is_gap)[spellings.of_cell]
    if unreadable.any():
        row = int(unreadable.argmax())
        is_word = spellings.is_word[spellings.of_cell[row]]
        raise sheet.unreadable(
            name,
            row,
            "is not a number" if is_word else f"does not have the column's decimal mark {mark!r}",
            "Correct the cell or, if it stands for no value, list it in --set missing=..."
            + way_out,
        )
    return np.asarray(values[spellings.of_cell])


def _known_mark(sheet: Sheet, name: str) -> str | None:
    source = sheet.source
    if source.options.decimal:
        return POINT if source.options.decimal in ("point", POINT) else COMMA
    if name in source.spelling:
        return source.spelling[name]
    if None not in source.spelling:
        source.spelling[None] = _mark_of_file(sheet) or ""
    return source.spelling[None] or None


def _mark(sheet: Sheet, name: str, spellings: Spellings) -> str:
    """The stated mark; else the one that this column shows; else the one that its file shows."""
    source = sheet.source
    if not source.options.decimal and name not in source.spelling and spellings.evident_mark:
        source.spelling[name] = spellings.evident_mark
    if mark := _known_mark(sheet, name):
        return mark
    if (ambiguous := spellings.is_ambiguous[spellings.of_cell]).any():
        raise sheet.unreadable(
            name,
            int(ambiguous.argmax()),
            "could hold a decimal mark or a thousands separator",
            "Say which with --set decimal=point or --set decimal=comma.",
        )
    return POINT


def _mark_of_file(sheet: Sheet) -> str | None:
    """The mark that the number columns agree on. Commas between cells imply a point."""
    if sheet.source.separator in (COMMA, None):
        return POINT
    marks = set()
    gaps = gap_words(sheet.source.options)
    for cells in sheet.cells.slice(0, CELLS_EXAMINED).columns[:50]:
        if is_text(cells) and not (spellings := Spellings(cells, gaps)).is_word.any():
            marks.add(spellings.evident_mark)
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None
