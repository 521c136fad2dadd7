"""Files as people save them give the same cells as a clean one, or a message naming the cause."""

import csv
import gzip
import io
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitwright as fw
from cases import customers, sheet_of, undiagnosed
from fitwright.data import writers
from fitwright.data.readers import text
from fitwright.data.reading import open_source
from fitwright.data.sampling import gather
from fitwright.data.source import ReadOptions

TABLE = customers("binary", rows=80)
CLEAN = TABLE.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


def model_of(data, **options):
    return undiagnosed(data, "y", method=fw.method("logistic", alpha=1), options=options)


@pytest.fixture(scope="module")
def expected():
    return model_of(TABLE).predict_proba(TABLE)


def respelt(**columns):
    return TABLE.assign(**columns).to_csv(index=False)


SAVINGS = {
    "clean.csv": CLEAN,
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "tabs.tsv": TABLE.to_csv(index=False, sep="\t"),
    "european.csv": TABLE.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "excel-hint.csv": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "american.csv": TABLE.to_csv(index=False, date_format="%m/%d/%Y %I:%M %p"),
    "british.csv": TABLE.to_csv(index=False, date_format="%d/%m/%y"),
    "spelt-out.csv": TABLE.to_csv(index=False, date_format="%A, %B %d, %Y"),
    "gap-words.csv": TABLE.to_csv(index=False, na_rep="N/A"),
    "gap-space.csv": TABLE.to_csv(index=False, na_rep=" "),
    "money.csv": respelt(spend=TABLE.spend.map("${:,.2f}".format)),
    "shouting.csv": respelt(
        plan=[p.upper() if at % 3 else f" {p}" for at, p in enumerate(TABLE.plan)]
    ),
    "titled.csv": "Customers, 2024\nExported by,finance,,,,,,\n\n" + CLEAN,
    "blank-rows.csv": "\n".join([HEADER, "", *LINES[:9], ",,,,,,,", "  ", *LINES[9:], "", ""]),
    "trailing.csv": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "padded.csv": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "reordered.csv": TABLE[TABLE.columns[::-1]].to_csv(index=False),
    "with-index.csv": TABLE.to_csv(),
    "lines.jsonl": TABLE.to_json(orient="records", lines=True, date_format="iso"),
    "array.json": TABLE.to_json(orient="records", indent=1, date_format="iso"),
    "unicode.txt": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "table.parquet": TABLE.sample(frac=1, random_state=0).sort_index().to_parquet(index=True),
}


@pytest.mark.parametrize("name", SAVINGS)
def test_every_saving_gives_the_same_model(name, expected, tmp_path):
    content, path = SAVINGS[name], tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    model = model_of(path)
    np.testing.assert_allclose(model.predict_proba(TABLE), expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(path), expected, atol=1e-9)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype(str),
        lambda table: table.astype({"plan": "category"}),
        lambda table: table.to_dict("records"),
        lambda table: table.to_dict("list"),
        pa.Table.from_pandas,
        lambda table: pl.from_pandas(table).with_columns(pl.col("plan").cast(pl.Categorical)),
    ],
)
def test_every_kind_of_frame_gives_the_same_model(convert, expected):
    data = convert(TABLE)
    np.testing.assert_allclose(model_of(data).predict_proba(data), expected, atol=1e-9)


def test_workbook_with_a_title_and_a_second_sheet(expected, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        TABLE.to_excel(book, sheet_name="rows", index=False, startrow=2, startcol=1)
        book.sheets["rows"]["A1"] = "Customers"
        TABLE.head(20).to_excel(book, sheet_name="draft")
        book.book.create_sheet("notes")["A1"] = "Exported in March"
    with pytest.raises(fw.FitwrightError, match="several sheets: 'rows', 'draft'\\."):
        model_of(path)
    np.testing.assert_allclose(
        model_of(path, sheet="rows").predict_proba(TABLE), expected, atol=1e-9
    )


@pytest.mark.parametrize(
    ("encoding", "content"),
    [
        ("big5", "客戶,年齡,城市\n陳大文,30,台北市\n林小明,41,高雄市\n"),
        ("cp1252", "name,city\nMüller,Zürich\nRené,São Paulo\n"),
    ],
)
def test_legacy_encodings(encoding, content, tmp_path):
    path = tmp_path / "old.csv"
    path.write_bytes(content.encode(encoding))
    assert sheet_of(path).cells.to_pylist() == list(csv.DictReader(io.StringIO(content)))


def test_an_encoding_that_cannot_be_told_is_asked_for(tmp_path):
    path = tmp_path / "old.csv"
    path.write_bytes("sex,age\n男,30\n".encode("big5"))
    with pytest.raises(fw.FitwrightError, match="encoding=big5"):
        sheet_of(path)
    assert sheet_of(path, encoding="big5").cells["sex"].to_pylist() == ["男"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n \n", "is empty"),
        ("a.csv", "a,y\n", "no rows of data"),
        ("a.csv", "a,a,y\n1,2,3\n", "duplicated column name: 'a'"),
        ("a.csv", "a,y\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: 3 cells"),
        ("a.csv", 'a,y\n1,2\n3,"4\n5,6\n', "line 3: a quote is never closed"),
        ("a.csv", "a,y\n1," + "x" * 2_020_000, "limit of 2,000,000 bytes"),
        ("a.csv", "a,y\n1,2\n1," + "x" * 2_200_000, "limit of 2,000,000 bytes"),
        ("a.csv", ("1," * 10_000 + "y\n") * 2, "limit of 10,000"),
        ("a.csv", "a,Y2\n1,2\n", "no target column 'y'"),
        ("a.csv", CLEAN + "Total,3200,9000,,,,,80\n", "row of totals"),
        ("a.csv.gz", "plain", "Cannot read"),
        ("a.parquet", "plain", "Cannot read"),
        ("a.xlsx", "plain", "Cannot read"),
        ("a.jsonl", '{"y": 1}\n{"y": \n', "line 2: not valid JSON"),
        ("a.jsonl", "3\n", "must be a JSON object"),
        ("a.pdf", "plain", "Cannot tell how to read"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_get_one_clear_message(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(fw.FitwrightError, match=message):
        model_of(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "first_column"),
    [
        ('a\n1\n""\n\n2\n', ["1", None, "2"]),
        ("a\n1,5\n2,5\n", ["1,5", "2,5"]),
        ("a,c,,\n1,p,x,\n2,q,y,\n3,q,y,\n", ["1", "2", "3"]),
    ],
)
def test_narrow_files(content, first_column, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    assert sheet_of(tmp_path / "a.csv").cells["a"].to_pylist() == first_column


def test_tsv_with_bare_quotes(tmp_path):
    (tmp_path / "a.tsv").write_text('text\ty\n"Great" film\t1\n"never closed\t0\nplain\t1\n')
    assert sheet_of(tmp_path / "a.tsv").cells["text"].to_pylist() == [
        '"Great" film',
        '"never closed',
        "plain",
    ]


def test_a_json_key_may_first_appear_late(tmp_path):
    rows = [{"a": 1}] * 5 + [{"a": "x", "b": 2}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with patch("fitwright.data.readers.files.RECORDS_PER_BATCH", 2):
        cells = sheet_of(tmp_path / "a.jsonl").cells
    assert cells.to_pydict() == {"a": ["1"] * 5 + ["x"], "b": [None] * 5 + [2]}


CELLS = st.text(st.sampled_from('ab1é漢 ,;\t|"\n'), max_size=6).map(str.strip)
GRIDS = st.lists(st.lists(CELLS, min_size=3, max_size=3).filter(any), min_size=1, max_size=30)


def read_back(path):
    return [[cell or "" for cell in row.values()] for row in sheet_of(path).cells.to_pylist()]


@given(
    GRIDS, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.booleans()
)
def test_any_written_grid_reads_back(rows, separator, line_end, titled, is_large):
    rows = [["x", "y", "z"]] * 40 + rows
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "grid.csv"
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.writer(file, delimiter=separator, lineterminator=line_end)
            writer.writerows([["A title"], []] * titled + [["a", "b", "c"], *rows])
        with patch.object(text, "HEAD_BYTES", 200 if is_large else text.HEAD_BYTES):
            assert read_back(path) == rows


@given(
    GRIDS,
    st.sampled_from(["out.csv", "out.tsv", "out.csv.gz", "out.jsonl", "out.json", "out.parquet"]),
)
def test_whatever_is_written_reads_back(rows, name):
    batch = pa.record_batch(list(map(list, zip(*rows, strict=True))), ["a", "b", "c"])
    with tempfile.TemporaryDirectory() as folder:
        assert writers.write_file([batch, batch], Path(folder) / name) == 2 * len(rows)
        assert read_back(Path(folder) / name) == rows * 2


@given(
    st.binary(max_size=60) | st.text('a1,;"\n\r\0', max_size=40).map(str.encode),
    st.sampled_from(["a.csv", "a.jsonl"]),
)
def test_any_bytes_give_rows_or_our_error(content, name):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / name).write_bytes(content)
        try:
            assert len(sheet_of(path)) > 0
        except fw.FitwrightError as error:
            assert name in str(error)


def test_a_sample_is_even_keeps_rare_classes_and_does_not_depend_on_batches(tmp_path):
    path, labels = tmp_path / "long.csv", ["a", "", "b", ""] * 5000
    labels[7000] = "rare"
    path.write_text("n,y\n" + "".join(f"{n},{label}\n" for n, label in enumerate(labels, 1)))
    whole = gather(open_source(path, ReadOptions()), 1000, target="y")
    with patch.object(text, "HEAD_BYTES", 5000):
        streamed = gather(open_source(path, ReadOptions()), 1000, target="y").sheet
    assert (whole.rows, whole.labelled, len(whole.sheet)) == (20_000, 10_000, 1000)
    assert streamed.cells["n"].to_pylist() == [str(number) for number in whole.sheet.numbers]
    assert set(streamed.cells["y"].to_pylist()) == {"a", "b", "rare"}
    assert np.histogram(streamed.numbers, 4)[0].min() > 200


def test_a_stray_quote_in_a_large_file_swallows_no_rows(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n" + "1,x\n" * 500 + '2,"oops\n' + "3,x\n" * 9)
    with patch.object(text, "HEAD_BYTES", 1000), pytest.raises(fw.FitwrightError, match="line 502"):
        sheet_of(tmp_path / "a.csv")
