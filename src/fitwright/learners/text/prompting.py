"""Classifying by having a masked language model fill a gap, which needs few labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np
import torch
from torch import nn

from fitwright.core.arrays import Matrix
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError, listing, quoted
from fitwright.data.schema import Features
from fitwright.data.splits import Fold, Splitter
from fitwright.learners.course import Taught
from fitwright.learners.tables.encoders.base import side_matrix
from fitwright.learners.tables.lesson import Lesson
from fitwright.learners.tables.methods.common import class_contrast, class_matrix
from fitwright.learners.teaching import taught
from fitwright.learners.text.classifying import tuned, tuning
from fitwright.learners.text.course import TextCourse
from fitwright.learners.text.options import Patterns, Prompting, Verbalised, words_for
from fitwright.learners.text.reader import Prompted
from fitwright.metrics.links import activate

# For one text, and for a pair.
TEMPLATES = (
    ("{text} It was {mask}.", "{mask}: {text}", "{text} All in all, this is {mask}."),
    ("{text}? {mask}, {second}", '"{text}"? {mask}. "{second}"'),
)
GENTLER = 0.4  # than plain fine-tuning: what the model knows about the words must survive
FEWEST_TO_STOP_BY = 50  # held-out rows
PATTERNS_SHARE, LABELLING_SHARE = 0.4, 0.25  # of PET's time


def prompted(options: Prompting, course: TextCourse, budget: Budget) -> Taught:
    template = options.template or _usual_templates(course)[0]
    return _trained("prompt", template, options.demonstrations, options, course, budget)


def pet(options: Patterns, course: TextCourse, budget: Budget) -> Taught:
    if (unlabelled := course.unlabelled) is None:
        raise FitwrightError("pet needs unlabelled texts: add rows whose target is left empty.")
    templates = options.templates.split("|") if options.templates else _usual_templates(course)
    own = replace(options, steps=options.pattern_steps)
    votes, steps, rows = [], [], options.unlabelled
    for template in templates:
        turn = Budget(PATTERNS_SHARE * budget.seconds / len(templates))
        teacher = _trained("pet", template, 0, own, course, turn)
        if teacher.is_interrupted:
            return teacher
        affordable = LABELLING_SHARE * budget.seconds / len(templates) / teacher.seconds_for_a_row
        rows = rows or course.hardware.agree(int(np.clip(affordable, 1, len(unlabelled))))
        some = unlabelled.take(slice(rows))
        side = side_matrix(course.encoders, some)
        votes.append(teacher.net.scores(teacher.net.cut(some.strings), side, course.hardware))
        steps.append(teacher.options.steps)
        own = replace(own, steps=steps[0])
    scores = _in_proportion(np.mean(votes, 0), course)
    soft = activate(course.lesson.link, scores / options.softening)
    student = replace(
        options, backbone=options.student, learning_rate=None, patience=teacher.options.patience
    )
    result = tuned("pet", student, _with(some, soft, course), budget.within(budget.left))
    settled = replace(
        options,
        backbone=teacher.options.backbone,
        student=result.options.backbone,
        steps=result.options.steps,
        examples=result.options.examples,
        held_out=result.options.held_out,
        pattern_steps=steps[0],
        unlabelled=len(some),
    )
    note = (
        f"{len(templates)} prompts labelled {len(some):,} more texts for this model to learn from."
    )
    narrowed = replace(course, folds=[replace(course.folds[0], valid=result.course.folds[0].valid)])
    return replace(result, options=settled, course=narrowed, notes=(note, *result.notes))


def _in_proportion(scores: Matrix, course: TextCourse) -> Matrix:
    """Shifted to the labelled rows' class shares: a prompt favours its commoner word."""
    link, shares = course.lesson.link, course.lesson.y[course.train].mean(0)
    offsets = np.zeros(len(shares))
    for _ in range(200):  # gradient descent on a loss whose curvature is at most a half
        offsets += 2 * (shares - activate(link, scores + offsets).mean(0))
    return np.asarray(scores + offsets)


def _trained(
    name: str, template: str, shown: int, options: Verbalised, course: TextCourse, budget: Budget
) -> Taught:
    words, count = _words(options, course), len(course.texts(course.train[:1]))
    wanted = ("{text}", "{mask}", "{second}")[: count + 1]
    if any(template.count(part) != (part in wanted) for part in ("{text}", "{mask}", "{second}")):
        raise FitwrightError(
            f"The template {quoted(template)} needs one each of {listing(wanted)}."
        )
    start = course.start("fill", "ForMaskedLM", options.backbone, options.size)
    start = replace(start.for_tuning(name, options), rate=GENTLER * start.rate)
    contrast = torch.tensor(class_contrast(course.lesson).T).float()
    head = nn.utils.skip_init(nn.Linear, len(words) + course.side.shape[1], len(contrast))
    weight = nn.functional.pad(contrast, (0, course.side.shape[1]))
    head.load_state_dict({"weight": weight, "bias": torch.zeros(len(contrast))})
    solved = _solved(template, words, shown, course)
    if len(start.blueprint.lexicon.ids([solved])[0]) > start.blueprint.window // 2:
        raise FitwrightError(
            "The demonstrations take over half of the window. Use fewer, or raise size."
        )
    net = Prompted(start.blueprint, start.body, head, template, words, solved)
    if len({tuple(pieces) for pieces in net.pieces if pieces}) < len(words):
        raise FitwrightError(f"The backbone cannot tell the words {listing(words)} apart.")
    if options.patience is None and len(course.folds[0].valid) < FEWEST_TO_STOP_BY:
        options = replace(options, patience=0)
    return taught(net.to(course.hardware.device), tuning(name, options, course, start), budget)


def _usual_templates(course: TextCourse) -> Sequence[str]:
    return TEMPLATES[len(course.texts(course.train[:1])) - 1]


def _words(options: Verbalised, course: TextCourse) -> list[str]:
    if not course.labels:
        raise FitwrightError("A prompt fills one gap, so it can have only one target.")
    return words_for(course.labels, options.words)


def _solved(template: str, words: Sequence[str], count: int, course: TextCourse) -> str:
    """So many short training examples of each class, with their gaps filled (Gao et al., 2021)."""
    rows = course.folds[0].train
    columns, classes = course.texts(rows), class_matrix(course.lesson)[rows].argmax(axis=1)
    order = np.argsort(list(map(len, columns[0])), kind="stable")
    by_class = (order[classes[order] == place] for place in range(len(words)))
    chosen = [
        [(word, row) for row in own[len(own) // 4 :][:count]]
        for word, own in zip(words, by_class, strict=True)
    ]

    def solved(word: str, row: int) -> str:
        filled = template.replace("{mask}", word).replace("{second}", columns[-1][row])
        return " " + filled.replace("{text}", columns[0][row])

    return "".join(solved(*each) for each in chain.from_iterable(zip_longest(*chosen)) if each)


def _with(rows: Features, y: Matrix, course: TextCourse) -> TextCourse:
    """With these rows to train on as well."""
    lesson, fold = course.lesson, course.folds[0]
    added, splitter = len(lesson) + np.arange(len(y)), lesson.sample.splitter
    longer = Lesson.of(
        Features.join([lesson.sample.features, rows]),
        np.vstack([lesson.y, y]),
        np.append(lesson.weight, np.ones(len(y))),
        lesson.objective,
        Splitter(np.append(splitter.units, 2**40 + added), np.append(splitter.strata, 0 * added)),
        lesson.seed,
    )
    shared = {key: value for key, value in course.shared.items() if key != "side"}
    folds = [Fold(np.append(fold.train, added), fold.valid)]
    return replace(
        course, lesson=longer, folds=folds, train=np.append(course.train, added), shared=shared
    )
