"""A tag for each word, read off its first token."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Rows
from fitwright.core.budget import Budget
from fitwright.learners.sequences.practice import Learned, Practice, Training, epochs_for
from fitwright.learners.sequences.skill import IGNORED, Drill, Skill
from fitwright.learners.text import bodies
from fitwright.learners.text.cutting import Window
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import Windows, padded, summed
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.model.tasks.tagging import Sentence, Tagged
from fitwright.nets.text.tokens import Body, Tokens
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware

MOST_PIECES = 12  # of one word
SHAPES = 6


class Tagger(Skill):
    """It is also told how each word is capitalised, which many tokenizers forget."""

    kind = "tagger"

    def __init__(self, blueprint: TextBlueprint, body: Body, tags: Sequence[str]) -> None:
        super().__init__(blueprint, body, tags=tuple(tags))
        self.head, self.head_of_shapes = (
            nn.Linear(body.width, len(tags)),
            nn.Embedding(SHAPES, len(tags)),
        )
        nn.init.zeros_(self.head_of_shapes.weight)

    def forward(self, tokens: Tokens, shapes: Tensor) -> Tensor:
        """The scores of every word. `shapes` is IGNORED except at a word's first token."""
        is_first = shapes != IGNORED
        scores = self.head(self.body(tokens)[is_first])
        return scores + self.head_of_shapes(shapes[is_first])  # type: ignore[no-any-return]

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        windows, shapes = self._cut(examples.inputs)
        places = {tag: place for place, tag in enumerate(self.parts["tags"])}
        tags = (places.get(tag, IGNORED) for tag in chain.from_iterable(examples.truths))
        labels = [[IGNORED if shape == IGNORED else next(tags) for shape in own] for own in shapes]

        def load(rows: Rows) -> Batch:
            chosen, owners = windows.places(rows)
            marks = (
                padded([x[at] for at in chosen], IGNORED, self.device) for x in (shapes, labels)
            )
            return (
                windows.padded(chosen, self.device),
                *marks,
                torch.tensor(owners, device=self.device),
            )

        return Drill(windows.tokens, load)

    def losses(self, batch: Batch, progress: float) -> Tensor:
        tokens, shapes, labels, owners = batch
        by_window = self.surprise(self(tokens, shapes), labels, shapes != IGNORED)
        return summed(by_window, owners, int(owners[-1]) + 1)

    def answers(
        self, inputs: Sequence[Sentence], decoding: Decoding, hardware: Hardware
    ) -> list[Tagged]:
        windows, shapes = self._cut(inputs)

        def work(tokens: Tokens, places: Rows) -> Sequence[Tensor]:
            marks = padded([shapes[place] for place in places], IGNORED, self.device)
            chances = self(tokens, marks).float().softmax(1).cpu()
            return chances.split((marks != IGNORED).sum(1).tolist())  # type: ignore[no-any-return]

        chances, places = torch.cat(windows.through(work, hardware)).max(1)
        tags, ends = (
            [self.parts["tags"][at] for at in places.tolist()],
            np.cumsum([len(s.places) for s in inputs]),
        )
        sure = chances.tolist()
        return [Tagged(tags[a:b], sure[a:b]) for a, b in zip([0, *ends], ends, strict=False)]

    def _cut(self, sentences: Sequence[Sentence]) -> tuple[Windows, list[list[int]]]:
        lexicon, words = self.blueprint.lexicon, [sentence.words for sentence in sentences]
        different = list(dict.fromkeys(chain.from_iterable(words)))
        room, shapes = lexicon.room(self.blueprint.window), []
        pieces = {
            word: ids[: min(MOST_PIECES, room)] or [lexicon.pad]
            for word, ids in zip(different, lexicon.ids([f" {w}" for w in different]), strict=True)
        }

        def windows(sentence: list[str]) -> Iterator[Window]:
            done = 0
            while True:
                ids, marks = list[int](), list[int]()
                while (
                    done < len(sentence) and len(ids) + len(own := pieces[sentence[done]]) <= room
                ):
                    marks += [_shape(sentence[done], done)] + [IGNORED] * (len(own) - 1)
                    ids, done = ids + own, done + 1
                framed, kinds, (start,) = lexicon.framed(ids)
                shapes.append(([IGNORED] * start + marks + [IGNORED] * len(framed))[: len(framed)])
                yield framed, kinds
                if done == len(sentence):
                    return

        return Windows.of((list(windows(each)) for each in words), lexicon.pad), shapes


def from_scratch(name: str, options: Any, practice: Practice, budget: Budget) -> Learned:
    texts = [" " + " ".join(sentence.words) for sentence in practice.train.inputs]
    with practice.hardware.own_randomness(practice.seed):
        start = bodies.fresh(name, options, texts, is_folded=False)
        skill = Tagger(start.blueprint, start.body, practice.job.tags)
    epochs = epochs_for(practice, 32, 12, 400)
    return Training(name, options, practice, skill, start.rate, 32, epochs).run(budget)


def tuned(name: str, options: Any, practice: Practice, budget: Budget) -> Learned:
    with practice.hardware.own_randomness(practice.seed):
        start = practice.start("read", "", options).for_tuning(name, options)
        skill = Tagger(start.blueprint, start.body, practice.job.tags)
    settled, epochs = replace(options, backbone=start.name), epochs_for(practice, 16, 5, 150)
    return Training(
        name,
        settled,
        practice,
        skill,
        start.rate * (2 if name == "fine-tune" else 1),
        16,
        epochs,
        True,
        3e-3,
    ).run(budget)


def _shape(word: str, place: int) -> int:
    """Lower case, capitalised or all capitals; and whether it opens the sentence."""
    return 2 * (word[:1].isupper() + (len(word) > 1 and word.isupper())) + (place == 0)
