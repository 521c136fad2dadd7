"""What cells mean: numbers, dates, levels, kinds and targets."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitwright as fw
from cases import sheet_of, undiagnosed
from fitwright.data.dates import calendar_parts, read_dates
from fitwright.data.kinds import infer_column
from fitwright.data.levels import level_of
from fitwright.data.numbers import read_numbers
from fitwright.data.target import infer_task
from fitwright.data.words import words_of


def column(*cells, **options):
    return sheet_of({"x": list(cells)}, **options)


@pytest.mark.parametrize(
    ("spelling", "value"),
    [
        ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1\xa0234,5", 1234.5), ("1'234.5", 1234.5),
        ("12,34,567", 1234567), ("0,125", 0.125), ("-$1,200", -1200), ("12,5 €", 12.5),
        ("(7)", -7), ("7-", -7), ("−3", -3), ("35%", 0.35), ("１２", 12), ("1.5E+03", 1500),
        (" .5 ", 0.5), ("+2", 2), ("TRUE", 1), ("-inf", -np.inf), ("N/A", np.nan), (" ", np.nan),
    ],
)  # fmt: skip
def test_number_spellings(spelling, value):
    np.testing.assert_equal(read_numbers(column(spelling), "x"), [value])


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=20),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_formatted_numbers_read_back(cents, marks):
    spelt = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    np.testing.assert_allclose(read_numbers(column(*spelt), "x"), np.divide(cents, 100))


def test_an_unreadable_number_is_named_by_row_and_column():
    sheet = column(*map(str, range(30)), "about 7")
    with pytest.raises(fw.FitwrightError, match="row 31, column 'x': 'about 7' is not a number"):
        infer_column(sheet, "x", None)
    assert np.isnan(read_numbers(column("1", "Refused", missing=("refused",)), "x")[1])


def test_the_decimal_mark_belongs_to_the_file(tmp_path):
    path = tmp_path / "a.csv"
    for other, value in (("2,5", 1234), ("2.5", 1.234)):
        path.write_text(f"x;z\n1.234;{other}\n")
        assert read_numbers(sheet_of(path), "x") == [value]
    path.write_text("x;z\n1.234;2\n")
    with pytest.raises(fw.FitwrightError, match="decimal=point or --set decimal=comma"):
        read_numbers(sheet_of(path), "x")
    assert read_numbers(sheet_of(path, decimal="comma"), "x") == [1234]


@given(
    st.lists(st.datetimes(datetime(1970, 1, 2), datetime(2060, 1, 1)), max_size=20),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %H:%M:%S %z", "%m-%d-%y %I:%M:%S %p %z",
         "%d %b %Y %H:%M:%S %z", "%Y%m%dT%H%M%S%z", "%Y年%m月%d日 %H:%M:%S%z"]
    ),
    st.integers(-12, 12),
)  # fmt: skip
def test_formatted_dates_read_back(moments, spelling, hours):
    zone = timezone(timedelta(hours=hours))
    moments = [m.replace(microsecond=0, tzinfo=zone) for m in [datetime(2024, 3, 31), *moments]]
    seconds = read_dates(column(*(moment.strftime(spelling) for moment in moments)), "x")
    assert seconds.tolist() == [moment.timestamp() for moment in moments]
    utc = [moment.astimezone(UTC) for moment in moments]
    assert calendar_parts(seconds)[:, 1:4].tolist() == [[m.month, m.day, m.weekday()] for m in utc]


def test_mixed_time_zones_are_one_instant():
    spelt = ["2024-03-01T12:00:00Z", "2024-03-01 20:00+08:00", "2024-03-01 12:00"]
    assert len(set(read_dates(column(*spelt * 9, "2024-03-01 07:00 EST"), "x"))) == 1
    assert len(set(read_dates(column(*map(pd.Timestamp, spelt)), "x"))) == 1


def test_an_ambiguous_date_needs_an_option_or_the_order_from_training():
    with pytest.raises(fw.FitwrightError, match="dates=day-first"):
        read_dates(column("01/02/2024"), "x")
    february = read_dates(column("2024-02-01"), "x")
    assert read_dates(column("01/02/2024", dates="day-first"), "x") == february
    assert read_dates(column("01/02/2024"), "x", usual_order="day-first") == february
    with pytest.raises(fw.FitwrightError, match="row 2, column 'x': '2024-02-30' is not a date"):
        read_dates(column("2024-02-01", "2024-02-30"), "x")


def test_which_cells_are_one_level():
    for same in (
        [1, 1.0, "1", " 1.0"],
        ["Café", "cafe\u0301", "ＣＡＦÉ "],
        [None, "", np.nan],
        [True, "TRUE"],
    ):
        assert len(set(map(level_of, same))) == 1
    assert len(set(map(level_of, ["007", "7", "Aa", "AA", "NA", "None", None]))) == 7


def test_words_in_any_script():
    assert words_of("Très BIEN, 很好 हिन्दी") == ["très", "bien", "很", "好", "हिन्दी"]


NUMBERS = range(60)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("amount", [n / 7 for n in NUMBERS], "number"),
        ("step", list(NUMBERS), "number"),
        ("flag", [n % 2 == 0 for n in NUMBERS], "number"),
        ("PassengerId", list(NUMBERS), "identifier"),
        ("PASSENGERID", list(NUMBERS), "identifier"),
        ("paid", [n * n for n in NUMBERS], "number"),
        ("shop_id", [n % 9 for n in NUMBERS], "category"),
        ("token", [f"x{n}q" for n in NUMBERS], "identifier"),
        ("zip", [f"0{2100 + n % 20}" for n in NUMBERS], "category"),
        ("doors", ["2", "3", "4", "5more"] * 15, "category"),
        ("invoice", [str(5000 + n % 30) for n in NUMBERS] + ["C5001"], "category"),
        ("garage", ["NA", "None"] * 30, "category"),
        ("day", [f"2024-01-{1 + n % 28:02}" for n in NUMBERS], "date"),
        ("order_date", [20240101 + n % 28 for n in NUMBERS], "date"),
        ("review", [f"a fine film number {n}" for n in NUMBERS], "text"),
        ("評論", [f"這家店很好吃{n}" for n in NUMBERS], "text"),
        ("band", pd.cut(np.arange(60), 4), "category"),
        ("month", pd.period_range("2001-01", periods=60, freq="M"), "date"),
        ("tags", [[n % 2] for n in NUMBERS], "category"),
        ("same", ["a"] * 60, "constant"),
        ("empty", [None] * 60, "constant"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_kinds(name, cells, kind):
    assert infer_column(sheet_of(pd.DataFrame({name: cells})), name, None).kind == kind


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["a", "b", "c"] * 20, "classify"),
        ([0.0, 1.0] * 20, "classify"),
        (list(range(10)) * 10, "classify"),
        ([3, 4, 5, 5, 5, 6, 6, 6, 7, 8] * 10, "regress"),
        (np.random.default_rng(0).poisson(3, 500).tolist(), "regress"),
        ([0.5, 1.5, 2.5] * 20, "regress"),
    ],
)
def test_tasks(cells, task):
    assert infer_task(column(*cells), "x")[0] == task


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([True, False], [False, True]),
        ([2, 1], [1, 2]),
        (["1", "0"], ["0", "1"]),
        ([1, "1", 0, "0", 1.0], ["0", "1"]),
        (["NA", "None", "EU", None], ["EU", "NA", "None"]),
        (["Yes", "Yes", "yes ", "No"], ["No", "Yes"]),
        (["cat"] * 5 + ["CAT", "dog"], ["cat", "dog"]),
        (["AABB", "aabb", "AaBb"], ["AABB", "AaBb", "aabb"]),
        ([1, 1, True, 0, 0, False], ["0", "1"]),
    ],
)
def test_labels_keep_their_type(labels, classes):
    rows = [{"x": at % len(labels), "y": label} for at, label in enumerate(labels * 12)]
    model = undiagnosed(rows, "y", method="tree")
    assert [(label, type(label)) for label in model.classes] == [(c, type(c)) for c in classes]
    assert type(model.predict(rows).tolist()[0]) is type(classes[0])
    assert fw.evaluate(model, rows).metrics["accuracy"] == 1


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["0", "1.0", "1", "N/A"], [0, 1]),
        (["TRUE", "FALSE"], [False, True]),
        (["01", "02"], ["01", "02"]),
    ],
)
def test_labels_in_a_text_file(labels, classes, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n" + "".join(f"{at},{label}\n" for at, label in enumerate(labels * 9)))
    assert list(map(repr, undiagnosed(path, "y", method="tree").classes)) == list(
        map(repr, classes)
    )


def test_too_many_or_too_few_classes_are_refused():
    with pytest.raises(fw.FitwrightError, match="1,500 classes, over the limit of 1,000"):
        undiagnosed({"x": np.arange(1500), "y": [f"c{n}" for n in range(1500)]}, "y")
    with pytest.raises(fw.FitwrightError, match="only the one class 'a'"):
        undiagnosed({"x": np.arange(20), "y": ["a"] * 20}, "y")
