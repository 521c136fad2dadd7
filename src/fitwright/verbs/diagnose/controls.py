"""The diagnosis of text models that follow no loss: each is held against a plain control."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.data.splits import Fold
from fitwright.data.words import words_of
from fitwright.model.diagnosis import Conclusion, Experiment, Finding, Remedy
from fitwright.verbs.diagnose.evidence import before_and_after, is_proven, paired
from fitwright.verbs.diagnose.networks.sequences import TextCase

FEWEST_TEXTS, SHORTEST = 30, 20  # the second in characters


def of_vectors(texts: Sequence[str], embed: Callable[[Sequence[str]], Any]) -> Conclusion:
    """Useful vectors put the two halves of a text near each other. So do shared words."""
    if (
        len(texts := [text for text in dict.fromkeys(texts) if len(text) >= SHORTEST])
        < FEWEST_TEXTS
    ):
        doubt = f"Judging vectors takes {FEWEST_TEXTS} texts of {SHORTEST} characters or more."
        return Conclusion("inconclusive", doubt, ())
    halves = [half for text in texts for half in _halves(text)]
    own, plain = _confusions(np.stack(embed(halves))), _confusions(_word_weights(halves))
    description = "From these vectors to shared words, in finding the other half of a text."
    experiment = _compared(description, "share of strangers ranked first", own, plain)
    fact = (
        f"A stranger's half is nearer than a text's own other half {own.mean():.1%} of the time; "
        f"by shared words, {plain.mean():.1%}."
    )
    return _concluded(experiment, fact, "The vectors lose what the words say.", None)


def of_names(own: Array, learned: Array, code: str) -> Conclusion:
    """Each is 1 for a mistake: by the classes' names, and by a model of other labelled rows."""
    description = "From the names to a linear model that learned from other labelled rows."
    experiment = _compared(description, "error rate", own, learned)
    fact = (
        f"The names get {own.mean():.1%} of the texts wrong, and a model that learned from your "
        f"other labels {learned.mean():.1%}."
    )
    remedy = Remedy("Learn from the labels.", code, experiment)
    return _concluded(experiment, fact, "The names do not say what the classes mean.", remedy)


def _concluded(experiment: Experiment, fact: str, fault: str, remedy: Remedy | None) -> Conclusion:
    picture = before_and_after(experiment, "this model", "control")
    if not is_proven(experiment):
        note = Finding("control", fact, False, experiment, picture)
        return Conclusion("healthy", "A plain control does no better, beyond chance.", (note,))
    finding = Finding("model-bias", f"{fault} {fact}", True, experiment, picture, remedy)
    return Conclusion("model-bias", finding.sentence, (finding,), remedy)


def _compared(description: str, measure: str, own: Array, control: Array) -> Experiment:
    rows = np.arange(len(own))
    case = TextCase.of([""] * len(rows), rows, 1 + 0 * rows, rows, Fold(rows, rows), rows[:0], 0)
    return replace(paired(case, description, rows, own, control), measure=measure)


def _halves(text: str) -> tuple[str, str]:
    middle = len(text) // 2
    cut = middle + max(text[middle : middle + SHORTEST // 2].find(" "), 0)
    return text[:cut], text[cut:]


def _word_weights(texts: Sequence[str]) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=lambda text: ["", *words_of(text)]).fit_transform(texts)


def _confusions(halves: Matrix) -> Array:
    """For each first half, the share of the other second halves that are nearer than its own."""
    from sklearn.metrics.pairwise import cosine_similarity

    nearness = cosine_similarity(halves[::2], halves[1::2])
    ahead = np.sign(nearness - nearness.diagonal()[:, None]).sum(axis=1)  # a tie counts as half
    return np.asarray(0.5 + ahead / (len(nearness) - 1) / 2)
