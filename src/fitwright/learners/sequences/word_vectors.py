"""One vector for each word, from the company that it keeps."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.data.words import words_of
from fitwright.learners.sequences.practice import Learned, Practice
from fitwright.learners.sequences.stored import WordVectors
from fitwright.learners.text.cutting import chunks
from fitwright.learners.text.options import WordVectors as Options
from fitwright.model.record import Layer, NetworkRecord
from fitwright.report.blocks import Table
from fitwright.training.batches import Batch, Batches
from fitwright.training.loop import Loop, Phase
from fitwright.training.pace import Pace

MOST_WORDS, LONGEST_TEXT = 200_000, 10_000  # gensim reads no further
SATURATION, PAIRS_IN_A_STEP = 20, 16_384  # GloVe's weight stops growing at so many meetings
WORDS_IN_A_STEP = 200_000
WORDS_SHOWN = 15


def word2vec(options: Options, practice: Practice, budget: Budget) -> Learned:
    from gensim.models import Word2Vec

    texts, counts = _counted(options, practice)
    # Several threads would make the result depend on their timing.
    model = Word2Vec(
        vector_size=options.width,
        window=options.context,
        min_count=1,
        sg=1,
        sample=min(max(1e-4, 2 / len(counts)), 0.5),  # a small vocabulary has only common words
        seed=practice.seed,
        workers=1,
    )
    model.build_vocab_from_freq(counts)
    parts = chunks(texts, max(1, WORDS_IN_A_STEP * len(texts) // sum(counts.values())))
    pace, first = Pace(max(1, round(options.epochs * len(parts))), decay="linear"), model.alpha
    clock = budget.within(budget.left)

    def steps() -> Iterator[None]:
        while (progress := pace.progress(clock.share_spent)) < 1:
            part = parts[pace.step % len(parts)]
            rates = (
                first * max(pace.rate(at), 0.004) for at in (progress, progress + 1 / pace.steps)
            )
            model.train(
                part,
                total_examples=len(part),
                epochs=1,
                start_alpha=next(rates),
                end_alpha=next(rates),
            )
            pace.step += 1
            yield

    is_interrupted = _is_interrupted(steps())
    settled = replace(options, epochs=pace.step / len(parts))
    learned = _learned("word2vec", settled, model.wv.index_to_key, model.wv.vectors, "1 CPU thread")
    return replace(learned, is_interrupted=is_interrupted)


def glove(options: Options, practice: Practice, budget: Budget) -> Learned:
    texts, counts = _counted(options, practice)
    meetings, hardware = _meetings(texts, list(counts), options.context), practice.hardware.exact
    if not meetings.nnz:
        raise FitwrightError("No two words share a text, so none has any company to learn from.")
    columns = [
        torch.tensor(each) for each in (meetings.row, meetings.col + len(counts), meetings.data)
    ]

    def load(rows: Rows) -> Batch:
        return [column[rows].to(hardware.device) for column in columns]

    def loss(net: nn.Module, batch: Batch, progress: float) -> Tensor:
        word, company, count = net(batch[0]), net(batch[1]), batch[2]
        fitted = (word[:, 1:] * company[:, 1:]).sum(1) + word[:, 0] + company[:, 0]  # the biases
        weights = (count / SATURATION).clamp(max=1) ** 0.75
        return (weights * (fitted - count.log()).square()).mean()  # type: ignore[no-any-return]

    batches = Batches(np.arange(meetings.nnz), load, PAIRS_IN_A_STEP, practice.seed)
    pace = Pace(max(1, round(options.epochs / batches.epochs_in(1))), decay="linear")
    with hardware.own_randomness(practice.seed):
        net = nn.Embedding(2 * len(counts), 1 + options.width, device=hardware.device)
        nn.init.normal_(net.weight, std=0.01)
        phase = Phase(net, loss, torch.optim.Adam(net.parameters(), 0.01, fused=True))
        is_interrupted = _is_interrupted(
            Loop([phase], batches, pace, hardware).run(budget.within(budget.left))
        )
    vectors = net.weight.detach().cpu().numpy()[:, 1:].reshape(2, len(counts), -1).sum(axis=0)
    settled = replace(options, epochs=batches.epochs_in(pace.step))
    learned = _learned("glove", settled, list(counts), vectors, str(hardware))
    return replace(learned, is_interrupted=is_interrupted)


def _is_interrupted(steps: Iterator[object]) -> bool:
    """Takes the steps. Ctrl-C leaves vectors that are usable, once there has been one."""
    next(steps)
    try:
        deque(steps, 0)
    except KeyboardInterrupt:
        return True
    return False


def _counted(options: Options, practice: Practice) -> tuple[list[Sequence[str]], dict[str, int]]:
    texts = [
        part for text in practice.train.inputs for part in chunks(words_of(text), LONGEST_TEXT)
    ]
    commonest = Counter(chain.from_iterable(texts)).most_common(MOST_WORDS)
    if len(counts := {word: count for word, count in commonest if count >= options.fewest}) < 3:
        raise FitwrightError(
            f"Hardly a word occurs {options.fewest} times. Give more text, or lower fewest."
        )
    return texts, counts


def _meetings(texts: Sequence[Sequence[str]], words: list[str], context: int) -> Any:
    """How often two words meet, where a meeting counts by the inverse of their distance."""
    from scipy.sparse import coo_array

    places = {word: place for place, word in enumerate(words)}
    known = (
        [*(places[word] for word in text if word in places), *[-1] * context] for text in texts
    )
    ids, total = np.fromiter(chain.from_iterable(known), np.int32), 0
    for distance in range(1, context + 1):
        pairs = np.stack([ids[:-distance], ids[distance:]])
        pairs = pairs[:, pairs.min(axis=0) >= 0]
        weights = np.full(pairs.shape[1], 1 / distance, np.float32)
        total += coo_array((weights, tuple(pairs)), (len(words),) * 2).tocsr()
    return (total + total.T).tocoo()  # type: ignore[attr-defined]


def _learned(
    name: str, options: Options, words: Sequence[str], vectors: Matrix, hardware: str
) -> Learned:
    """All vectors share a direction that only tells frequency, so their mean is taken off."""
    centred = vectors - vectors.mean(axis=0)
    solver = WordVectors(tuple(words), centred / np.linalg.norm(centred, axis=1, keepdims=True))

    def exhibits(*_: Any) -> Iterator[Table]:
        telling = [
            word for word in words[len(words) // 50 :] if len(word) > 3 or not word.isascii()
        ]
        rows = [
            (word, ", ".join(w for w, _ in solver.nearest(word, 6)))
            for word in telling[:WORDS_SHOWN]
        ]
        yield Table("Nearest words", ("word", "neighbours"), rows, "<<")

    layer = Layer("words", "Embedding", (options.width,), vectors.size, True)
    network = NetworkRecord(hardware, f"{len(words):,} words", (layer,))
    return Learned(name, options, lambda: solver, solver.answers, exhibits, network)
