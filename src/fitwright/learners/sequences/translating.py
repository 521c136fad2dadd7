"""Translators trained from scratch: an encoder of text or images, and a decoder."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.core import options as checked
from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.data.kinds import phrase_length
from fitwright.learners.sequences.practice import Learned, Practice, Training, epochs_for
from fitwright.learners.sequences.skill import Drill
from fitwright.learners.sequences.writer import Writer, proportions, spelled
from fitwright.learners.text import bodies
from fitwright.learners.text.lexicon import Lexicon
from fitwright.learners.text.options import Recurrent, Transformer
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import in_batches, padded
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.decoders import Decoder, RecurrentDecoder, State, TransformerDecoder
from fitwright.nets.text.search import END, MASK, PAD, START, by_beams, sampled
from fitwright.nets.text.shapes import Heads
from fitwright.nets.text.tokens import Tokens, mean_of, waves
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware

DIAGONAL = 0.2  # the width that guided attention leaves free (Tachibana et al., 2018)
LONGEST = 512  # tokens of a target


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


class ParallelTranslator(Translator):
    kind = "parallel-translator"

    def __init__(self, blueprint: Any, body: Any, **parts: Any) -> None:
        super().__init__(blueprint, body, **parts)
        self.length = nn.Sequential(
            nn.Linear(self.source_width + 1, 128), nn.ReLU(), nn.Linear(128, parts["longest"] + 1)
        )

    def losses(self, batch: Batch, progress: float) -> Tensor:
        sources, wanted = batch
        (state, lengths), present = self._begun(sources), wanted != PAD
        counts, tickets = present.sum(1), torch.rand(wanted.shape, device=self.device) + ~present
        hidden = (torch.rand(len(wanted), device=self.device) * counts).long() + 1
        where = tickets.argsort(1).argsort(1) < hidden[:, None]
        states = self.decoder.write(
            wanted.masked_fill(where, MASK), state | {"mask": present}
        ).states
        losses = self.surprise(self.decoder.words.scores(states[where]), wanted, where)
        return 2 * losses + functional.cross_entropy(
            lengths, counts, reduction="none"
        )  # half are hidden

    def write(
        self, sources: Sequence[Any], decoding: Decoding, hardware: Hardware
    ) -> list[list[int]]:
        """Its beams are the likeliest lengths."""
        rounds, beams = (
            self.parts["shape"]["rounds"],
            min(decoding.beams or 1, self.parts["longest"]),
        )

        def work(rows: Rows) -> list[list[int]]:
            state, scores = self._begun_many([sources[row] for row in rows], beams)
            lengths = 1 + scores[:, 1:].topk(beams).indices.view(-1, 1)
            present = torch.arange(int(lengths.max()), device=self.device) < lengths
            ids, sure = MASK * present.long(), torch.zeros(present.shape, device=self.device)
            for left in reversed(range(rounds)):
                states = self.decoder.write(ids, state | {"mask": present}).states
                best = self.decoder.words.scores(states)[..., END:].float().log_softmax(2).max(2)
                ids, sure = (
                    (END + best.indices).where(ids == MASK, ids),
                    best.values.where(ids == MASK, sure),
                )
                ranks = sure.masked_fill(~present, 1).argsort(dim=1, stable=True).argsort(1)
                ids = ids.masked_fill(ranks < lengths * left // rounds, MASK)
            winners = (sure.sum(1, True) / lengths).view(-1, beams).argmax(1).tolist()
            return [ids[at][present[at]].tolist() for at in beams * np.arange(len(rows)) + winners]

        return in_batches(np.array(list(map(len, sources))), work, hardware)

    def _begun_many(self, sources: list[Any], times: int) -> tuple[State, Tensor]:
        state, scores = self._begun(self._stacked(sources))
        return {name: each.repeat_interleave(times, 0) for name, each in state.items()}, scores

    def attention(self, source: Any, written: list[int]) -> tuple[list[str], Matrix] | None:
        ids, (state, _) = torch.tensor([written], device=self.device), self._begun_many([source], 1)
        weights = self.decoder.write(ids, state | {"mask": ids >= 0}).attention
        return None if weights is None else (self._labels(source), weights[0].cpu().numpy())

    def _begun(self, sources: Tensor) -> tuple[State, Tensor]:
        """With the scores of each length."""
        state, summary = self.begun(sources)
        count = state["source mask"].sum(1, keepdim=True)
        return state, self.length(torch.cat([summary, count / 4], 1)).float()


def from_scratch(name: str, options: Any, practice: Practice, budget: Budget) -> Learned:
    train, is_recurrent = practice.train, hasattr(options, "cell")
    if (options.guidance and name in ("seq2seq", "non-autoregressive")) or (
        options.sampling and name == "non-autoregressive"
    ):
        raise FitwrightError(f"{name} has no use for that guidance or sampling. Leave it out.")
    texts = [f" {truth}" for truth in train.truths]
    target = Lexicon.learned(texts, _pieces(options, texts), is_folded=False)
    shape = {
        key: each
        for key, each in vars(options).items()
        if key in (*checked.names(Heads), "cell", "rounds")
    }
    decoder = {"seq2seq": "plain", "seq2seq-attention": "attention"}.get(name, "transformer")
    kind = ParallelTranslator if name == "non-autoregressive" else Translator
    with practice.hardware.own_randomness(practice.seed):
        blueprint, body = _encoder(options, shape, practice)
        sources = [()] * len(texts) if practice.job.frame else blueprint.lexicon.ids(train.inputs)
        sizes = proportions(sources, target.ids(texts), LONGEST)
        skill = kind(blueprint, body, target=target, decoder=decoder, shape=shape, **sizes)
    skill.sampling, skill.guidance = options.sampling, options.guidance
    if practice.job.frame:
        options = replace(options, backbone=blueprint.settings["name"])
    size = 64 if len(train) > 3000 else 32
    rate, epochs = 5e-3 if is_recurrent else 2e-3, epochs_for(practice, size, 30, 1500)
    return Training(name, options, practice, skill, rate, size, epochs).run(budget)


def _encoder(options: Any, shape: dict[str, Any], practice: Practice) -> tuple[Any, nn.Module]:
    if practice.job.frame:
        from fitwright.learners.sequences.seeing import eye_for

        return eye_for(options, practice)
    if options.backbone:
        raise FitwrightError(
            "To translate with a pretrained backbone, use --method fine-tune or lora."
        )
    texts = [f" {text}" for text in practice.train.inputs]
    own = shape | {"size": options.size, "vocabulary": _pieces(options, texts), "summary": "last"}
    settings = checked.build(Recurrent if "cell" in shape else Transformer, own)
    start = bodies.fresh(shape.get("cell", "transformer"), settings, texts, is_folded=False)
    window = options.size or 2 * start.blueprint.window
    return replace(start.blueprint, window=window), start.body


def _pieces(options: Any, texts: Sequence[str]) -> int | None:
    """Single words are best read letter by letter."""
    is_words = np.mean([phrase_length(text) for text in texts[:500]]) < 1.5
    return 0 if is_words and options.vocabulary is None else options.vocabulary


def _off_diagonal(target: Tensor, source: Tensor) -> Tensor:
    down, across = (mask.cumsum(1) / mask.sum(1, keepdim=True) for mask in (target, source))
    distances = (down[..., None] - across[:, None]).square()
    return (1 - (-distances / (2 * DIAGONAL**2)).exp()) * target[..., None]
