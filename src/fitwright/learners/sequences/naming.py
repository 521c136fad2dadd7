"""What a pretrained network can do with no training: sentence vectors, and classes by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from fitwright.core.arrays import Matrix
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.options import Probe
from fitwright.learners.sequences.practice import Learned, Practice
from fitwright.learners.sequences.skill import Skill
from fitwright.learners.text.options import ZeroShot, words_for
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.text.windows import windows_of
from fitwright.metrics.links import activate
from fitwright.model.tasks.base import Decoding
from fitwright.nets import checkpoints
from fitwright.nets.text.tokens import Body, Tokens, mean_of
from fitwright.training.hardware import Hardware

NEUTRAL = ("", "N/A", "This is a text.", "It is about something.")


class SentenceVectors(Skill):
    kind = "sentence-vectors"
    is_normalised = True

    def embed(self, tokens: Tokens) -> torch.Tensor:
        return mean_of(self.body(tokens), tokens.mask)

    def answers(
        self, inputs: Sequence[str], decoding: Decoding, hardware: Hardware
    ) -> Sequence[Any]:
        return list(self.vectors(inputs, hardware))

    def vectors(self, texts: Sequence[str], hardware: Hardware) -> Matrix:
        """Of unit length, so that a product is a cosine."""
        found = windows_of(self.blueprint, texts).averaged(self.embed, hardware)
        return np.asarray(found / np.linalg.norm(found, axis=1, keepdims=True).clip(1e-12))


class Namer(SentenceVectors):
    """`entails` is the place of that score in a network for inference; else None."""

    kind = "namer"

    def __init__(
        self, blueprint: TextBlueprint, body: Body, claims: Sequence[str], entails: int | None
    ) -> None:
        super().__init__(blueprint, body, claims=tuple(claims), entails=entails)
        self.usual: torch.Tensor
        self.register_buffer("usual", torch.zeros(len(claims)))
        self.sharpness: torch.Tensor
        self.register_buffer("sharpness", torch.tensor(1.0 if entails is not None else 20.0))

    def answers(
        self, inputs: Sequence[str], decoding: Decoding, hardware: Hardware
    ) -> Sequence[Any]:
        scores = (self.fits(inputs, hardware) - self.usual.cpu().numpy()) * float(self.sharpness)
        return list(activate("softmax", scores.astype(float)))

    def fits(self, texts: Sequence[str], hardware: Hardware) -> Matrix:
        claims, entails = self.parts["claims"], self.parts["entails"]
        if entails is None:
            return np.asarray(self.vectors(texts, hardware) @ self.vectors(claims, hardware).T)

        def score(tokens: Tokens) -> torch.Tensor:
            return self.body.output(tokens).logits[:, entails, None]  # type: ignore[no-any-return]

        pairs = (windows_of(self.blueprint, texts, [claim] * len(texts)) for claim in claims)
        return np.hstack([each.averaged(score, hardware) for each in pairs])


def sentence_vectors(options: Probe, practice: Practice) -> Learned:
    start = practice.start("compare", "", options)
    skill = SentenceVectors(start.blueprint, start.body.requires_grad_(False)).eval()
    return Learned.of("probe", replace(options, backbone=start.name), skill, practice)


def zero_shot(options: ZeroShot, practice: Practice, budget: Budget) -> Learned:
    labels = practice.job.labels
    if "{label}" not in options.template:
        raise FitwrightError("The template needs {label}, where each class's name goes.")
    words = words_for(labels, options.words)
    claims, entails = (
        [options.template.replace("{label}", word) for word in words],
        _entailment(options),
    )
    start = practice.start(
        "compare", "" if entails is None else "ForSequenceClassification", options
    )
    skill = Namer(start.blueprint, start.body.requires_grad_(False), claims, entails)
    skill.to(practice.hardware.device).eval()
    if entails is None:  # some descriptions are close to any text (Zhao et al., 2021)
        skill.usual.copy_(torch.from_numpy(skill.fits(NEUTRAL, skill.exact).mean(axis=0)))
    return Learned.of(
        "zero-shot", replace(options, backbone=start.name, labels=labels), skill, practice
    )


def _entailment(options: ZeroShot) -> int | None:
    if options.backbone in (None, "multilingual") or str(options.backbone).endswith(".fw"):
        return None
    names = checkpoints.find(str(options.backbone)).config.get("id2label", {})
    return next((int(at) for at, name in names.items() if name.lower().startswith("entail")), None)
