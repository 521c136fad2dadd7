"""Scoring a model for a text task against known answers."""

from typing import Any

import numpy as np

from fitwright.core.errors import FitwrightError
from fitwright.data.numbers import read_numbers
from fitwright.data.reading import sheets
from fitwright.data.sampling import gather
from fitwright.data.source import Source
from fitwright.data.text.prose import varied_columns
from fitwright.model.presentation import assessment_data, scores_block, with_error
from fitwright.model.tasks.base import Decoding, Examples, strings_of
from fitwright.model.text_model import ROWS_AT_ONCE, TextModel
from fitwright.model.text_summary import examples_block
from fitwright.report.blocks import Block, Notice, figure
from fitwright.report.report import Report


def evaluate_text(model: TextModel, source: Source, decoding: Decoding) -> Report:
    if model.task == "embed":
        return _of_pairs(model, source)
    examples, answers, rows = Examples(source.name, [], [], np.empty(0, int)), list[Any](), 0
    for sheet in sheets(source, ROWS_AT_ONCE):
        known, rows = model.job.examples(sheet).labelled, rows + len(sheet)
        answers += (
            model.solver.answers(known.inputs, model.decoding(decoding)) if len(known) else ()
        )
        examples += known
    if not answers:
        raise FitwrightError(
            f"{source.name} has no right answers to score by. Without them, use predict."
        )
    assessment, skipped = model.job.assess(examples, answers), rows - len(examples)
    headline = f"{assessment.metric} {with_error(assessment.score)} on {len(examples):,} examples."
    blocks: list[Block] = [Notice(headline, "headline")]
    blocks += [Notice(f"Left out {skipped:,} rows that are empty or unlabelled.")] * bool(skipped)
    blocks += [scores_block("Scores", assessment), examples_block(model.job, examples, answers)[0]]
    return Report(
        f"Scored on {source.name}", blocks, assessment_data(assessment) | {"skipped_rows": skipped}
    )


def _of_pairs(model: TextModel, source: Source) -> Report:
    """Vectors are judged by whether their cosines rank pairs of texts as given scores do."""
    from scipy.stats import spearmanr

    sheet = gather(source).sheet
    texts, names = list(varied_columns(sheet, ())), sheet.cells.schema.names
    if len(texts) != 2 or len(names) != 3:
        raise FitwrightError(
            f"To score vectors, {source.name} must have just three columns: two texts, and a "
            "number for how alike they are."
        )
    wanted = read_numbers(sheet, next(name for name in names if name not in texts))
    one, other = (
        np.stack(model.solver.answers(strings_of(sheet, name), Decoding())) for name in texts
    )
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    if (rows := int((known := (lengths > 0) & np.isfinite(wanted)).sum())) < 3:
        raise FitwrightError(f"The model knows the words of only {rows} pairs in {source.name}.")
    score = float(spearmanr((one * other).sum(axis=1)[known] / lengths[known], wanted[known])[0])
    headline = f"Rank correlation {figure(score, 3)}, on {rows:,} of {len(sheet):,} pairs."
    data = {"rows": rows, "metric": "spearman", "score": score, "metrics": {"spearman": score}}
    return Report(
        f"Scored on {source.name}",
        [Notice(headline, "headline")],
        data | {"skipped_rows": len(sheet) - rows},
    )
