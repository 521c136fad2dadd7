"""Translating with a pretrained encoder and decoder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.sequences.practice import Learned, Practice, Training, epochs_for
from fitwright.learners.sequences.skill import IGNORED, Drill
from fitwright.learners.sequences.writer import Writer, shortening, spelled
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import in_batches, padded
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.tokens import Body, Tokens
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware


class Reteller(Writer):
    kind = "reteller"

    def __init__(
        self, blueprint: TextBlueprint, body: Body, instruction: str, longest: int
    ) -> None:
        super().__init__(blueprint, body, instruction=instruction, longest=longest)

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        lexicon, longest, pieces = self.target, self.parts["longest"], self.sources(examples.inputs)
        sources = [own[0] if own else lexicon.framed([])[0] for own in pieces]
        targets = [lexicon.framed(ids)[0] for ids in lexicon.ids(examples.truths)]

        def load(rows: Rows) -> Batch:
            wanted = padded([targets[row][:longest] for row in rows], IGNORED, self.device)
            return self._tokens([sources[row] for row in rows]), wanted

        cut = sum(
            len(own) > 1 or len(ids) > longest for own, ids in zip(pieces, targets, strict=True)
        )
        lengths = [len(one) + len(other) for one, other in zip(sources, targets, strict=True)]
        return Drill(np.array(lengths), load, shortening(cut))

    def losses(self, batch: Batch, progress: float) -> Tensor:
        (tokens, wanted), where = batch, batch[1] != IGNORED
        scores = self.body.scores(
            tokens, where, decoder_input_ids=self._given(wanted), use_cache=False
        )
        return self.surprise(scores, wanted, where)

    def write(
        self, sources: Sequence[Any], decoding: Decoding, hardware: Hardware
    ) -> list[list[int]]:
        def work(rows: Rows) -> list[list[int]]:
            tokens = self._tokens([sources[row] for row in rows])
            length = decoding.length or self.parts["longest"]
            written = self.body.generated(tokens, self.target, replace(decoding, length=length))
            return [[token for token in own[1:] if token != self.target.pad] for own in written]

        return in_batches(np.array(list(map(len, sources))), work, hardware)

    def attention(self, source: Any, written: list[int]) -> tuple[list[str], Matrix] | None:
        given = self._given(torch.tensor([written], device=self.device))
        with self.body.plain_attention():
            output = self.body.output(
                self._tokens([source]), decoder_input_ids=given, output_attentions=True
            )
        weights = torch.cat(output.cross_attentions).mean((0, 1)).cpu().numpy()
        return spelled(self.target, source), weights

    def _tokens(self, sources: list[list[int]]) -> Tokens:
        ids = padded(sources, IGNORED, self.device)
        return Tokens(ids.masked_fill(ids == IGNORED, self.target.pad), ids != IGNORED, 0 * ids)

    def _given(self, wanted: Tensor) -> Tensor:
        first = self.body.model.config.decoder_start_token_id
        return functional.pad(wanted[:, :-1].clamp(min=0), (1, 0), value=first)


def tuned(name: str, options: Any, practice: Practice, budget: Budget) -> Learned:
    if practice.job.frame:
        raise FitwrightError(f"{name} cannot caption images. Use --method seq2seq-attention.")
    with practice.hardware.own_randomness(practice.seed):
        start = practice.start("translate", "ForSeq2SeqLM", options).for_tuning(name, options)
    blueprint = start.blueprint
    longest = min(max(map(len, blueprint.lexicon.ids(practice.train.truths))) + 8, blueprint.window)
    skill = Reteller(blueprint, start.body, practice.instruction, longest)
    settled, epochs = replace(options, backbone=start.name), epochs_for(practice, 16, 3, 200)
    rate = start.rate * (1 if name == "lora" else 3)
    return Training(name, settled, practice, skill, rate, 16, epochs, True).run(budget)
