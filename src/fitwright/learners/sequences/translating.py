"""Training a translator from scratch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.data.kinds import phrase_length
from fitwright.learners.sequences.parallel import ParallelTranslator
from fitwright.learners.sequences.practice import Learned, Practice, Training, epochs_for
from fitwright.learners.sequences.translator import Translator
from fitwright.learners.sequences.writer import proportions
from fitwright.learners.text import bodies
from fitwright.learners.text.lexicon import Lexicon
from fitwright.learners.text.options import Recurrent, Transformer
from fitwright.nets.text.shapes import Heads

LONGEST = 512  # tokens of a target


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
