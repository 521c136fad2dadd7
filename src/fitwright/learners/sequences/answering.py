"""Marking the answer in a context of any length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fitwright.core.arrays import Array, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.sequences.practice import Learned, Practice, Training, epochs_for
from fitwright.learners.sequences.skill import IGNORED, Drill, Skill
from fitwright.learners.text.cutting import Window
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import Windows, summed
from fitwright.model.tasks.answering import Answer, Question
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.attention import NEVER
from fitwright.nets.text.tokens import Body, Tokens
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware

WINDOW, LONGEST_ANSWER = 384, 30  # tokens
OVERLAP = 1 / 3  # of the context in a window


@dataclass(frozen=True)
class _Stretch:
    """The part of a context that one window shows."""

    first: int  # its first token's place in the window
    offsets: Array  # each token's start and end in the context

    def marked(self, answer: Answer | None) -> tuple[int, int]:
        """The answer's first and last token; the window's first if it does not hold all of it."""
        if answer is None or answer.start is None or not len(self.offsets):
            return 0, 0
        end = answer.start + len(answer.text)
        if answer.start < self.offsets[0, 0] or end > self.offsets[-1, 1]:
            return 0, 0
        first = self.offsets[:, 1].searchsorted(answer.start, "right")
        return self.first + int(first), self.first + int(self.offsets[:, 0].searchsorted(end)) - 1


class Extractor(Skill):
    kind = "extractor"

    def __init__(self, blueprint: TextBlueprint, body: Body, may_abstain: bool) -> None:
        super().__init__(blueprint, body, may_abstain=may_abstain)

    def forward(self, tokens: Tokens) -> Tensor:
        """(count, 2, length): the scores of each token as the start and as the end."""
        output = self.body.output(tokens)
        scores = torch.stack([output.start_logits, output.end_logits], 1).float()
        return scores + NEVER * ~tokens.mask[:, None]

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        windows, stretches = self._cut(examples.inputs)
        wanted = [next(filter(_is_a_span, truth), None) for truth in examples.truths]
        marks = np.array(
            [s.marked(wanted[row]) for s, row in zip(stretches, windows.owners, strict=True)]
        )

        is_lost = np.array(
            [bool(truth) and not span for truth, span in zip(examples.truths, wanted, strict=True)]
        )
        marks[is_lost[windows.owners]] = IGNORED

        def load(rows: Rows) -> Batch:
            """Of a long context: the windows with the answer, and one without."""
            places, owners = windows.places(rows)
            tickets = torch.rand(len(places)).numpy() + (marks[places, 1] > 0)
            is_kept = tickets >= 1
            for row in range(len(rows)):
                own = np.flatnonzero((owners == row) & ~is_kept)
                is_kept[own[np.argsort(tickets[own])[:1]]] = True
            chosen = places[is_kept]
            labels = (torch.tensor(x, device=self.device) for x in (marks[chosen], owners[is_kept]))
            return windows.padded(chosen, self.device), *labels

        note = (
            f"{is_lost.sum():,} answers are no part of their contexts, and were not learned from."
        )
        return Drill(
            np.minimum(windows.tokens, 2 * self.blueprint.window),
            load,
            (note,) * bool(is_lost.any()),
        )

    def blind(self, lengths: Array) -> Array:
        return np.asarray(2 * np.log(lengths))

    def losses(self, batch: Batch, progress: float) -> Tensor:
        tokens, marks, owners = batch
        by_window = functional.cross_entropy(self(tokens).mT, marks, reduction="none").sum(1)
        return summed(by_window, owners, int(owners[-1]) + 1)

    def answers(
        self, inputs: Sequence[Question], decoding: Decoding, hardware: Hardware
    ) -> list[Answer]:
        windows, stretches = self._cut(inputs)
        scores = windows.through(lambda tokens, _: self(tokens).cpu().numpy(), hardware)
        best: dict[int, tuple[float, Answer]] = {}
        silence = np.full(len(inputs), np.inf)
        for row, stretch, own in zip(windows.owners.tolist(), stretches, scores, strict=True):
            silence[row] = min(silence[row], own[:, 0].sum())
            found = _best_span(own, stretch, inputs[row].context)
            best[row] = max(best.get(row, found), found, key=lambda each: each[0])
        return [
            Answer("") if self.parts["may_abstain"] and score < silence[row] else answer
            for row, (score, answer) in best.items()
        ]

    def _cut(self, questions: Sequence[Question]) -> tuple[Windows, list[_Stretch]]:
        lexicon, stretches = self.blueprint.lexicon, []
        room, contexts = (
            lexicon.room(self.blueprint.window, 2),
            list({q.context for q in questions}),
        )
        encodings = lexicon.tokenizer.encode_batch(contexts, add_special_tokens=False)
        read = {
            context: (each.ids, np.array(each.offsets, int).reshape(-1, 2))
            for context, each in zip(contexts, encodings, strict=True)
        }

        def windows(asked: list[int], context: str) -> Iterator[Window]:
            (ids, offsets), size = read[context], room - len(asked := asked[: room // 3])
            overlap = int(OVERLAP * size)
            for at in range(0, max(len(ids) - overlap, 1), size - overlap):
                framed, kinds, (_, first) = lexicon.framed(asked, ids[at : at + size])
                stretches.append(_Stretch(first, offsets[at : at + size]))
                yield framed, kinds

        pairs = zip(lexicon.ids([each.question for each in questions]), questions, strict=True)
        cut = (list(windows(asked, each.context)) for asked, each in pairs)
        return Windows.of(cut, lexicon.pad), stretches


def extractive(options: Any, practice: Practice, budget: Budget) -> Learned:
    truths = practice.train.truths
    if sum(any(map(_is_a_span, truth)) for truth in truths) < sum(map(bool, truths)) / 2:
        raise FitwrightError(
            "Most answers are no part of their context, so none can be marked there. Try --method "
            "memory-network, or --task translate."
        )
    start = practice.start("answer", "ForQuestionAnswering", options, WINDOW)
    start = start.for_tuning("extractive-qa", options)
    is_taught = "ForQuestionAnswering" in str(start.body.model.config.architectures)  # type: ignore[union-attr]
    skill = Extractor(start.blueprint, start.body, not all(truths))
    settled, epochs = replace(options, backbone=start.name), epochs_for(practice, 8, 2, 200)
    rate = start.rate * (0.3 if is_taught else 1.5)
    return Training("extractive-qa", settled, practice, skill, rate, 8, epochs, True).run(budget)


def _is_a_span(answer: Answer) -> bool:
    return answer.start is not None


def _best_span(scores: Array, stretch: _Stretch, context: str) -> tuple[float, Answer]:
    if not (count := len(stretch.offsets)):
        return -np.inf, Answer("")
    starts, ends = scores[:, stretch.first : stretch.first + count]
    lengths = np.arange(count) - np.arange(count)[:, None]
    pairs = np.where((lengths >= 0) & (lengths < LONGEST_ANSWER), starts[:, None] + ends, -np.inf)
    first, last = np.unravel_index(pairs.argmax(), pairs.shape)
    start, end = int(stretch.offsets[first, 0]), int(stretch.offsets[last, 1])
    start = end - len(context[start:end].lstrip())
    chance = np.exp(pairs[first, last] - np.logaddexp.reduce(scores, axis=1).sum())
    return float(pairs[first, last]), Answer(context[start:end], start, float(chance))
