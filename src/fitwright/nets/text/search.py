"""Choosing the tokens that a decoder writes: greedily, by beams, or at random."""

import torch
from torch import Tensor

from fitwright.nets.text.decoders import Decoder, State

PAD, START, END, MASK = range(4)  # in every vocabulary of Fitwright's own


def next_chances(decoder: Decoder, ids: Tensor, state: State) -> tuple[Tensor, State]:
    """As logarithms."""
    written = decoder.write(ids, state)
    scores = decoder.words.scores(written.states[:, -1]).float()
    scores[:, [PAD, START, MASK]] = -torch.inf
    return scores.log_softmax(1), written.state


def sampled(
    decoder: Decoder, ids: Tensor, state: State, limits: Tensor, temperature: float, top_p: float
) -> list[list[int]]:
    """What follows `ids`, with `END` if that came. Without temperature, the likeliest each time."""
    chosen, is_over = [], torch.zeros_like(limits, dtype=torch.bool)
    while not is_over.all():
        chances, state = next_chances(decoder, ids, state)
        ids = _drawn(chances / temperature, top_p) if temperature else chances.argmax(1, True)
        chosen.append(ids[:, 0].masked_fill(is_over, PAD))
        is_over |= (ids[:, 0] == END) | (len(chosen) >= limits)
    return _unpadded(torch.stack(chosen, 1))


def by_beams(
    decoder: Decoder, ids: Tensor, state: State, limits: Tensor, beams: int
) -> list[list[int]]:
    """All beams of all texts are one batch. The best by log chance per token wins."""
    count, device = len(ids), ids.device
    ids, limits = ids.repeat_interleave(beams, 0), limits.repeat_interleave(beams)
    state = {name: each.repeat_interleave(beams, 0) for name, each in state.items()}
    totals = torch.tensor([0] + [-torch.inf] * (beams - 1), device=device).repeat(count)
    chosen, is_over = ids[:, :0], torch.zeros_like(limits, dtype=torch.bool)
    firsts = beams * torch.arange(count, device=device)[:, None]
    while not is_over.all():
        chances, state = next_chances(decoder, ids, state)
        chances[is_over] = -torch.inf
        chances[is_over, PAD] = 0  # a finished beam goes on at no cost
        totals, best = (totals[:, None] + chances).view(count, -1).topk(beams)
        parents = (firsts + best // chances.shape[1]).flatten()
        ids, totals = (best % chances.shape[1]).view(-1, 1), totals.flatten()
        chosen = torch.cat([chosen[parents], ids], 1)
        is_over = is_over[parents] | (ids[:, 0] == END) | (chosen.shape[1] >= limits)
        state = {n: each if n.startswith("source") else each[parents] for n, each in state.items()}
    winners = (totals / (chosen != PAD).sum(1)).view(count, beams).argmax(1, True)
    return _unpadded(chosen[(firsts + winners).flatten()])


def _drawn(scores: Tensor, top_p: float) -> Tensor:
    """From the likeliest tokens that together have that chance (Holtzman et al., 2020)."""
    chances, order = scores.softmax(1).sort(descending=True)
    kept = chances * (chances.cumsum(1) - chances < top_p)
    return order.gather(1, kept.multinomial(1))


def _unpadded(chosen: Tensor) -> list[list[int]]:
    return [[token for token in row if token != PAD] for row in chosen.tolist()]
