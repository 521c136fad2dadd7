"""A translator that writes all tokens at once, and then the least sure ones again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.core.arrays import Matrix, Rows
from fitwright.learners.sequences.translator import Translator
from fitwright.learners.text.windows import in_batches
from fitwright.model.tasks.base import Decoding
from fitwright.nets.text.decoders import State
from fitwright.nets.text.search import END, MASK, PAD
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware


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
