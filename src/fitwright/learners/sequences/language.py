"""Language models that read from left to right, and so can write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fitwright.core.arrays import Rows
from fitwright.core.budget import Budget
from fitwright.core.options import changed
from fitwright.learners.sequences.practice import Learned, Practice, Training, epochs_for
from fitwright.learners.sequences.skill import Drill, Skill
from fitwright.learners.text import bodies
from fitwright.learners.text.cutting import Window, chunks
from fitwright.learners.text.options import Pretraining
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import Windows, summed, windows_of
from fitwright.model.mistakes import QUOTING
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.decoders import Decoder
from fitwright.nets.text.search import by_beams, sampled
from fitwright.nets.text.tokens import Body, Tokens
from fitwright.report.blocks import Table
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware

TEMPERATURE, LENGTH = 0.8, 200
SAMPLES, SAMPLE_LENGTH = 3, 40
WINDOWS_TRAINED, TOKENS_IN_A_STEP = 4, 2000


class LanguageModel(Skill):
    """Its answer is a text's surprise or, if it `embeds`, the mean of its states."""

    kind = "language-model"

    def __init__(self, blueprint: TextBlueprint, body: Body, has_ends: bool, embeds: bool) -> None:
        super().__init__(blueprint, body, has_ends=has_ends, embeds=embeds)

    def forward(self, tokens: Tokens) -> Tensor:
        """The surprise of each window, whose first token is only context."""
        given, where = Tokens(*(each[:, :-1] for each in tokens)), tokens.mask[:, 1:]
        if isinstance(self.body, Decoder):
            scores = self.body.words.scores(self.body(given)[where])
        else:
            scores = self.body.scores(
                given._replace(mask=given.mask | True), where, use_cache=False
            )
        return self.surprise(scores, tokens.ids[:, 1:], where)

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        windows = self._cut(examples.inputs)

        def load(rows: Rows) -> Batch:
            places, owners = windows.places(rows, WINDOWS_TRAINED)
            shares = np.bincount(owners, windows.lengths[places]) / windows.tokens[rows]
            rest = (
                torch.tensor(each, device=self.device) for each in (owners, shares.astype("f4"))
            )
            return windows.padded(places, self.device), *rest

        return Drill(np.minimum(windows.tokens, WINDOWS_TRAINED * self.blueprint.window), load)

    def losses(self, batch: Batch, progress: float) -> Tensor:
        tokens, owners, shares = batch
        return summed(self(tokens), owners, len(shares)) / shares  # type: ignore[no-any-return]

    def answers(
        self, inputs: Sequence[str], decoding: Decoding, hardware: Hardware
    ) -> Sequence[Any]:
        if self.parts["embeds"]:
            return list(windows_of(self.blueprint, inputs).averaged(self.embed, hardware))
        windows = self._cut(inputs)
        nats = windows.through(lambda tokens, _: self(tokens).tolist(), hardware)
        return np.bincount(windows.owners, nats).tolist()  # type: ignore[no-any-return]

    def written(self, prompt: str, count: int, decoding: Decoding, seed: int) -> list[str]:
        """Past the window, it goes on from the last half of what is there."""
        lexicon, window = self.blueprint.lexicon, self.blueprint.window
        if decoding.temperature is None and not decoding.beams:
            decoding = replace(decoding, temperature=TEMPERATURE)
        # A space belongs to the token after it, so one at the end would be a rare token of its own.
        given = lexicon.ids([prompt.rstrip(" ")])[0]
        texts, left = [[lexicon.start, *given] for _ in range(count)], decoding.length or LENGTH
        going = list(texts)
        while left and going:
            ids = torch.tensor(
                [own[-max(window // 2, window - left) :] for own in going], device=self.device
            )
            length = min(left, window - ids.shape[1])
            for own, more in zip(
                going, self._continued(ids, replace(decoding, length=length)), strict=True
            ):
                own += more[: more.index(lexicon.end) + 1] if lexicon.end in more else more
            going, left = [own for own in going if own[-1] != lexicon.end], left - length
        before = len(lexicon.text(given))
        return [prompt.rstrip(" ") + lexicon.text(own[1:])[before:] for own in texts]

    def exhibits(self, examples: Examples, decoding: Decoding) -> Iterator[Table]:
        with self.exact.own_randomness(0):
            texts = self.written("", SAMPLES, replace(decoding, length=SAMPLE_LENGTH), 0)
        yield Table("Samples", ("",), [(text,) for text in texts], "<", QUOTING)

    @torch.no_grad()
    def _continued(self, ids: Tensor, decoding: Decoding) -> list[list[int]]:
        if not isinstance(self.body, Decoder):
            tokens = Tokens(ids, torch.ones_like(ids, dtype=torch.bool), 0 * ids)
            written = self.body.generated(tokens, self.blueprint.lexicon, decoding)
            return [own[ids.shape[1] :] for own in written]
        limits = torch.full_like(ids[:, 0], decoding.length or LENGTH)
        if (decoding.beams or 1) > 1 and not decoding.temperature:
            return by_beams(self.body, ids, {}, limits, decoding.beams or 1)
        return sampled(self.body, ids, {}, limits, decoding.temperature or 0, decoding.top_p)

    def _cut(self, texts: Sequence[str]) -> Windows:
        lexicon = self.blueprint.lexicon

        def windows(ids: list[int]) -> list[Window]:
            ended = ids + [lexicon.end] * (self.parts["has_ends"] or not ids)
            parts = chunks(ended, self.blueprint.window - 1)
            befores = [lexicon.start, *(part[-1] for part in parts)]
            return [
                ([x, *part], [0] * (len(part) + 1)) for x, part in zip(befores, parts, strict=False)
            ]

        return Windows.of(map(windows, lexicon.ids(texts)), lexicon.pad)


def from_scratch(options: Pretraining, practice: Practice, budget: Budget) -> Learned:
    with practice.hardware.own_randomness(practice.seed):
        texts = practice.train.inputs
        pieces = (
            min(sum(map(len, texts)) // 1000, 4000)
            if options.vocabulary is None
            else options.vocabulary
        )
        start = bodies.fresh(
            f"causal-{options.network}", replace(options, vocabulary=pieces), texts, False
        )
    return _trained("causal-lm", options, start, practice, budget, 30)


def tuned(name: str, options: Any, practice: Practice, budget: Budget) -> Learned:
    with practice.hardware.own_randomness(practice.seed):
        start = practice.start("generate", "ForCausalLM", options).for_tuning(name, options)
    usual = {"smoothing": 0.0, "warmup": 4}  # on a CPU, it may have few steps in all
    settled = replace(options, **usual | changed(options) | {"backbone": start.name})
    return _trained(name, settled, replace(start, rate=start.rate * 2), practice, budget, 3)


def batch_size_for(practice: Practice, tokens: int = TOKENS_IN_A_STEP) -> int:
    return int(np.clip(3 * tokens / practice.sizes[practice.fold.train].mean(), 2, 64))


def _trained(
    name: str, options: Any, start: bodies.Start, practice: Practice, budget: Budget, epochs: int
) -> Learned:
    job, is_pretrained = practice.job, bool(start.name)
    skill = LanguageModel(start.blueprint, start.body, not job.is_running, job.name == "embed")
    size = batch_size_for(practice, TOKENS_IN_A_STEP // (4 if is_pretrained else 1))
    length = epochs_for(practice, size, epochs, 20 * epochs)
    return Training(name, options, practice, skill, start.rate, size, length, is_pretrained).run(
        budget
    )
