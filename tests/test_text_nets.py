"""The architectures for text, against references and controls."""

from itertools import product
from typing import get_args

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from fitwright.nets.text import attention, shapes
from fitwright.nets.text.decoders import RecurrentDecoder, TransformerDecoder
from fitwright.nets.text.recurrent import Recurrent
from fitwright.nets.text.search import END, START, by_beams, next_chances, sampled
from fitwright.nets.text.tokens import Tokens
from fitwright.nets.text.transformer import Transformer
from fitwright.training.batches import Batches

KINDS = get_args(shapes.Mixing)


def tokens_of(*lengths):
    ids = torch.randint(4, 20, (len(lengths), max(lengths)))
    return Tokens(ids, torch.arange(max(lengths)) < torch.tensor(lengths)[:, None], 0 * ids)


def body_of(kind, **settings):
    torch.manual_seed(0)
    if kind in KINDS:
        return Transformer(shapes.Mixers(16, attention=kind, block=4), 20, 40).eval()
    return Recurrent(kind, shapes.Recurrence(8, 2, summary="last", **settings), 20, 40).eval()


@pytest.mark.parametrize("kind", [*KINDS, *get_args(shapes.Cell)])
def test_padding_changes_nothing_and_tokens_inform_each_other(kind):
    body, batch = body_of(kind), tokens_of(37, 10, 1)
    states = body(batch)
    for row, length in ((1, 10), (2, 1)):
        alone = Tokens(*(each[row : row + 1, :length] for each in batch))
        torch.testing.assert_close(body(alone)[0], states[row, :length], atol=1e-4, rtol=0)
        torch.testing.assert_close(
            body.summary(body(alone), alone.mask)[0],
            body.summary(states, batch.mask)[row],
            atol=1e-4,
            rtol=0,
        )
    changed = batch._replace(ids=batch.ids.index_fill(1, torch.tensor([5]), 3))
    assert not torch.allclose(body(changed)[0, 4], states[0, 4], atol=1e-6, rtol=0)
    states[batch.mask].square().mul(torch.rand(body.width)).sum().backward()
    assert all(w.grad.isfinite().all() for w in body.parameters())


def test_a_one_way_net_does_not_see_ahead():
    body, batch = body_of("lstm", bidirectional=False), tokens_of(9)
    changed = batch._replace(ids=batch.ids.index_fill(1, torch.tensor([5]), 3))
    assert body(changed)[0, :5].equal(body(batch)[0, :5])


def test_sparse_patterns_equal_a_masked_full_matrix():
    torch.manual_seed(0)
    qkv, mask, at = (
        torch.randn(3, 1, 2, 22, 4),
        torch.ones(1, 22, dtype=torch.bool),
        torch.arange(22),
    )
    near, is_global = (at[:, None] // 4 - at // 4).abs() <= 1, at < attention.GLOBAL_TOKENS

    def within(allowed):
        return functional.scaled_dot_product_attention(*qkv, allowed)

    torch.testing.assert_close(attention.local(4, *qkv, mask), within(near))
    torch.testing.assert_close(
        attention.with_global_tokens(4, *qkv, mask), within(near | is_global | is_global[:, None])
    )
    torch.testing.assert_close(
        attention.strided(4, *qkv, mask), (within(near) + within((at[:, None] - at) % 4 == 0)) / 2
    )
    torch.testing.assert_close(attention.clustered(22, *qkv, mask), within(None))


@pytest.mark.parametrize("kind", KINDS[:7])
def test_only_full_attention_costs_the_square_of_the_length(kind):
    def work(length):
        mixer = attention.mixer_of(shapes.Mixers(8, attention=kind), length)
        with (
            torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            mixer(torch.randn(1, length, 8), torch.ones(1, length, dtype=torch.bool))
        return counter.get_total_flops()

    assert (np.log(work(1024) / work(256)) / np.log(4) > 1.6) == (kind == "full")


@pytest.fixture(params=["transformer", "lstm", "gru"])
def decoder(request):
    torch.manual_seed(1)
    shape, cell = shapes.Heads(16, 2), request.param
    made = (
        TransformerDecoder(shape, 6, 8)
        if cell == "transformer"
        else RecurrentDecoder(cell, shape, 6, 8, True)
    )
    source, mask = 3 * torch.randn(4, 5, 8), torch.arange(5) < torch.tensor([[5], [2], [3], [1]])
    with torch.no_grad():
        yield made.eval(), made.begin(source, mask, source[:, 0])


def test_the_cache_gives_what_one_call_does(decoder):
    (net, state), ids = decoder, torch.randint(6, (4, 5))
    whole = net.write(ids, state).states
    for place in range(5):
        states, state, _ = net.write(ids[:, place : place + 1], state)
        torch.testing.assert_close(states[:, 0], whole[:, place], atol=1e-5, rtol=0)


def test_one_beam_is_greedy_and_many_find_the_best(decoder):
    (net, start), first, limits = decoder, torch.full((4, 1), START), torch.full((4,), 3)
    assert by_beams(net, first, start, limits, 1) == sampled(net, first, start, limits, 0, 1)

    def merit(text):
        state, total = start, 0
        for before, token in zip([START, *text], text, strict=False):
            chances, state = next_chances(net, torch.full((4, 1), before), state)
            total = total + chances[:, token]
        return total / len(text)

    texts = [list(t[: t.index(END) + 1] if END in t else t) for t in product((END, 4, 5), repeat=3)]
    best = torch.stack(list(map(merit, texts))).argmax(0)
    assert by_beams(net, first, start, limits, 27) == [texts[place] for place in best]


def test_batches_by_length_have_little_padding_and_leave_no_row_out():
    lengths = np.random.default_rng(0).integers(1, 100, 1003)
    batches = Batches(np.arange(1003), list, 10, lengths=lengths)
    steps = [batches.of_step(step) for step in range(301)]
    assert (np.bincount(np.concatenate(steps)[: 3 * 1003]) == 3).all()
    assert sum(lengths[rows].max() * 10 for rows in steps) < 1.1 * 3 * lengths.sum()
