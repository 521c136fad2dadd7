"""Smaller networks that learn from a larger one."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.compression.options import Distilling
from fitwright.learners.compression.tutor import Pupil, Tutor
from fitwright.learners.media import network, scratch
from fitwright.learners.media.course import ROWS_MEASURED
from fitwright.learners.portable.tracing import OnWindows
from fitwright.learners.text import bodies
from fitwright.learners.text.reader import Reader
from fitwright.learners.text.stored import TextBlueprint
from fitwright.nets.anatomy import size_of, watching
from fitwright.nets.text.shapes import Mixers

WINDOWS_WATCHED, FEWEST_BLOCKS = 32, 3
MEDIA_WIDTH, TEXT_WIDTH = 12, 32


def distilled(options: Distilling, pupil: Pupil, budget: Budget) -> Pupil:
    net, tutor = pupil.copy(), pupil.tutor
    blocks = idlest_first(net, tutor) if options.student in (None, "shallower") else []
    is_fresh = options.student != "shallower" and len(blocks) < FEWEST_BLOCKS
    if is_fresh:
        with tutor.hardware.own_randomness(tutor.seed):
            net = tutor.placed(_fresh(options, net, tutor))
    elif not blocks:
        raise FitwrightError("This network has no blocks to leave out. Try prune-neurons.")
    else:
        _drop(net, blocks[: round((1 - options.blocks) * len(blocks))])
    tutor.teach(net, options, budget, is_fresh=is_fresh)
    return pupil.having(net)


@torch.no_grad()
def idlest_first(net: nn.Module, tutor: Tutor) -> list[nn.Module]:
    """The blocks that keep their input's shape, by how little they turn it (Men et al., 2024)."""
    lists = [each for each in net.modules() if isinstance(each, nn.ModuleList | nn.Sequential)]
    listed = [block for each in lists for block in each if size_of(block) and any(block.children())]
    likeness: dict[nn.Module, float] = {}

    def see(block: nn.Module, x: Any, y: Any) -> None:
        if isinstance(x, Tensor) and isinstance(y, Tensor) and x.shape == y.shape:
            likeness[block] = float(torch.cosine_similarity(x.flatten(1), y.flatten(1)).mean())

    with watching(listed, see):
        net(*tutor.inputs(next(tutor.samples(WINDOWS_WATCHED, WINDOWS_WATCHED))))
    blocks = [block for block in likeness if not isinstance(block, nn.Sequential)]
    inner = {part for block in blocks for child in block.children() for part in child.modules()}
    return sorted((block for block in blocks if block not in inner), key=lambda b: -likeness[b])


def _drop(net: nn.Module, blocks: list[nn.Module]) -> None:
    """Each list keeps one member."""
    for each in list(net.modules()):
        if isinstance(each, nn.ModuleList | nn.Sequential):
            for place in reversed(range(len(each))):
                if each[place] in blocks and len(each) > 1:
                    del each[place]


def _fresh(options: Distilling, teacher: Any, tutor: Tutor) -> nn.Module:
    if not isinstance(teacher, OnWindows):
        raise FitwrightError(
            "Your own network's student is always shallower, and it has no blocks."
        )
    allowed = ["transformer"] if teacher.is_text else ["cnn", "resnet", "separable-cnn"]
    if (name := options.student or allowed[0]) not in allowed:
        raise FitwrightError(f"This network's student is shallower or {' or '.join(allowed)}.")
    old, nothing = teacher.net.blueprint, nn.Linear(1, 1)
    net: nn.Module
    if teacher.is_text:
        shape = checked.build(Mixers, {"width": options.width or TEXT_WIDTH, "heads": 2})
        blueprint = TextBlueprint(old.lexicon, old.window, name, vars(shape))
        body = bodies.body_of(blueprint)
        net, width = Reader(blueprint, body, nothing), body.width
    else:
        shape = network.ARCHITECTURES[name][0](width=options.width or MEDIA_WIDTH)
        windows = tutor.load(np.concatenate(list(tutor.samples(ROWS_MEASURED))))[0].numpy()
        plan, layers, width = scratch.drafted(name, shape, old.form, windows)
        net = network.Network(plan, layers, nothing)
    return OnWindows(net, nn.Linear(width, tutor.y.shape[1]))
