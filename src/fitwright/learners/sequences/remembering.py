"""Answering from a memory of the context's sentences."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.core.arrays import Array, Rows
from fitwright.core.budget import Budget
from fitwright.data.limits import MOST_CLASSES
from fitwright.learners.sequences.practice import Learned, Practice, Training, epochs_for
from fitwright.learners.sequences.skill import IGNORED, Drill, Skill
from fitwright.learners.text.lexicon import Lexicon
from fitwright.learners.text.options import Memory
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import in_batches, padded
from fitwright.model.tasks.answering import Answer, Question, sentences_of
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.memory import MOST_MEMORIES, MemoryNetwork
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware

LONGEST_SENTENCE = 256  # tokens
IMPOSSIBLE = 10.0  # the loss for an answer that it cannot give


class Rememberer(Skill):
    kind = "memory"

    def __init__(self, blueprint: TextBlueprint, body: nn.Module, choices: Sequence[str]) -> None:
        super().__init__(blueprint, body, choices=tuple(choices))

    @staticmethod
    def body_of(blueprint: Any) -> nn.Module:
        return MemoryNetwork(len(blueprint.lexicon), **blueprint.settings)

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        lengths, read = self._reading(examples.inputs)
        places = {text: place for place, text in enumerate(self.parts["choices"])}
        labels = torch.tensor([places.get(_first(truth), IGNORED) for truth in examples.truths])
        cut = sum(len(sentences_of(each.context)) > MOST_MEMORIES for each in examples.inputs)
        note = f"{cut:,} contexts are longer than the last {MOST_MEMORIES} sentences that are read."
        return Drill(
            lengths, lambda rows: (*read(rows), labels[rows].to(self.device)), (note,) * bool(cut)
        )

    def losses(self, batch: Batch, progress: float) -> Tensor:
        *inputs, labels = batch
        losses = functional.cross_entropy(self.body(*inputs).float(), labels, reduction="none")
        return losses + IMPOSSIBLE * (labels == IGNORED)  # type: ignore[no-any-return]

    def answers(
        self, inputs: Sequence[Question], decoding: Decoding, hardware: Hardware
    ) -> list[Answer]:
        lengths, read = self._reading(inputs)
        chances = in_batches(
            lengths, lambda rows: self.body(*read(rows)).float().softmax(1).cpu(), hardware
        )
        return [
            Answer.within(
                context, self.parts["choices"][own.argmax()], len(context), float(own.max())
            )
            for (_, context), own in zip(inputs, chances, strict=True)
        ]

    def _reading(self, questions: Sequence[Question]) -> tuple[Array, Callable[[Rows], Batch]]:
        def ids(texts: Any) -> list[list[int]]:
            found = self.blueprint.lexicon.ids([f" {text}" for text in texts])
            return [each[:LONGEST_SENTENCE] for each in found]

        texts = [sentences_of(each.context)[::-1][:MOST_MEMORIES] or [""] for each in questions]
        asked, sentences = ids(q.question for q in questions), iter(ids(chain.from_iterable(texts)))
        stories = [list(islice(sentences, len(own))) for own in texts]

        def read(rows: Rows) -> Batch:
            most = max(len(stories[row]) for row in rows)
            flat = [each for row in rows for each in (stories[row] + [[]] * most)[:most]]
            story = padded(flat, 0, self.device).unflatten(0, (len(rows), most))
            return padded([asked[row] for row in rows], 0, self.device), story

        return np.array(list(map(len, stories))), read


def memory_network(options: Memory, practice: Practice, budget: Budget) -> Learned:
    train = practice.train
    choices = [text for text, _ in Counter(map(_first, train.truths)).most_common(MOST_CLASSES)]
    lexicon = Lexicon.learned([f" {practice.job.text(each)}" for each in train.inputs], 8000, True)
    settings = {"width": options.width, "hops": options.hops, "answers": len(choices)}
    blueprint = TextBlueprint(lexicon, LONGEST_SENTENCE, "memory", settings)
    with practice.hardware.own_randomness(practice.seed):
        skill = Rememberer(blueprint, Rememberer.body_of(blueprint), choices)
    epochs = epochs_for(practice, 64, 30, 2000)
    return Training("memory-network", options, practice, skill, 5e-3, 64, epochs).run(budget)


def _first(accepted: Sequence[Answer]) -> str:
    return accepted[0].text if accepted else ""
