"""Encoders of free text."""

from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders.base import Sample

MOST_SCORES = 16
PENALTY = 2.0
ITERATIONS = 8


@stored("terms")
class Terms:
    """Whether each of the commonest terms is present."""

    chosen: tuple[Array, ...]

    def __call__(self, rows: Features) -> Matrix:
        pairs = zip(rows.texts, self.chosen, strict=True)
        return np.hstack([text[:, terms].toarray() for text, terms in pairs])


def terms(sample: Sample) -> Terms | None:
    texts = sample.features.texts
    most = 400 // max(len(texts), 1)
    ranked = (np.argsort(-text.sum(axis=0), kind="stable")[:most] for text in texts)
    return Terms(tuple(map(np.sort, ranked))) if texts else None


@stored("text-scores")
class TextScores:
    """For each text: what a ridge model on its TF-IDF predicts, and its length."""

    rarity: tuple[Array, ...]  # each term's squared inverse document frequency
    effects: tuple[Matrix, ...]  # each term's weight times its inverse document frequency
    center: Array
    spread: Array

    def __call__(self, rows: Features) -> Matrix:
        parts = []
        for text, rarity, effects in zip(rows.texts, self.rarity, self.effects, strict=True):
            norms = _norms(text, rarity)
            logs = np.log(norms, dtype=float).astype("f4")  # in 32 bits, libraries differ
            parts += [text @ effects / norms, logs]
        return np.asarray((np.hstack(parts) - self.center) / self.spread)


def _norms(text: Any, rarity: Array) -> Matrix:
    return np.asarray(np.sqrt(text @ rarity + 1)[:, None])


def text_scores(sample: Sample) -> TextScores | None:
    if not sample.features.texts:
        return None
    y = sample.y[:, np.sort(np.argsort(-sample.y.var(axis=0), kind="stable")[:MOST_SCORES])]
    y = (y - sample.weight @ y / len(y)).astype(np.float32)
    weight = sample.weight.astype(np.float32)[:, None]
    folds = sample.splitter.inner_folds(4, sample.seed)
    rarities, effects, parts = [], [], []
    for text in sample.features.texts:
        counts = text.sum(axis=0)
        inverse = np.where(counts > 0, 1 + np.log(len(y) / np.maximum(counts, 1)), 0).astype(
            np.float32
        )
        norms = _norms(text, inverse**2)
        tfidf = text.copy()
        tfidf.data = inverse[text.indices] / np.repeat(norms[:, 0], np.diff(text.indptr))
        scores = np.zeros_like(y)
        models = [_ridge(tfidf[f.train], y[f.train], weight[f.train]) for f in folds]
        for fold, model in zip(folds, models, strict=True):
            scores[fold.valid] = tfidf[fold.valid] @ model
        is_partition = folds and sample.splitter.times is None
        final = np.mean(models, axis=0) if is_partition else _ridge(tfidf, y, weight)
        rarities.append(inverse**2)
        effects.append(final * inverse[:, None])
        parts += [scores, np.log(norms)]
    values = np.hstack(parts)
    center, spread = values.mean(axis=0), values.std(axis=0) + np.float32(1e-3)
    encoder = TextScores(tuple(rarities), tuple(effects), center, spread)
    sample.features.encoded[encoder] = (values - center) / spread
    return encoder


def _ridge(x: Any, y: Matrix, weight: Matrix) -> Matrix:
    """Conjugate gradients on all targets at once, which reads the sparse matrix once a step."""
    residual = x.T @ (weight * y)
    solution, direction = np.zeros_like(residual), residual.copy()
    size = np.einsum("ij,ij->j", residual, residual)
    for _ in range(ITERATIONS):
        image = x.T @ (weight * (x @ direction)) + PENALTY * direction
        step = size / (np.einsum("ij,ij->j", direction, image) + 1e-20)
        solution += step * direction
        residual -= step * image
        size, previous = np.einsum("ij,ij->j", residual, residual), size
        direction = residual + size / (previous + 1e-20) * direction
    return np.asarray(solution)
