"""`export`."""

from pathlib import Path

from fitwright.api.arguments import AnyModel, Options, opened_at_effort
from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike, check_output
from fitwright.core.options import refuse_unknown
from fitwright.learners.portable.members import Effort
from fitwright.report.report import Report
from fitwright.verbs.export.export import exported


def export(
    model: AnyModel | PathLike, output: PathLike, *, options: Options | None = None
) -> Report:
    """Write one ONNX graph that takes raw columns, images or sound, after checking it.

    A network that reads text also gets its tokenizer, as NAME.tokenizer.json beside NAME.onnx.
    The report lists the graph's inputs and outputs.
    """
    if (path := Path(output)).suffix.lower() != ".onnx":
        raise FitwrightError(f"Cannot write {output}. A graph's name ends in .onnx.")
    check_output(path, [model])
    opened, others = opened_at_effort(model, options)
    refuse_unknown(others, Effort)
    return exported(opened).save(path)
