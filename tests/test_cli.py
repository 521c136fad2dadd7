import csv
import json
import os
import shlex
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

import fitwright as fw
from cases import customers, measurements
from fitwright.cli import main

FIT = "fit data.csv --target y --method logistic"


@pytest.fixture
def run(here, capfd):
    customers("binary").to_csv("data.csv", index=False)

    def command(line, status=0):
        assert main(line.split()) == status
        printed = capfd.readouterr()
        return printed.err if status else printed.out

    return command


def rows_of(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_main_job(run):
    assert "Leaderboard" in run(FIT + " --set alpha=2 --set coverage=0.8")
    assert "Confusion matrix" in Path("data.html").read_text(encoding="utf-8")
    run("predict data.fw data.csv -o scored.csv")
    for given, scored in zip(rows_of("data.csv"), rows_of("scored.csv"), strict=True):
        assert given.items() < scored.items()  # cell for cell, so 00007 keeps its zeros
    assert run("predict data.fw data.csv --keep id").startswith("id,prediction,probability_left")
    assert len(json.loads(run("predict data.fw data.csv --json"))) == 240
    assert json.loads(run("evaluate data.fw data.csv --json"))["metrics"]["accuracy"] > 0.85
    assert json.loads(run("show data.fw --json"))["recipe"]["steps"][0]["options"] == {"alpha": 2}
    again = json.loads(run("fit data.csv --recipe data.fw -o again.fw --json"))
    assert fw.load(again["model_file"]).recipe == fw.load("data.fw").recipe


def test_methods(run):
    listed = json.loads(run("methods --json"))
    assert {"name": "knn", "verb": "fit"}.items() <= {m["name"]: m for m in listed}["knn"].items()
    assert "hamming" in run("methods knn")


def test_nothing_of_the_users_is_overwritten(run):
    Path("data.html").write_text("mine")
    before = Path("data.csv").read_bytes()
    run(FIT)
    assert "--force" in run(FIT, status=2)
    run(FIT + " --force")
    assert sorted(path.name for path in Path().glob("*.html")) == [
        "data.html",
        "data.report-1.html",
    ]
    Path("link.csv").symlink_to("data.csv")
    for line in (
        FIT + " -o data.csv",
        "predict data.fw data.csv -o link.csv",
        "show data.fw -o data.fw",
    ):
        assert "is an input" in run(line, status=2)
    assert (Path("data.html").read_text(), Path("data.csv").read_bytes()) == ("mine", before)


def test_a_bad_row_leaves_no_partial_output(run):
    run(FIT)
    customers("binary").assign(age="old").to_csv("bad.csv")
    assert "row 1, column 'age'" in run("predict data.fw bad.csv -o scored.csv", status=2)
    assert not [*Path().glob("scored*"), *Path().glob(".*")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIT + " --set alpha", "KEY=VALUE"),
        (FIT + " -o nowhere/model.fw", "does not exist"),
        ("show data.csv", "not a Fitwright model file"),
        ("predict absent.fw data.csv", "no model file"),
        ("predict absent.fw data.csv -o out.xlsx", "must end in"),
    ],
)
def test_mistakes_exit_with_status_2(run, line, message):
    assert message in run(line, status=2)


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen, self.text = set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.seen |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


def test_text_from_the_data_stays_text(run):
    name, labels = "<script>年齡</script>[/bold]\x1b[2J", {"left": "=1+1", "stayed": "<img src=x>"}
    table = customers("binary").rename(columns={"age": name}).replace(labels)
    table.assign(memo="@cmd", change="-5").to_csv("data.csv", index=False)
    printed = run(FIT)
    assert "[/bold]\\x1b[2J" in printed
    page = Tags(Path("data.html").read_text(encoding="utf-8"))
    assert not page.seen & {"script", "img", "src", "href", "link"}
    assert name in page.text
    run("predict data.fw data.csv -o scored.csv")
    scored = rows_of("scored.csv")
    assert {row["prediction"] for row in scored} == {"'=1+1", "<img src=x>"}
    assert (scored[0]["memo"], scored[0]["change"]) == ("'@cmd", "-5")
    assert json.loads(run("evaluate data.fw scored.csv --json"))["rows"] == 240


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_saves_the_best_model_so_far(here):
    customers("binary", rows=20_000).to_csv("data.csv", index=False)
    with subprocess.Popen(
        [sys.executable, "-m", "fitwright", "fit", "data.csv", "--target", "y", "--time", "300"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if " logistic " in line)
        process.send_signal(signal.SIGINT)
        assert "data.partial.fw" in process.stderr.read()
    assert process.returncode == 130
    assert not Path("data.fw").exists()
    assert fw.evaluate("data.partial.fw", "data.csv").metrics["accuracy"] > 0.85


def test_diagnose_checks_and_repairs_and_its_command_runs(run):
    measurements(400, curved=True).to_csv("my rows.csv", index=False)
    assert main(["fit", "my rows.csv", "--target", "y", "--method", "ridge", "-o", "m.fw"]) == 0
    diagnose = ["diagnose", "m.fw", "my rows.csv"]
    assert main([*diagnose, "--check", "--repaired", "better.fw", "-o", "why.json"]) == 1
    found = json.loads(Path("why.json").read_text())
    assert found["verdict"] == "model-bias"
    assert main(shlex.split(found["remedy"]["code"])[1:]) == 0
    made, written = (fw.load(name).recipe.steps[0] for name in ("repaired.fw", "better.fw"))
    assert (made.method, made.options) == (written.method, written.options)
    assert main(["diagnose", "better.fw", "my rows.csv", "--check"]) == 0
    assert "would be overwritten" in run("diagnose m.fw data.csv --repaired m.fw", 2)
