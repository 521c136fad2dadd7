"""What all translators share, whether they were trained from scratch or before."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from fitwright.core.arrays import Matrix
from fitwright.learners.sequences.skill import Skill
from fitwright.learners.text.cutting import chunks
from fitwright.learners.text.lexicon import Lexicon
from fitwright.model.mistakes import QUOTING
from fitwright.model.tasks.answering import sentences_of
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.report.blocks import Heat
from fitwright.training.hardware import Hardware

BEAMS, MAPS, LONGEST_MAPPED = 4, 2, 24
SPARE = 8  # tokens


class Writer(Skill):
    """A source that outgrows the window is translated a sentence at a time."""

    def write(
        self, sources: Sequence[Any], decoding: Decoding, hardware: Hardware
    ) -> list[list[int]]:
        raise NotImplementedError

    def attention(self, source: Any, written: list[int]) -> tuple[list[str], Matrix] | None:
        """The source's tokens, and their weight for each token that was written."""
        raise NotImplementedError

    @property
    def target(self) -> Lexicon:
        return self.parts.get("target", self.blueprint.lexicon)  # type: ignore[no-any-return]

    def sources(self, inputs: Sequence[Any]) -> list[list[Any]]:
        """The pieces of each input that are translated on their own."""
        lexicon = self.blueprint.lexicon
        before = lexicon.ids([self.parts.get("instruction", "")])[0]
        room = max(lexicon.room(self.blueprint.window) - len(before), 1)

        def pieces(text: str, ids: list[int]) -> list[Any]:
            parts = (
                lexicon.ids([f" {each}" for each in sentences_of(text)])
                if len(ids) > room
                else [ids]
            )
            return [
                lexicon.framed([*before, *part])[0] for own in parts for part in chunks(own, room)
            ]

        ids = lexicon.ids([f" {text}" for text in inputs])
        return [
            pieces(text, own) if text.strip() else [] for text, own in zip(inputs, ids, strict=True)
        ]

    def pairs(
        self, inputs: Sequence[Any], targets: list[list[int]]
    ) -> tuple[list[Any], list[list[int]], tuple[str, ...]]:
        """For training. A long source's first piece gets its share of the target."""
        pieces, longest = self.sources(inputs), self.parts["longest"]
        shares = [len(own[0]) / sum(map(len, own)) if own else 1 for own in pieces]
        kept = [
            ids[: min(round(share * len(ids)), longest - 2)]
            for ids, share in zip(targets, shares, strict=True)
        ]
        count = sum(len(own) < len(ids) for own, ids in zip(kept, targets, strict=True))
        note = (
            f"{count:,} examples outgrow the window, and only their start was learned. Raise size."
        )
        return (
            [own[0] if own else self.target.framed([])[0] for own in pieces],
            kept,
            (note,) * bool(count),
        )

    def limit(self, source: Any, decoding: Decoding) -> int:
        """A net that has lost its way must not write on for as long as the longest target."""
        by_source = math.ceil(self.parts["growth"] * len(source)) + SPARE
        return decoding.length or int(min(by_source, self.parts["longest"]))

    def answers(
        self, inputs: Sequence[Any], decoding: Decoding, hardware: Hardware
    ) -> list[str | None]:
        with hardware.own_randomness(0):
            return self._translated(inputs, decoding, hardware)

    def written(self, prompt: str, count: int, decoding: Decoding, seed: int) -> list[str]:
        return [text or "" for text in self._translated([prompt] * count, decoding, self.exact)]

    def exhibits(self, examples: Examples, decoding: Decoding) -> Iterator[Heat]:
        sources = (own[0] for own in self.sources(examples.inputs[: 4 * MAPS]) if own)
        for source in sorted(sources, key=lambda each: len(each) > LONGEST_MAPPED)[:MAPS]:
            written = self.write([source], _settled(decoding), self.exact)[0][:LONGEST_MAPPED]
            with torch.no_grad():
                found = written and self.attention(source, written)
            if found:
                labels, weights = found[0][: 2 * LONGEST_MAPPED], found[1][:, : 2 * LONGEST_MAPPED]
                shares = np.round(weights / weights.max(), 2).tolist()
                caption = f"Where each written token looks. {QUOTING}"
                yield Heat("Attention", labels, spelled(self.target, written), shares, caption)

    def _translated(
        self, inputs: Sequence[Any], decoding: Decoding, hardware: Hardware
    ) -> list[str | None]:
        sources = self.sources(inputs)
        flat = [piece for own in sources for piece in own]
        texts = map(
            self.target.text, self.write(flat, _settled(decoding), hardware) if flat else ()
        )
        return [
            None if given is None else " ".join(next(texts).strip() for _ in own)
            for given, own in zip(inputs, sources, strict=True)
        ]


def spelled(lexicon: Lexicon, ids: Sequence[int]) -> list[str]:
    return [lexicon.tokenizer.decode([token], skip_special_tokens=False) for token in ids]


def proportions(
    sources: Sequence[Any], targets: Sequence[Sequence[int]], most: int
) -> dict[str, Any]:
    """The longest target, and the most target tokens for one of a source's."""
    growth = max(
        len(target) / (len(source) + 2) for source, target in zip(sources, targets, strict=True)
    )
    return {"longest": min(max(map(len, targets)) + SPARE, most), "growth": growth}


def _settled(decoding: Decoding) -> Decoding:
    return replace(decoding, beams=1 if decoding.temperature else decoding.beams or BEAMS)
