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
from fitwright.learners.sequences.writer import Writer, proportions, spelled
from fitwright.learners.text.windows import in_batches, padded
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.tokens import Tokens
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware


class Reteller(Writer):
    kind = "reteller"

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        sources, kept, notes = self.pairs(examples.inputs, self.target.ids(examples.truths))
        targets = [self.target.framed(ids)[0] for ids in kept]

        def load(rows: Rows) -> Batch:
            wanted = padded([targets[row] for row in rows], IGNORED, self.device)
            return self._tokens([sources[row] for row in rows]), wanted

        lengths = [len(one) + len(other) for one, other in zip(sources, targets, strict=True)]
        return Drill(np.array(lengths), load, notes)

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
            limits = [self.limit(sources[row], decoding) for row in rows]
            written = self.body.generated(
                tokens, self.target, replace(decoding, length=max(limits))
            )
            cut = (own[1 : 1 + limit] for own, limit in zip(written, limits, strict=True))
            return [[token for token in own if token != self.target.pad] for own in cut]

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
    texts = (blueprint.lexicon.ids(each) for each in (practice.train.inputs, practice.train.truths))
    sizes = proportions(next(texts), next(texts), blueprint.window)
    skill = Reteller(blueprint, start.body, instruction=practice.instruction, **sizes)
    settled, epochs = replace(options, backbone=start.name), epochs_for(practice, 16, 3, 200)
    rate = start.rate * (1 if name == "lora" else 3)
    return Training(name, settled, practice, skill, rate, 16, epochs, True).run(budget)
