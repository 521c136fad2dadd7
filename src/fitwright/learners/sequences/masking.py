"""Pretraining by guessing hidden tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.core import options as checked
from fitwright.core.arrays import Rows
from fitwright.core.budget import Budget
from fitwright.learners.sequences.language import batch_size_for
from fitwright.learners.sequences.practice import Learned, Practice, Training, epochs_for
from fitwright.learners.sequences.skill import Drill, Skill
from fitwright.learners.text import bodies
from fitwright.learners.text.cutting import Window
from fitwright.learners.text.lexicon import Lexicon
from fitwright.learners.text.options import Masking, Recurrent, Transformer
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import Windows, windows_of
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.search import MASK
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware


class MaskedModel(Skill):
    kind = "masked-model"

    def __init__(self, blueprint: TextBlueprint, body: Any, masked: float, pairs: str) -> None:
        super().__init__(blueprint, body, masked=masked, pairs=pairs)
        width = body.words.embedding_dim
        self.guess = nn.Sequential(nn.Linear(body.width, width), nn.GELU(), nn.LayerNorm(width))
        self.follows = nn.Linear(body.width, 2)

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        lexicon: Lexicon = self.blueprint.lexicon
        pairs = self.parts["pairs"]
        texts = lexicon.ids(examples.inputs)
        room = lexicon.room(self.blueprint.window, 1 + (pairs != "none"))

        def stretch(row: int) -> list[int]:
            first = int(torch.randint(max(len(texts[row]) - room, 0) + 1, ()))
            return texts[row][first : first + room]

        def window(ids: list[int], other: list[int], is_false: bool) -> Window:
            halves = [ids[: len(ids) // 2], ids[len(ids) // 2 :]]
            if is_false:
                is_swapped = pairs == "sentence-order"
                halves = halves[::-1] if is_swapped else [halves[0], other[-len(halves[1]) :]]
            return lexicon.framed(*([ids] if pairs == "none" else halves))[:2]

        def load(rows: Rows) -> Batch:
            own, are_false = [stretch(row) for row in rows], torch.rand(len(rows)) < 0.5
            cut = ([window(ids, own[at - 1], bool(are_false[at]))] for at, ids in enumerate(own))
            tokens = Windows.of(cut, lexicon.pad).padded(np.arange(len(rows)), self.device)
            shares = [
                len(ids) / max(len(texts[row]), 1) for ids, row in zip(own, rows, strict=True)
            ]
            return (
                tokens,
                are_false.long().to(self.device),
                torch.tensor(shares, device=self.device),
            )

        return Drill(np.minimum([len(ids) + 3 for ids in texts], self.blueprint.window), load)

    def losses(self, batch: Batch, progress: float) -> Tensor:
        """Scaled up to all of a text's tokens. Of the hidden ones, a tenth are shown as they are,
        and a tenth as others."""
        (tokens, are_false, shares), share = batch, self.parts["masked"]
        tickets, ids = torch.rand(tokens.ids.shape, device=self.device) / share, tokens.ids
        where = (tickets < 1) & (ids > MASK)
        others = torch.randint_like(ids, MASK + 1, len(self.blueprint.lexicon))
        shown = others.where(where & (tickets > 0.9), ids).masked_fill(
            where & (tickets < 0.8), MASK
        )
        states = self.body(tokens._replace(ids=shown))
        losses = self.surprise(self.body.words.scores(self.guess(states[where])), ids, where)
        if self.parts["pairs"] != "none":
            scores = self.follows(self.body.summary(states, tokens.mask)).float()
            losses = losses + functional.cross_entropy(
                scores, are_false, reduction="none"
            ) * where.sum(1)
        return losses / share / shares.clamp(min=1e-6)  # type: ignore[no-any-return]

    def answers(
        self, inputs: Sequence[str], decoding: Decoding, hardware: Hardware
    ) -> Sequence[Any]:
        return list(windows_of(self.blueprint, inputs).averaged(self.embed, hardware))


def masked(options: Masking, practice: Practice, budget: Budget) -> Learned:
    kind = Transformer if options.network == "transformer" else Recurrent
    with practice.hardware.own_randomness(practice.seed):
        shape = checked.build(kind, checked.changed(options) | {"summary": "mean"})
        start = bodies.fresh(options.network, shape, practice.train.inputs, is_folded=True)
        skill = MaskedModel(start.blueprint, start.body, options.masked, options.pairs)
    size = batch_size_for(practice)
    epochs = epochs_for(practice, size, 100, 2000)
    return Training("masked-lm", options, practice, skill, start.rate / 2, size, epochs).run(budget)
