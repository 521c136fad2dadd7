"""Categories, words and runs of characters, from a graph's raw strings.

ONNX can neither change case nor join strings, so each string becomes its code points first.
"""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.scripts import UNSPACED
from fitwright.data.fingerprints import FACTORS, MIXER, fingerprints, of_pairs
from fitwright.data.levels import UNSEEN, level_of, plain
from fitwright.data.words import INDIC, folded, words_of
from fitwright.verbs.export.graph import Value, sums_by_row

SPACE, STRANGER = ord(" "), 0xFFFF  # which is no character
BETWEEN_WORDS, IN_A_WORD, A_WORD, KINDS = range(4)  # a sign is its code times KINDS, plus its kind
MOST_FROM_ONE = 4  # code points that one character may become, as … becomes three
_AFFIXES = ("", ""), ("", "."), ("", ".0"), ("", ".00"), ("'", "")


@dataclass(frozen=True)
class Characters:
    """Those of a column's cells, end to end, with one space before and after each word."""

    codes: Value
    kinds: Value
    rows: Value
    count: Value  # of the cells

    @staticmethod
    def of(cells: Value, tidied: Mapping[str, str]) -> "Characters":
        """`tidied` says what characters become. Of any other, only its kind is known."""
        graph, (book, several) = cells.graph, _signs(tidied)
        grid = as_characters(
            cells.alike(" ").op("StringConcat", cells).op("StringConcat", cells.alike(" "))
        )
        kept = (~grid.equals("")).flat().places()
        marks, rows = grid.flat().take(kept), kept / grid.size(1)
        kinds = marks.op("RegexFullMatch", pattern=rf"[\pL\pN_{INDIC}]").cast(np.int64)
        kinds = kinds.unless(marks.op("RegexFullMatch", pattern=f"[{UNSPACED}]"), A_WORD)
        signs = marks.looked_up(book, KINDS * STRANGER)
        signs = signs.unless(signs.equals(KINDS * STRANGER), signs + kinds)
        wide = graph.constant(several).take((0 - signs).at_least(0))
        wide = wide + signs.at_least(0).new_axis(1) * np.eye(MOST_FROM_ONE)[0]
        kept = (wide >= 0).flat().places()
        signs, rows = wide.flat().take(kept), rows.take(kept / MOST_FROM_ONE)
        is_repeat = signs.equals(KINDS * SPACE) & signs.equals(_before(signs))
        kept = (~(is_repeat & rows.equals(_before(rows)))).places()
        signs = signs.take(kept)
        return Characters(signs / KINDS, signs % KINDS, rows.take(kept), cells.size())

    @staticmethod
    def of_text(cells: Value, alphabet: set[str] | None) -> "Characters":
        """Without an alphabet, the graph holds a table of every character: about 1.5 MB."""
        tidied = _tidied(folded)
        if alphabet:
            kept = alphabet | {" "}
            tidied = {old: new for old, new in tidied.items() if old != new or new in kept}
        return Characters.of(cells, tidied)

    @cached_property
    def words(self) -> tuple[Value, Value]:
        """The rows and fingerprints of all words, and of all pairs of neighbours."""
        kinds, graph = self.kinds, self.kinds.graph
        starts, ends = (
            kinds.equals(A_WORD) | (kinds.equals(IN_A_WORD) & ~beside(kinds).equals(IN_A_WORD))
            for beside in (_before, _after)
        )
        keys, rows = self._fingerprints(starts, ends), self.rows.only(starts)
        is_pair = rows.equals(_before(rows))
        pairs = of_pairs(_before(keys), keys).only(is_pair)
        return graph.joined([rows, rows.only(is_pair)], 0), graph.joined([keys, pairs], 0)

    def runs(self, longest: int) -> tuple[Value, Value]:
        """The rows and rolling hashes of all runs of 2 to so many characters."""
        running, firsts, rows, keys = self.codes * MIXER, self.rows, [], []
        for _ in range(max(longest, 2) - 1):
            running, firsts = (_before(running) + self.codes) * MIXER, _before(firsts)
            rows.append(self.rows.only(is_inside := firsts.equals(self.rows)))
            keys.append(running.only(is_inside))
        return self.rows.graph.joined(rows, 0), self.rows.graph.joined(keys, 0)

    def wholes(self) -> Value:
        """The fingerprint of each cell, with its spaces."""
        return self._fingerprints(*(~self.rows.equals(f(self.rows)) for f in (_before, _after)))

    def _fingerprints(self, starts: Value, ends: Value) -> Value:
        graph, owners = starts.graph, starts.cast(np.int64).running_sum()
        places = self.codes.size().range() - graph.joined([[0], starts.places()], 0).take(owners)
        terms = self.codes * graph.constant(FACTORS).take(places % len(FACTORS))
        totals = terms.running_sum()
        return totals.only(ends) - (totals - terms).only(starts)


@dataclass(frozen=True)
class Sparse:
    """A matrix with a 1 at each of these rows and columns, in the order of a CSR matrix."""

    rows: Value
    columns: Value
    count: Value  # of the rows

    @staticmethod
    def of(rows: Value, columns: Value, count: Value) -> "Sparse":
        """A column below zero is left out, and a repeat counts once."""
        cells = (rows * 2**32 + columns).only(columns >= 0).op("Unique")
        return Sparse(cells / 2**32, cells % 2**32, count)

    def times(self, matrix: Matrix) -> Value:
        rows = self.rows.graph.constant(matrix.reshape(len(matrix), -1)).take(self.columns)
        return sums_by_row(self.rows, rows, self.count)


def as_characters(cells: Value) -> Value:
    """A row for each cell, padded with empty strings."""
    settings = {"mark": 0, "mincharnum": 1, "pad_value": "", "separators": [""]}
    return cells.op("Tokenizer", domain="com.microsoft", **settings)


def codes_of(cells: Value, book: Mapping[str, int]) -> Value:
    """As `levels.read_codes` gives them, for the spellings that a known level can have."""
    spellings = (spelling for level in book for spelling in spellings_of(level))
    known = {each: book[level] for each in spellings if (level := level_of(each)) in book} | dict(
        book
    )
    padded = [" ".join(["", *spelling.split(), ""]) for spelling in known]
    alphabet = set("".join(padded))
    tidied = {old: new for old, new in _tidied(plain).items() if alphabet.issuperset(new)}
    types = [object, np.int64, np.int64]
    distinct, _, of_cell = cells.graph.several("Unique", [cells], types, sorted=0)
    codes = dict(zip(fingerprints(padded).tolist(), known.values(), strict=True))
    return Characters.of(distinct, tidied).wholes().looked_up(codes, UNSEEN).take(of_cell)


def terms_of(text: Characters, terms: Sequence[str]) -> Sparse:
    """As `words.read_terms` gives them."""
    firsts, spaces, seconds = zip(*(term.partition(" ") for term in terms), strict=True)
    singles = fingerprints(firsts)
    keys = np.where(np.array(spaces) == "", singles, of_pairs(singles, fingerprints(seconds)))
    rows, found = text.words
    return Sparse.of(rows, found.looked_up({key: at for at, key in enumerate(keys)}), text.count)


def spellings_of(level: str) -> Iterator[str]:
    """Those that may be read as the level. Folding has lost its ß and its final sigma."""
    forms = level, level.replace("ss", "ß"), level.upper().lower()
    cases = {
        change(form) for form in forms for change in (str, str.upper, str.title, str.capitalize)
    }
    for case, (before, after), form in product(sorted(cases), _AFFIXES, ("NFC", "NFD")):
        yield unicodedata.normalize(form, before + case + after)  # type: ignore[arg-type]


@cache
def _tidied(tidy: Callable[[str], str]) -> dict[str, str]:
    """What each assigned character becomes, with any white space as a space."""
    marks = (
        m for m in map(chr, range(0x32400)) if unicodedata.category(m) not in ("Cn", "Co", "Cs")
    )
    return {mark: " " if (new := tidy(mark)).isspace() else new for mark in marks}


def _signs(tidied: Mapping[str, str]) -> tuple[dict[str, int], Array]:
    """The sign of each character; or, below zero, a row of the matrix, which is padded with -1."""

    def sign(mark: str) -> int:
        words = words_of(f"0{mark}0")
        return KINDS * ord(mark) + {1: IN_A_WORD, 2: BETWEEN_WORDS}.get(len(words), A_WORD)

    book, several = {}, [[0] + [-1] * (MOST_FROM_ONE - 1)]
    for old, new in tidied.items():
        book[old] = sign(new) if len(new) == 1 else -len(several)
        if len(new) != 1:
            several.append([*map(sign, new), *[-1] * MOST_FROM_ONE][:MOST_FROM_ONE])
    return book, np.array(several, np.int64)


def _before(values: Value) -> Value:
    return values.graph.joined([[-1], values], 0).part(0, -1)


def _after(values: Value) -> Value:
    return values.graph.joined([values, [-1]], 0).part(1)
