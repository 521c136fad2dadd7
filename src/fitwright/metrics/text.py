"""Scores of tags, answers and translations."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitwright.core.scripts import UNSPACED

_MARKED = re.compile(r"([BIMESLU])(?:[-_](.+))?")
_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Span(NamedTuple):
    first: int  # words
    end: int
    label: str


def are_spans(tags: Sequence[str]) -> bool:
    """Whether a set of tags marks entities, as B-PER, I-PER and O do."""
    return "O" in tags and any(re.fullmatch(r"[BI]|[BIES][-_].+", tag) for tag in tags)


def spans_of(tags: Sequence[str]) -> list[Span]:
    """As CoNLL's scorer reads them: an inside tag that continues nothing begins an entity."""
    spans: list[Span] = []
    is_open = False
    for place, tag in enumerate(tags):
        marked = _MARKED.fullmatch(tag)
        mark, label = (marked[1], marked[2] or "entity") if marked else ("I", tag)
        if tag != "O" and is_open and mark in "IMEL" and spans[-1].label == label:
            spans[-1] = spans[-1]._replace(end=place + 1)
        elif tag != "O":
            spans.append(Span(place, place + 1, label))
        is_open = tag != "O" and mark in "BIM"
    return spans


def entity_scores(
    truths: Sequence[Sequence[str]], given: Sequence[Sequence[str]]
) -> dict[str, float]:
    wanted, found = (
        {(row, span) for row, tags in enumerate(each) for span in spans_of(tags)}
        for each in (truths, given)
    )
    hits = len(wanted & found)
    return {
        "f1": 2 * hits / (len(wanted) + len(found)) if wanted or found else 1.0,
        "precision": hits / max(len(found), 1),
        "recall": hits / max(len(wanted), 1),
    }


def answer_scores(truths: Sequence[Sequence[str]], given: Sequence[str]) -> dict[str, float]:
    """SQuAD's: against the closest of the accepted answers. With none, silence is right."""
    scores = [
        np.max([_overlap(_answer_words(each), _answer_words(answer)) for each in right or [""]], 0)
        for right, answer in zip(truths, given, strict=True)
    ]
    return dict(zip(("f1", "exact_match"), np.mean(scores, 0).tolist(), strict=True))


def translation_scores(truths: Sequence[str], given: Sequence[str]) -> dict[str, float]:
    """chrF and BLEU are sacreBLEU's, from 0 to 100."""
    from sacrebleu import BLEU, CHRF

    whole = "".join(truths)
    is_unspaced = len(re.findall(f"[{UNSPACED}]", whole)) > len(whole) / 4
    bleu = BLEU(tokenize="char" if is_unspaced else "13a", force=True)
    pairs = [(_words(truth), _words(text)) for truth, text in zip(truths, given, strict=True)]
    return {
        "chrf": CHRF().corpus_score(given, [truths]).score,
        "bleu": bleu.corpus_score(given, [truths]).score,
        "error_rate": sum(edits(*pair) for pair in pairs) / max(sum(len(t) for t, _ in pairs), 1),
        "exact_match": float(np.mean([truth == text for truth, text in pairs])),
    }


def edits(one: Sequence[str], other: Sequence[str]) -> int:
    """Levenshtein's distance, a row at a time."""
    places, words = np.arange(len(other) + 1), np.array(other, object)
    row = places
    for word in one:
        above = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (words != word)))
        row = np.minimum.accumulate(above - places) + places
    return int(row[-1])


def _words(text: str) -> list[str]:
    return re.sub(f"([{UNSPACED}])", r" \1 ", text).split()


def _answer_words(text: str) -> list[str]:
    return _words(re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)))


def _overlap(truth: list[str], answer: list[str]) -> tuple[float, float]:
    shared = (Counter(truth) & Counter(answer)).total()
    return 2 * shared / (len(truth) + len(answer)) if truth or answer else 1.0, truth == answer
