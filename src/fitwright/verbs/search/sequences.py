"""The search for a model that tags, answers, translates, generates or embeds."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.method import Choice
from fitwright.core.progress import log
from fitwright.data.text.prose import is_english
from fitwright.learners.catalogue import find
from fitwright.learners.sequences.practice import Learned, Practice
from fitwright.model.record import Recipe, Step
from fitwright.model.tasks.base import Examples, TextAssessment
from fitwright.model.text_model import TextModel, TextRecord
from fitwright.model.text_summary import examples_block
from fitwright.nets.checkpoints import UnreachableError
from fitwright.report.blocks import Block
from fitwright.verbs.search.assembly import INTERRUPTED
from fitwright.verbs.search.text import OFFLINE
from fitwright.verbs.search.text_problem import TextProblem
from fitwright.verbs.search.tournament import equipment

# With a pretrained network, and without.
USUAL = {
    "tag": ("fine-tune", "lstm"),
    "answer": ("extractive-qa", "memory-network"),
    "translate": ("fine-tune", "seq2seq-attention"),
    "generate": ("fine-tune", "causal-lm"),
    "embed": ("probe", "word2vec"),
}
FEWEST_SCORED, SECONDS_TO_BORROW_A_WRITER = 40, 30
OVERRUN = 5  # seconds, rather than a score of fewer examples than that
SCORING_SHARE = 0.08  # of the time, for the held-out examples; as much again for a test


class Scored(NamedTuple):
    """As many examples as there was time for."""

    examples: Examples
    answers: Sequence[Any]

    @staticmethod
    def of(
        answer: Callable[[Sequence[Any]], Sequence[Any]], examples: Examples, budget: Budget
    ) -> "Scored":
        answers, count, clock = list[Any](), 2, Budget(math.inf)
        while count > 0 and len(answers) < len(examples):
            answers += answer(examples.inputs[len(answers) : len(answers) + count])
            left = budget.left + (len(answers) < FEWEST_SCORED) * OVERRUN
            count = int(min(7 * len(answers), left / clock.spent * len(answers)))
        return Scored(examples.take(range(len(answers))), answers)


def practice_of(problem: TextProblem) -> Practice:
    request, examples = problem.request, problem.examples
    evidence = (
        f"{problem.job.text(x)} {y}" for x, y in zip(examples.inputs, examples.truths, strict=True)
    )
    hardware, journal = equipment(
        request, "".join(evidence).encode(errors="replace"), problem.fold.valid
    )
    instruction = request.text.instruction
    return Practice(
        problem.job, examples, problem.fold, instruction, request.seed, hardware, journal
    )


def learn(choice: Choice, practice: Practice, seconds: float) -> Learned:
    method, turn = find(choice.name), Budget(seconds)
    log.info("Training %s.", choice.name)
    learned: Learned = method.function(
        checked.build(method.options, choice.options), practice, turn
    )
    return replace(learned, seconds=turn.spent)


def solve(problem: TextProblem, practice: Practice, budget: Budget) -> tuple[TextModel, Learned]:
    """After Ctrl-C, what was learned says so, and the model may lack its scores."""
    notes, results = list(problem.notes), list[Learned]()
    scoring = SCORING_SHARE * budget.seconds * (problem.job.name != "embed")
    training = replace(budget, seconds=budget.seconds - scoring * (1 + bool(len(problem.test))))
    try:
        for learned in _learned(problem, practice, training, notes):
            results.append(learned)
            if learned.is_interrupted:
                raise KeyboardInterrupt
        return _judged(problem, practice, results, notes, budget, 2 * scoring)
    except KeyboardInterrupt:
        if not results:
            raise
        best = replace(results[0], is_interrupted=True)
        return _model(problem, best, [*notes, INTERRUPTED], budget), best


def _judged(
    problem: TextProblem,
    practice: Practice,
    results: list[Learned],
    notes: list[str],
    budget: Budget,
    seconds: float,
) -> tuple[TextModel, Learned]:
    """`seconds` are the most for scoring the held-out examples."""
    request, job, held = problem.request, problem.job, problem.examples.take(problem.fold.valid)
    best, exhibits, scores, shown = results[0], list[Block](), dict[str, Any](), list[int]()

    def scored(learned: Learned, examples: Examples, seconds: float) -> Scored:
        turn = Budget(math.inf if request.recipe else seconds)
        return Scored.of(lambda inputs: learned.answers(inputs, request.decoding), examples, turn)

    if job.name != "embed" and len(held):
        left = max(budget.left, 0) / (1 + bool(len(problem.test)))
        seconds = (min(seconds, left) if best.trail else left) / len(results)
        tried = [scored(each, held, seconds) for each in results]
        place = _best(problem, results, tried, notes)
        best, (held, answers) = results[place], tried[place]
        scores["assessment"] = job.assess(held, answers)
        if simple := job.baseline(practice.train, held.inputs):
            scores["baseline"] = simple.name, job.assess(held, simple.answers).score
        table, shown = examples_block(job, held, answers)
        exhibits.append(table)
    if len(held):
        scores["validation"] = f"{len(held):,} {problem.validation}"
    exhibits += best.exhibits(held, request.decoding)
    if job.name != "embed" and len(problem.test):
        scores["test"] = _tested(
            problem, scored(best, problem.examples.take(problem.test), max(budget.left, 0)), notes
        )
    model = _model(problem, best, notes, budget)
    record = replace(model.record, network=replace(best.network, shown_rows=tuple(shown)), **scores)
    return replace(model, record=record, exhibits=tuple(exhibits)), best


def _model(problem: TextProblem, learned: Learned, notes: list[str], budget: Budget) -> TextModel:
    name, rows, told = (
        problem.examples.name,
        len(problem.fold.train),
        tuple(dict.fromkeys([*notes, *learned.notes])),
    )
    solver, recipe = learned.solver(), _recipe(problem, learned)
    record = TextRecord(name, rows, budget.spent, "none", None, None, learned.network, recipe, told)
    return TextModel(problem.job, solver, record)


def _learned(
    problem: TextProblem, practice: Practice, budget: Budget, notes: list[str]
) -> Iterator[Learned]:
    request = problem.request
    for step in request.recipe.steps if request.recipe else ():
        yield learn(Choice(step.method, step.options), practice, math.inf)
    for done, choice in enumerate(request.choices):
        yield learn(choice, practice, budget.left / (len(request.choices) - done))
    if not request.method_names:
        yield _usual(problem, practice, budget, notes)


def _usual(problem: TextProblem, practice: Practice, budget: Budget, notes: list[str]) -> Learned:
    (borrowing, own), start = USUAL[problem.job.name], checked.changed(problem.request.start)
    if _is_worth_borrowing(problem, practice, budget):
        try:
            return learn(Choice(borrowing, start), practice, budget.left)
        except UnreachableError:
            if "backbone" in start:
                raise
            notes.append(OFFLINE)
    return learn(Choice(own, start), practice, budget.left)


def _is_worth_borrowing(problem: TextProblem, practice: Practice, budget: Budget) -> bool:
    is_asked, train = bool(problem.request.start.backbone), practice.train
    match problem.job.name:
        case "translate":  # a pretrained translator knows few languages, and must be told which
            return not practice.job.frame and (is_asked or bool(practice.instruction))
        case "generate":
            return is_asked or (
                budget.seconds > SECONDS_TO_BORROW_A_WRITER and is_english(train.inputs)
            )
        case "answer":
            spans = [
                any(each.start is not None for each in truth) for truth in train.truths if truth
            ]
            return is_asked or 2 * sum(spans) >= len(spans)
    return True


def _best(
    problem: TextProblem, results: list[Learned], tried: list[Scored], notes: list[str]
) -> int:
    """On the examples that all of them had time for."""
    if len(results) == 1:
        return 0
    common = min((each.examples for each in tried), key=len)
    scores = [problem.job.assess(common, each.answers[: len(common)]).score.value for each in tried]
    notes.append(
        ", ".join(f"{r.name} scored {s:.4g}" for r, s in zip(results, scores, strict=True)) + "."
    )
    return scores.index((min if problem.job.name == "generate" else max)(scores))


def _tested(problem: TextProblem, found: Scored, notes: list[str]) -> TextAssessment:
    if (count := len(found.answers)) < len(problem.test):
        notes.append(
            f"There was time to score {count:,} of the test examples; `evaluate` scores all."
        )
    return problem.job.assess(found.examples, found.answers)


def _recipe(problem: TextProblem, learned: Learned) -> Recipe:
    request, job, settings = problem.request, problem.job, checked.changed(learned.options)
    options = checked.changed(replace(request.text, source=job.sources))
    options |= checked.changed(request.decoding) | checked.changed(
        replace(request.options, diagnose=True)
    )
    steps = (Step(learned.name, settings, settings.get("steps", 1), None, 1.0),)
    target = (job.target,) if job.target else ()
    return Recipe(target, job.name, "", request.group, None, None, request.seed, {}, options, steps)
