"""A linear model on the words and characters of free text. It needs no network."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError
from fitwright.core.options import option
from fitwright.core.stored import stored
from fitwright.data.fingerprints import MIXER, code_points, fingerprints, of_pairs
from fitwright.data.schema import Features
from fitwright.data.words import folded, words_of
from fitwright.learners.tables.encoders.base import Encoder, side_matrix
from fitwright.learners.tables.encoders.text import Terms
from fitwright.learners.tables.forms import Linear
from fitwright.learners.tables.lesson import BOTH, Lesson, table_method
from fitwright.learners.tables.predictors import Pipeline
from fitwright.model.model import Predictor

BITS = 20  # of a hash; the file holds no word
LONGEST_FOR_CHARACTERS = 400  # the usual text's bytes: a long one has words enough
MOST_WEIGHTS, ROWS_AT_ONCE = 2_000_000, 2000
SIDE_SCALE = 0.3  # of the other columns


@dataclass(frozen=True)
class Ngrams:
    characters: int | None = option(
        None,
        "The longest run of characters; 0 for none. 5, or 0 for long texts, unless set.",
        ge=0,
        le=12,
    )
    alpha: float = option(0.2, "The penalty on the squared weights.", gt=0)


@stored("ngrams")
class Grams:
    """For each text, its words and its characters as two TF-IDF vectors of about unit length."""

    longest: int
    hashes: tuple[Array, ...]
    rarities: tuple[Array, ...]
    beside: tuple[Encoder, ...]

    def __call__(self, rows: Features) -> Any:
        return self.weighted(_present(rows, self.longest), rows)

    def weighted(self, present: list[Any], rows: Features) -> Any:
        from scipy.sparse import csr_array, hstack

        parts = []
        for matrix, hashes, rarity in zip(present, self.hashes, self.rarities, strict=True):
            part = matrix[:, hashes]
            part.data = rarity[part.indices]
            lengths = np.sqrt(part.power(2).sum(axis=1) + 1)
            part.data /= np.repeat(lengths, np.diff(part.indptr))
            parts.append(part)
        return hstack(
            [*parts, csr_array(SIDE_SCALE * side_matrix(self.beside, rows))], format="csr"
        )


@table_method("ngrams", "Linear", BOTH, multilabel=True)
def ngrams(options: Ngrams, lesson: Lesson) -> Predictor:
    """Logistic or ridge regression on the TF-IDF of words, word pairs and runs of characters."""
    rows, longest = lesson.sample.features, options.characters
    if not rows.strings:
        raise FitwrightError("ngrams needs a column of text. Name one with --set kinds=NAME:text.")
    if longest is None:
        longest = 5 * (
            sum(each.nbytes for each in rows.strings) < LONGEST_FOR_CHARACTERS * len(rows)
        )
    present, hashes, rarities = _present(rows, longest), [], []
    for matrix in present:
        counts = np.bincount(matrix.indices, minlength=2**BITS)
        shared = np.flatnonzero(counts > 1)
        most = MOST_WEIGHTS // lesson.y.shape[1] // len(present)
        hashes.append(
            np.sort(shared[np.argsort(-counts[shared], kind="stable")[:most]]).astype("i4")
        )
        rarities.append((1 + np.log(len(rows) / counts[hashes[-1]])).astype(np.float32))
    beside = (e for e in lesson.view("additive").encoders if not isinstance(e, Terms))
    grams = Grams(longest, tuple(hashes), tuple(rarities), tuple(beside))
    x = grams.weighted(present, rows)
    targets = lesson.y.T if lesson.link == "sigmoid" else [lesson.labels]
    weights, biases = zip(*(_line(x, y, lesson, options.alpha) for y in targets), strict=True)
    form = Linear(np.hstack(weights).astype(np.float32), np.concatenate(biases))
    return Pipeline((grams,), form, lesson.link)


def _line(x: Any, y: Array, lesson: Lesson, alpha: float) -> tuple[Array, Array]:
    from sklearn.linear_model import LogisticRegression, Ridge

    if lesson.is_regression:
        model = Ridge(10 * alpha, solver="sparse_cg", tol=1e-3)
    elif np.ptp(y):
        model = LogisticRegression(C=1 / alpha, solver="newton-cg", tol=3e-4)
    else:  # one of several labels, which these rows all share
        return np.zeros((x.shape[1], 1)), np.log([2.0 * len(y)]) * (2 * y[0] - 1)
    model.fit(x, y, lesson.weight)
    weights, bias = np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_).astype(float)
    is_pair = lesson.link == "softmax" and weights.shape[1] == 1  # these rows have just two classes
    return (weights * [-0.5, 0.5], bias * [-0.5, 0.5]) if is_pair else (weights, bias)


def _present(rows: Features, longest: int) -> list[Any]:
    """Sparse matrices with a 1 where a row has a hash: of words, and then of characters."""
    from scipy.sparse import coo_array, vstack

    def matrix(strings: pa.Array, is_words: bool) -> Any:
        texts = strings.to_pylist()
        owners, hashes = _of_words(texts) if is_words else _of_characters(texts, longest)
        ones = np.ones(len(owners), np.float32)
        return coo_array((ones, (owners, hashes)), (len(texts), 2**BITS)).tocsr()

    starts = range(0, len(rows), ROWS_AT_ONCE)
    return [
        vstack([matrix(strings[at : at + ROWS_AT_ONCE], is_words) for at in starts], format="csr")
        for strings in rows.strings
        for is_words in (True, False)[: 1 + bool(longest)]
    ]


def _of_words(texts: list[str]) -> tuple[Array, Array]:
    words = list(map(words_of, texts))
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, words)))
    singles, is_pair = fingerprints(list(chain.from_iterable(words))), rows[1:] == rows[:-1]
    pairs = of_pairs(singles[:-1], singles[1:])[is_pair]
    return np.append(rows, rows[1:][is_pair]), _top_bits(np.append(singles, pairs))


def _of_characters(texts: list[str], longest: int) -> tuple[Array, Array]:
    """A rolling hash over all texts at once."""
    spaced = [" ".join(["", *folded(text).split(), ""]) for text in texts]
    codes, rows = code_points(spaced)
    running, owners, hashes = codes * MIXER, [], []
    for length in range(2, max(longest, 2) + 1):
        running = (running[:-1] + codes[length - 1 :]) * MIXER
        is_inside = rows[: len(running)] == rows[length - 1 :]
        owners.append(rows[: len(running)][is_inside])
        hashes.append(_top_bits(running[is_inside]))
    return np.concatenate(owners), np.concatenate(hashes)


def _top_bits(keys: Array) -> Array:
    return (keys.view(np.uint64) >> np.uint64(64 - BITS)).astype(np.int32)
