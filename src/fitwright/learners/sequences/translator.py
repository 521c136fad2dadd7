"""A translator of Fitwright's own: an encoder of text or images, and a decoder."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.core import options as checked
from fitwright.core.arrays import Matrix, Rows
from fitwright.core.errors import FitwrightError
from fitwright.learners.sequences.skill import Drill
from fitwright.learners.sequences.writer import Writer, spelled
from fitwright.learners.text import bodies
from fitwright.learners.text.lexicon import Lexicon
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import in_batches, padded
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.decoders import Decoder, RecurrentDecoder, State, TransformerDecoder
from fitwright.nets.text.search import END, PAD, START, by_beams, sampled
from fitwright.nets.text.shapes import Heads
from fitwright.nets.text.tokens import Tokens, mean_of, waves
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware

DIAGONAL = 0.2  # the width that guided attention leaves free (Tachibana et al., 2018)


class Translator(Writer):
    """Its other parts are its `proportions`."""

    kind = "translator"
    sampling = guidance = 0.0

    def __init__(
        self,
        blueprint: Any,
        body: Any,
        target: Lexicon,
        decoder: str,
        shape: dict[str, Any],
        **parts: Any,
    ) -> None:
        super().__init__(blueprint, body, target=target, decoder=decoder, shape=shape, **parts)
        self.sees, heads = not isinstance(blueprint, TextBlueprint), checked.build(Heads, shape)
        self.source_width: int = heads.width if self.sees else body.width
        if self.sees:  # so many inputs that move together would throw a decoder about
            self.narrow = nn.Sequential(
                nn.Linear(body.width, heads.width), nn.LayerNorm(heads.width)
            )
        self.decoder: Decoder
        if decoder == "transformer":
            self.decoder = TransformerDecoder(heads, len(target), self.source_width)
        else:
            attends = decoder == "attention"
            self.decoder = RecurrentDecoder(
                shape["cell"], heads, len(target), self.source_width, attends
            )

    @staticmethod
    def body_of(blueprint: Any) -> nn.Module:
        if isinstance(blueprint, TextBlueprint):
            return bodies.body_of(blueprint)
        from fitwright.learners.sequences.seeing import Eye

        return Eye.of(blueprint)

    @property
    def target(self) -> Lexicon:
        return self.parts["target"]  # type: ignore[no-any-return]

    def sources(self, inputs: Sequence[Any]) -> list[list[Any]]:
        if not self.sees:
            return super().sources(inputs)
        seen = iter(self.body.seen([each for each in inputs if each is not None], self.exact))
        return [[] if each is None else [next(seen)] for each in inputs]

    def written(self, prompt: str, count: int, decoding: Decoding, seed: int) -> list[str]:
        if self.sees:
            raise FitwrightError("This model writes from images, not from a prompt. Use predict.")
        return super().written(prompt, count, decoding, seed)

    def begun(self, sources: Tensor) -> tuple[State, Tensor]:
        """With the source's summary."""
        if self.sees:
            states, mask = self.narrow(sources), torch.ones_like(sources[..., 0], dtype=torch.bool)
            summary = mean_of(states, mask)
            states = states + waves(
                torch.arange(mask.shape[1], device=self.device), self.source_width
            )
        else:
            states = self.body(Tokens(sources, mask := sources != PAD, torch.zeros_like(sources)))
            summary = self.body.summary(states, mask)
        return self.decoder.begin(states, mask, summary), summary

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        whole = self.target.ids([f" {truth}" for truth in examples.truths])
        sources, kept, notes = self.pairs(examples.inputs, whole)
        targets = [[*ids, END] for ids in kept]

        def load(rows: Rows) -> Batch:
            wanted = padded([targets[row] for row in rows], PAD, self.device)
            return self._stacked([sources[row] for row in rows]), wanted

        return Drill(np.array(list(map(len, targets))), load, notes)

    def losses(self, batch: Batch, progress: float) -> Tensor:
        (sources, wanted), decoder = batch, self.decoder
        state, given = self.begun(sources)[0], functional.pad(wanted[:, :-1], (1, 0), value=START)
        if self.training and self.sampling:  # in two passes, so that a text is still one call
            with torch.no_grad():
                guessed = decoder.words.scores(decoder.write(given, state).states).argmax(2)
            is_own = torch.rand(given.shape, device=self.device)[:, 1:] < self.sampling * progress
            given = torch.cat([given[:, :1], guessed[:, :-1].where(is_own, given[:, 1:])], 1)
        written, where = decoder.write(given, state), wanted != PAD
        losses = self.surprise(decoder.words.scores(written.states[where]), wanted, where)
        if self.training and self.guidance and written.attention is not None:
            astray = written.attention * _off_diagonal(where, state["source mask"])
            losses = losses + self.guidance * astray.sum((1, 2))
        return losses

    def write(
        self, sources: Sequence[Any], decoding: Decoding, hardware: Hardware
    ) -> list[list[int]]:
        def work(rows: Rows) -> list[list[int]]:
            state, _ = self.begun(self._stacked([sources[row] for row in rows]))
            first = torch.full((len(rows), 1), START, device=self.device)
            limits = first.new_tensor([self.limit(sources[row], decoding) for row in rows])
            if decoding.beams == 1:
                how = decoding.temperature or 0, decoding.top_p
                return sampled(self.decoder, first, state, limits, *how)
            return by_beams(self.decoder, first, state, limits, decoding.beams or 1)

        return in_batches(np.array(list(map(len, sources))), work, hardware)

    def attention(self, source: Any, written: list[int]) -> tuple[list[str], Matrix] | None:
        state, _ = self.begun(self._stacked([source]))
        given = torch.tensor([[START, *written[:-1]]], device=self.device)
        if (weights := self.decoder.write(given, state).attention) is None:
            return None
        return self._labels(source), weights[0].cpu().numpy()

    def _labels(self, source: Any) -> list[str]:
        if not self.sees:
            return spelled(self.blueprint.lexicon, source)
        side = math.isqrt(len(source))
        return [f"row {1 + at // side}, column {1 + at % side}" for at in range(len(source))]

    def _stacked(self, sources: list[Any]) -> Tensor:
        return (
            torch.stack(sources).to(self.device) if self.sees else padded(sources, PAD, self.device)
        )


def _off_diagonal(target: Tensor, source: Tensor) -> Tensor:
    down, across = (mask.cumsum(1) / mask.sum(1, keepdim=True) for mask in (target, source))
    distances = (down[..., None] - across[:, None]).square()
    return (1 - (-distances / (2 * DIAGONAL**2)).exp()) * target[..., None]
