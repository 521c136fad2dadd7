"""A whole network, from raw texts to the scores of classes or an amount."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Matrix
from fitwright.learners.text import bodies
from fitwright.learners.text.cutting import Window, as_pair, compared, pieces_of
from fitwright.learners.text.stored import StoredReader, TextBlueprint
from fitwright.learners.text.windows import Windows, summed, windows_of
from fitwright.nets.text.tokens import Body, Tokens
from fitwright.training.hardware import Hardware


class Reader(nn.Module):
    """It reads the texts of a pair together, so that each can attend to the other."""

    def __init__(self, blueprint: TextBlueprint, body: Body, head: nn.Linear) -> None:
        super().__init__()
        self.blueprint, self.body, self.head = blueprint, body, head
        self.parts: dict[str, Any] = {"kind": "reader"}

    def cut(self, strings: Sequence[pa.Array]) -> list[Windows]:
        return [windows_of(self.blueprint, *as_pair(strings))]

    def embed(self, tokens: Tokens) -> Tensor:
        return self.body.summary(self.body(tokens), tokens.mask)

    def forward(self, tokens: Tokens, owners: Tensor, side: Tensor) -> Tensor:
        lengths = tokens.mask.sum(1, keepdim=True).float()
        totals, sizes = (
            summed(x, owners, len(side)) for x in (self.embed(tokens) * lengths, lengths)
        )
        with torch.autocast(side.device.type, enabled=False):  # 16 bits would round an amount
            return self.head(torch.cat([totals / sizes, side], 1))  # type: ignore[no-any-return]

    def vectors(self, cut: Sequence[Windows], hardware: Hardware) -> Matrix:
        return cut[0].averaged(self.embed, hardware)

    def scores(self, cut: Sequence[Windows], side: Matrix, hardware: Hardware) -> Matrix:
        weight, bias = (each.detach().cpu().double().numpy() for each in self.head.parameters())
        return np.asarray(np.hstack([self.vectors(cut, hardware), side]) @ weight.T + bias)


class Comparer(Reader):
    """It reads one text at a time, as a pretrained body has learned to, and compares a pair."""

    def __init__(self, blueprint: TextBlueprint, body: Body, head: nn.Linear) -> None:
        super().__init__(blueprint, body, head)
        self.parts = {"kind": "comparer"}

    def cut(self, strings: Sequence[pa.Array]) -> list[Windows]:
        return [windows_of(self.blueprint, texts) for texts in as_pair(strings)]

    def embed(self, tokens: Tokens) -> Tensor:
        return self.body.features(tokens)

    def vectors(self, cut: Sequence[Windows], hardware: Hardware) -> Matrix:
        found = [windows.averaged(self.embed, hardware) for windows in cut]
        return found[0] if len(found) == 1 else compared(found, self.body.width)


class Prompted(Reader):
    """A masked language model fills a gap in the template, and each class has its word."""

    body: Any

    def __init__(
        self,
        blueprint: TextBlueprint,
        body: Body,
        head: nn.Linear,
        template: str,
        words: Sequence[str],
        shown: str = "",
    ) -> None:
        """`shown` are solved examples, which follow the template."""
        super().__init__(blueprint, body, head)
        self.parts = {
            "kind": "prompted",
            "template": template,
            "words": tuple(words),
            "shown": shown,
        }
        self.pieces = blueprint.lexicon.ids([f" {word}" for word in words])

    def cut(self, strings: Sequence[pa.Array]) -> list[Windows]:
        lexicon, columns = self.blueprint.lexicon, as_pair(strings)
        parts = re.split(r" ?(\{text\}|\{second\}|\{mask\})", self.parts["template"])
        fixed: dict[str, Any] = dict(zip(parts[::2], lexicon.ids(parts[::2]), strict=True))
        fixed["{mask}"] = [lexicon.mask]
        room = lexicon.room(self.blueprint.window) - sum(len(fixed.get(part, ())) for part in parts)
        shown = lexicon.ids([self.parts["shown"]])[0]

        def window(pieces: list[Sequence[int]]) -> Window:
            filled = fixed | dict(zip(("{text}", "{second}"), pieces, strict=False))
            return lexicon.framed([token for part in parts for token in filled[part]] + shown)[:2]

        ids = [lexicon.ids([f" {text}" for text in texts]) for texts in columns]
        rows = pieces_of(ids, room - len(shown))
        return [Windows.of((list(map(window, row)) for row in rows), lexicon.pad)]

    def embed(self, tokens: Tokens) -> Tensor:
        """A word of several pieces gets their mean score."""
        scores = self.body.scores(tokens, tokens.ids == self.blueprint.lexicon.mask)
        by_word = torch.stack([scores[:, pieces].mean(1) for pieces in self.pieces], 1)
        return by_word - by_word.mean(1, keepdim=True)


def restored(stored: StoredReader) -> Reader:
    parts = dict(stored.parts)
    kind: Any = {"reader": Reader, "comparer": Comparer, "prompted": Prompted}[parts.pop("kind")]

    def build() -> Reader:
        head = nn.Linear(*stored.weights["head.weight"].shape[::-1])
        return kind(stored.blueprint, bodies.body_of(stored.blueprint), head, **parts)  # type: ignore[no-any-return]

    return bodies.refilled(build, stored.blueprint, stored.weights)
