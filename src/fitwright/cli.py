"""The command line. Anything heavy is imported inside a command, so that --help is instant."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from fitwright.core.budget import Budget, now
from fitwright.core.errors import FitwrightError
from fitwright.core.files import check_output
from fitwright.core.progress import is_first_process, log, printable
from fitwright.core.version import __version__

if TYPE_CHECKING:
    from fitwright.report.report import Report

app = typer.Typer(
    help="Raw data and a time budget in, one trustworthy model file out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[
    Path,
    Argument(help="A CSV, Parquet, Excel, JSON, CoNLL or text file; or a folder, zip or .npz."),
]
ModelFile = Annotated[Path, Argument(help="A model file written by fit.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Metric = Annotated[str | None, Option(help="Such as log_loss, accuracy, f1, roc_auc, rmse or mae.")]
Weight = Annotated[str | None, Option(help="A column of row weights.")]
Time = Annotated[float, Option(help="Seconds to spend, all told.")]
Group = Annotated[str | None, Option(help="A column whose rows are never split up.")]
Order = Annotated[str | None, Option(help="A column of time; validate on later rows.")]
Seed = Annotated[int | None, Option(help="Seeds every random choice; 0 unless given.")]
Cluster = Annotated[str | None, Option(help="A Dask scheduler's address, to work on its workers.")]
ReportFile = Annotated[Path | None, Option("--output", "-o", help="Save as .html or .json.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="An option; `fitwright methods NAME` lists them."),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fitwright {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def fit(
    data: Data,
    target: Annotated[
        list[str] | None, Option(help="The column to predict; repeat for several binary targets.")
    ] = None,
    task: Annotated[
        str | None,
        Option(help="classify, regress, locate, tag, answer, translate, generate or embed."),
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(help="A name from `fitwright methods`; repeat to compare and blend."),
    ] = None,
    recipe: Annotated[Path | None, Option(help="Repeat this model's fit on the data.")] = None,
    time: Time = 60,
    metric: Metric = None,
    valid: Annotated[
        Path | None, Option(help="Rows that drive selection, in place of folds.")
    ] = None,
    test: Annotated[
        Path | None, Option(help="Rows to score and check; they influence nothing.")
    ] = None,
    group: Group = None,
    order: Order = None,
    weight: Weight = None,
    drop: Annotated[
        list[str] | None, Option(help="A column not to learn from; repeatable.")
    ] = None,
    seed: Seed = None,
    cluster: Cluster = None,
    settings: Settings = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The model file; DATA.fw unless given.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace DATA.fw if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Find a model; write it to one file, with an HTML report beside it."""
    started, inputs = now(), (data, valid, test, recipe)
    path = _chosen(output, Path(_stem(data) + ".fw"), force)
    if recipe and method:
        raise FitwrightError("A recipe already names its methods. Give --recipe or --method.")
    _check_model_file(path, inputs)
    from fitwright.api import fitting
    from fitwright.api.arguments import budget_of, load
    from fitwright.verbs.search.search import Interrupted

    try:
        model = fitting.fit(
            data,
            list(dict.fromkeys(target or ())),
            task=task,
            method=load(recipe).recipe if recipe else _split(method),
            time=Budget(budget_of(time).seconds, started),
            metric=metric,
            valid=valid,
            test=test,
            group=group,
            order=order,
            weight=weight,
            drop=drop or (),
            seed=seed,
            cluster=cluster,
            options={"checkpoint": f"{path}.checkpoint"} | _parse(settings),
        )
    except Interrupted as interruption:
        partial = path.with_suffix(".partial.fw")
        check_output(partial, inputs)
        log.warning(
            "Interrupted. The best model so far is in %s.", interruption.model.save(partial)
        )
        raise typer.Exit(130) from None
    if is_first_process():
        _deliver(model, path, as_json)


@app.command()
def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .jsonl or .parquet file.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="An input column to copy; all unless given.")
    ] = None,
    cluster: Cluster = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Add predictions to the rows of a file. Without -o they go to standard output as CSV."""
    from fitwright import api
    from fitwright.data import writers

    if output:
        writers.check_format(output)
        check_output(output, (model, data))
    source, batches = api.predictions(model, data, keep, _parse(settings), cluster)
    if output is None:
        writers.write(batches, sys.stdout.buffer, ".json" if as_json else ".csv")
        return
    rows = writers.write_file(batches, output, for_excel=source.encoding != "utf-8")
    log.info("Wrote %s rows to %s.", f"{rows:,}", output)
    if as_json:
        print(json.dumps({"output": str(output), "rows": rows}))


@app.command()
def evaluate(
    model: ModelFile,
    data: Data,
    metric: Metric = None,
    weight: Weight = None,
    output: ReportFile = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Score a model on rows whose answers are known."""
    from fitwright import api

    if output:
        check_output(output, (model, data))
    report = api.evaluate(model, data, metric=metric, weight=weight, options=_parse(settings))
    _print(report, as_json, output)


@app.command()
def diagnose(
    model: ModelFile,
    data: Annotated[Path, Argument(help="The rows that the model was fitted on.")],
    test: Annotated[
        Path | None, Option(help="New rows to check for mismatch; labels optional.")
    ] = None,
    time: Time = 60,
    metric: Metric = None,
    group: Group = None,
    order: Order = None,
    weight: Weight = None,
    seed: Seed = None,
    check: Annotated[bool, Option("--check", help="Exit with status 1 on a fault.")] = False,
    repaired: Annotated[Path | None, Option(help="Write the best remedied model here.")] = None,
    output: ReportFile = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Say why a model falls short, prove it, and try a remedy."""
    started = now()
    for path in filter(None, (output, repaired)):
        check_output(path, (model, data, test))
    if output and repaired and output.resolve() == repaired.resolve():
        raise FitwrightError("The report and the repaired model need different names.")
    from fitwright.api import diagnosing
    from fitwright.api.arguments import budget_of
    from fitwright.report.report import check_name

    if output:
        check_name(output)
    found = diagnosing.diagnose(
        model,
        data,
        test=test,
        time=Budget(budget_of(time).seconds, started),
        metric=metric,
        group=group,
        order=order,
        weight=weight,
        seed=seed,
        options=_parse(settings),
    )
    _print(found, as_json, output)
    if repaired and found.repaired:
        log.info("Wrote %s.", found.repaired.save(repaired))
        if found.verdict == "mismatch" and found.remedy != found.findings[0].remedy:
            log.warning("It does not cure the mismatch, whose remedy lies in the data.")
    elif repaired:
        log.warning("No remedy gives a better model, so %s was not written.", repaired)
    if check and found.is_fault:
        raise typer.Exit(1)


@app.command()
def generate(
    model: ModelFile,
    prompt: Annotated[str, Argument(help="The text to go on from, or to translate.")] = "",
    count: Annotated[int, Option("--count", "-n", help="How many texts to write.")] = 1,
    seed: Seed = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .jsonl or .parquet file.")
    ] = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Write new text."""
    import pyarrow as pa

    from fitwright import api
    from fitwright.data import writers

    if output:
        writers.check_format(output)
        check_output(output, (model,))
    texts = api.generate(model, prompt, count=count, seed=seed or 0, options=_parse(settings))
    if output:
        writers.write_file([pa.record_batch({"text": texts})], output)
        log.info("Wrote %s.", output)
    if as_json or not output:
        print(json.dumps(texts, indent=2) if as_json else printable("\n\n---\n\n".join(texts)))


@app.command()
def compress(
    model: ModelFile,
    data: Annotated[Path, Argument(help="Labelled rows: usually those that it was fitted on.")],
    method: Annotated[
        list[str] | None, Option(help="A name from `fitwright methods`; repeat to apply several.")
    ] = None,
    time: Time = 120,
    metric: Metric = None,
    valid: Annotated[Path | None, Option(help="Rows to measure on, in place of DATA's.")] = None,
    seed: Seed = None,
    settings: Settings = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The new model; MODEL.small.fw unless given.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace MODEL.small.fw if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Make a model smaller or faster, within --set max_loss, max_size or max_latency."""
    started, path = now(), _chosen(output, Path(f"{model.stem}.small.fw"), force)
    _check_model_file(path, (model, data, valid))
    from fitwright.api import compressing
    from fitwright.api.arguments import budget_of

    small = compressing.compress(
        model,
        data,
        method=_split(method),
        time=Budget(budget_of(time).seconds, started),
        metric=metric,
        valid=valid,
        seed=seed or 0,
        options=_parse(settings),
    )
    _deliver(small, path, as_json)


@app.command()
def export(
    model: ModelFile,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The graph; MODEL.onnx unless given.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace MODEL.onnx if it exists.")] = False,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Write one ONNX graph with the preprocessing inside, after checking it against the model."""
    path = _chosen(output, Path(f"{model.stem}.onnx"), force)
    from fitwright.api import exporting

    _print(exporting.export(model, path, options=_parse(settings)), as_json)


@app.command()
def serve(
    model: ModelFile,
    host: Annotated[str, Option(help="Any but this machine's own needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes a free one.")] = 8000,
    token: Annotated[
        str | None, Option(envvar="FITWRIGHT_TOKEN", help="A secret that requests must send.")
    ] = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Answer requests over HTTP, with a page for trying the model, until Ctrl-C."""
    from fitwright.serving import server

    def announce(url: str) -> None:
        print(json.dumps({"url": url}) if as_json else url, flush=True)

    server.serve(
        model, host=host, port=port, token=token, options=_parse(settings), on_ready=announce
    )


@app.command()
def show(model: ModelFile, output: ReportFile = None, as_json: Json = False) -> None:
    """Say what a model is, how it was made and how well it did."""
    from fitwright import api

    if output:
        check_output(output, (model,))
    _print(api.show(model), as_json, output)


@app.command()
def methods(
    name: Annotated[str | None, Argument(help="A method whose options to list.")] = None,
    as_json: Json = False,
) -> None:
    """List the methods and the options of fit, or one method's options."""
    from fitwright.reference import catalogue_report

    report = catalogue_report(name)
    if as_json:
        print(json.dumps(report["methods"], indent=2))
    else:
        _print(report, False)


def _chosen(output: Path | None, usual: Path, force: bool) -> Path:
    if output is None and usual.exists() and not force:
        raise FitwrightError(f"{usual} exists. Use --force to replace it, or -o for another name.")
    return output or usual


def _check_model_file(path: Path, inputs: Sequence[Path | None]) -> None:
    if path.suffix.lower() == ".html":
        raise FitwrightError(f"{path} is where the report would go. End the model's name in .fw.")
    check_output(path, inputs)


def _deliver(model: Any, path: Path, as_json: bool) -> None:
    model.save(path)
    report = model.report()
    page = report.save_beside(path)
    _print(report.including(model_file=str(path), report_file=str(page)), as_json)
    log.info("\nWrote %s and %s.", path, page)


def _stem(data: Path) -> str:
    name = data.resolve().name if data.is_dir() else Path(data.name.removesuffix(".gz")).stem
    return name or "model"


def _split(names: list[str] | None) -> list[str]:
    return [name.strip() for joined in names or () for name in joined.split(",")]


def _parse(settings: list[str] | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise FitwrightError(
                f"--set takes KEY=VALUE, as in --set coverage=0.8, not {setting!r}."
            )
        key = key.strip().replace("-", "_")
        options[key] = f"{options[key]},{value}" if key in options else value  # lists add up
    return options


def _print(report: "Report", as_json: bool, output: Path | None = None) -> None:
    if output:
        log.info("Wrote %s.", report.save(output))
    if as_json:
        print(report.to_json())
    else:
        from fitwright.report.terminal import show

        show(report.blocks)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        app(arguments, prog_name="fitwright")
    except SystemExit as stop:
        return int(stop.code or 0)
    except FitwrightError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return 2
    return 0


def run() -> None:
    for stream in (sys.stdout, sys.stderr):  # a narrow locale must not cost a finished fit
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main())
