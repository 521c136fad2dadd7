"""The solvers of the text tasks as data."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.stored import stored
from fitwright.data.words import words_of
from fitwright.learners.tables.runtime import Compiled
from fitwright.model.tasks import answering, tagging, translating  # noqa: F401  (stored forms)
from fitwright.model.tasks.base import Decoding

if TYPE_CHECKING:
    from fitwright.learners.sequences.skill import Skill


@stored("skill")
class StoredSkill(Compiled):
    """Always predicts in 32 bits."""

    kind: str
    blueprint: Any
    parts: dict[str, Any]  # the skill's other arguments
    weights: dict[str, Array]

    @cached_property
    def skill(self) -> "Skill":
        from fitwright.learners.sequences.kinds import restored

        return restored(self)

    def answers(self, inputs: Sequence[Any], decoding: Decoding) -> Sequence[Any]:
        return self.skill.answers(inputs, decoding, self.skill.exact)

    def written(self, prompt: str, count: int, decoding: Decoding, seed: int) -> list[str]:
        with self.skill.exact.own_randomness(seed):
            return self.skill.written(prompt, count, decoding, seed)

    def nearest(self, query: str, count: int) -> list[tuple[str, float]]:
        raise FitwrightError("Only word2vec and glove keep a list of words to search.")


@stored("word-vectors")
class WordVectors:
    """A text's vector is the mean of its known words', and zero without any."""

    words: tuple[str, ...]  # the commonest first
    vectors: Matrix  # of unit length

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def answers(self, inputs: Sequence[str], decoding: Decoding) -> list[Array]:
        known = ([self._places[w] for w in words_of(text) if w in self._places] for text in inputs)
        return [self.vectors[places].sum(axis=0) / max(len(places), 1) for places in known]

    def written(self, prompt: str, count: int, decoding: Decoding, seed: int) -> list[str]:
        raise FitwrightError("Word vectors cannot write. Fit with --task generate.")

    def nearest(self, query: str, count: int) -> list[tuple[str, float]]:
        parts = re.split(r"(?:^|\s)([+-])", query)
        signed = zip(["+", *parts[1::2]], parts[::2], strict=True)
        signs = {word: 1 if sign == "+" else -1 for sign, part in signed for word in words_of(part)}
        if not signs or (strange := [word for word in signs if word not in self._places]):
            raise FitwrightError(
                f"There is no vector for {listing(strange if signs else [query])}."
            )
        goal = sum(sign * self.vectors[self._places[word]] for word, sign in signs.items())
        cosines = self.vectors @ goal / (np.linalg.norm(goal) or 1)
        order = np.argsort(-cosines, kind="stable")[: count + len(signs)]
        found = ((self.words[place], float(cosines[place])) for place in order)
        return [each for each in found if each[0] not in signs][:count]
