"""Exported graphs against their models, on rows that the export's own check has not seen."""

import json
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tokenizers import Tokenizer

import fitwright as fw
import scenery
import sentences
from cases import TARGETS, customers, scores, sheet_of, undiagnosed
from fitwright.cli import main
from fitwright.data import dates, levels, words
from fitwright.data.fingerprints import fingerprints
from fitwright.learners.tables.predictors import Blend
from fitwright.learners.tables.runtime import session_of
from fitwright.verbs.export import forms, strings
from fitwright.verbs.export.dates import calendar_parts
from fitwright.verbs.export.graph import Builder

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
FOR_TABLES = [m for m in fw.methods() if m["verb"] == "fit" and m["takes"] == ["table"]]
QUICK = {"bagging": {"copies": 4}, "adaboost": {"trees": 8}, "random-forest": {"trees": 8}}


def run(path, feed):
    session = onnxruntime.InferenceSession(path)
    found = session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})
    return dict(zip((each.name for each in session.get_outputs()), found, strict=True))


def columns_of(table):
    return {
        name: cells.to_numpy(float if cells.dtype.kind in "if" else object)[:, None]
        for name, cells in table.astype({"joined": str}).items()
    }


def function_of(build):
    """Of a vector of strings."""
    graph = Builder()
    graph.output("y", build(graph.input("x", object, ["rows"])), [])
    (model := graph.model()).graph.output[0].type.tensor_type.ClearField("shape")
    session = session_of(model)
    return lambda cells: session.run(None, {"x": np.array(cells, object)})[0]


@pytest.mark.parametrize("place", range(len(FOR_TABLES)), ids=[m["name"] for m in FOR_TABLES])
def test_every_table_method(place, tmp_path):
    name, tasks = FOR_TABLES[place]["name"], FOR_TABLES[place]["tasks"]
    targets = ["amount"] * ("regress" in tasks)
    targets += [("binary", "classes", "labels")[place % 3]] * ("classify" in tasks)
    for target in targets:
        options = {"folds": 2, **QUICK.get(name, {})}
        model = undiagnosed(customers(target), TARGETS[target], method=name, options=options)
        fw.export(model, path := tmp_path / "model.onnx")
        found = run(path, columns_of(new := customers(target, rows=40, seed=1)))
        key = "prediction" if target == "amount" else "probabilities"
        np.testing.assert_allclose(found[key].squeeze(), scores(model, new), 1e-5, 1e-5)
        if target != "amount":
            assert (
                found["prediction"].squeeze().astype(str) == model.predict(new).astype(str)
            ).all()


@pytest.mark.parametrize("name", ["wide", "kernel", "stack", "median"])
def test_rarer_parts_pass_the_check(name, tmp_path):
    assert fw.export(FIXTURES / f"{name}.fw", tmp_path / "m.onnx").largest_difference < 1e-5


def test_whole_numbers_that_act_as_codes(tmp_path):
    random = np.random.default_rng(0)
    codes = np.array([0, -7, 1, 2**40 + 1, *range(3, 60, 3), np.nan])
    places = random.integers(len(codes), size=900)
    table = pd.DataFrame({"code": codes[places], "y": random.normal(size=len(codes))[places]})
    model = undiagnosed(table, "y", task="regress", method=fw.method("ridge", features="smooth"))
    assert any(hasattr(each, "coded_numbers") for each in model.predictor.encoders)
    fw.export(model, path := tmp_path / "model.onnx")
    new = np.array([*codes, -0.0, 3.5, 1e300, np.inf])[:, None]
    found, expected = run(path, {"code": new}), fw.predict(model, {"code": new[:, 0]})
    for name in ("prediction", "lower", "upper"):
        np.testing.assert_allclose(found[name][:, 0], expected[name], atol=1e-6)


LEVELS = ["Male", "New  York", "007", "12", "Aa", "AA", "Straße", "Côte d’Ivoire", "ΟΔΟΣ", "=x", ""]
BOOK = levels.code_book(sorted(map(levels.level_of, LEVELS)))
CODES = function_of(lambda x: strings.codes_of(x, BOOK))
SPACES = st.text(" \t\xa0\ufeff", max_size=2)


@given(
    SPACES,
    st.sampled_from([*LEVELS, "7", "'=x", "Ｍａｌｅ"]) | st.text(max_size=4),
    st.sampled_from([str, str.lower, str.upper, str.title, str.swapcase]),
    st.sampled_from(["", ".", ".0", "x"]),
    SPACES,
)
def test_categories_are_read_as_the_schema_reads_them(before, level, case, ending, after):
    cell = before + case(level) + ending + after
    assert CODES([cell, ""])[0] == (BOOK.get(cell) or BOOK.get(levels.level_of(cell), 0))


WORDS = function_of(lambda x: strings.Characters.of_text(x, None).words[1])


@given(st.text("ab_1 .\n\0'…½ﬁÉİ™送ก🙂कि", max_size=20))
def test_words_are_those_of_the_schema(text):
    expected = words.words_of(text)
    found = WORDS([text])
    assert len(found) == max(2 * len(expected) - 1, 0)
    np.testing.assert_array_equal(found[: len(expected)], fingerprints(expected))


PARTS = function_of(lambda x: calendar_parts(x, "day"))


@given(
    st.datetimes(datetime(1600, 1, 1), datetime(2400, 1, 1)),
    st.sampled_from(["hours", "minutes", "seconds", "milliseconds", "microseconds"]),
    st.sampled_from([None, 0, 330, -480]),
)
def test_dates_are_those_of_the_schema(moment, detail, zone):
    moment = moment.replace(tzinfo=None if zone is None else timezone(timedelta(minutes=zone)))
    cells = [moment.date().isoformat() if detail == "hours" else moment.isoformat("T", detail), ""]
    expected = dates.calendar_parts(dates.read_dates(sheet_of({"day": cells}), "day"))
    np.testing.assert_allclose(PARTS(cells), expected, atol=1e-8)


@pytest.mark.parametrize("cell", ["03/01/2024", "2023-02-29", "soon"])
def test_another_date_stops_the_run(cell):
    with pytest.raises(Exception, match="day must be empty or an ISO date"):
        PARTS(["2024-02-29", cell])


def test_a_graph_that_disagrees_is_not_written(classifier, tmp_path, monkeypatch):
    (path := tmp_path / "model.onnx").write_text("earlier")
    right = forms.applied
    monkeypatch.setattr("fitwright.verbs.export.predictors.applied", lambda *a: right(*a) * 1.01)
    with pytest.raises(fw.FitwrightError, match="disagrees with the model"):
        fw.export(classifier, path)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    "name", ["detector", "tag-lstm", "embed-glove", "classify-prompt", "classify-jordan"]
)
def test_what_cannot_be_exported_is_named(name, tmp_path):
    with pytest.raises(fw.FitwrightError, match=r"(locate|tag|glove|prompt|jordan).* cannot"):
        fw.export(FIXTURES / f"{name}.fw", tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command(classifier, here, capsys):
    classifier.save("churn.fw")
    assert main(["export", "churn.fw", "--json"]) == 0
    told = json.loads(capsys.readouterr().out)
    assert told["inputs"][0] == {"name": "age", "type": "float64", "shape": ["rows", 1]}
    assert [each["name"] for each in told["outputs"]] == ["prediction", "probabilities"]
    onnx.checker.check_model(graph := onnx.load("churn.onnx"))
    assert json.loads(graph.metadata_props[0].value) == classifier.classes
    assert main(["export", "churn.fw"]) == 2
    assert "--force" in capsys.readouterr().err


def test_images_of_any_size(tmp_path):
    model = fw.fit(scenery.stripes(), method="cnn", options=scenery.quick("cnn"))
    name = fw.export(model, path := tmp_path / "model.onnx").inputs[0]["name"]
    assert b"fitwright/" not in path.read_bytes()
    for size in ((16, 16), (9, 40), (50, 31)):
        images = [Image.fromarray(x).convert("RGB").resize(size) for x in scenery.stripes(3, 1)[0]]
        found = run(path, {name: np.stack(images)})["probabilities"]
        np.testing.assert_allclose(found, model.predict_proba(images), atol=5e-3)


@pytest.mark.parametrize("name", ["listener", "whisper"])
def test_recordings_padded_with_silence(name, tmp_path):
    model = fw.load(FIXTURES / f"{name}.fw")
    report = fw.export(model, path := tmp_path / "model.onnx")
    sounds = [scenery.tone(500, seconds, report.sample_rate).astype("f4") for seconds in (0.1, 1)]
    for at, sound in enumerate(sounds):
        soundfile.write(tmp_path / f"{at}.wav", sound, report.sample_rate, "FLOAT")
    batch = np.stack([np.pad(sound, (0, report.sample_rate - len(sound))) for sound in sounds])
    expected = model.predict_proba([tmp_path / "0.wav", tmp_path / "1.wav"])
    np.testing.assert_allclose(
        run(path, {report.inputs[0]["name"]: batch})["probabilities"], expected, atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "is_pair"), [("fine-tune", True), ("probe", True), ("lora", False)]
)
def test_texts_with_their_tokenizer(name, is_pair, tmp_path):
    table = sentences.reviews(60)[["review", "mood"]]
    table = table.assign(reply=list(table.review[::-1])) if is_pair else table
    options = sentences.quick(name, size=24) | ({} if name == "probe" else {"steps": 5})
    model = fw.fit(table, "mood", method=name, options=options)
    report = fw.export(model, path := tmp_path / "model.onnx")
    long = " ".join(table.review)
    new = {"review": ["", long, "good [SEP]", long * 9], "reply": [long, "bad", "", long]}
    feed = {}
    for column in ["review", "reply"][: 1 + is_pair]:
        found, prefix = (
            Tokenizer.from_file(report.tokenizer).encode_batch(new[column]),
            f"{column}." * is_pair,
        )
        feed[column] = np.array(new[column], object)[:, None]
        feed[f"{prefix}input_ids"] = np.array([each.ids for each in found])
        feed[f"{prefix}attention_mask"] = np.array([each.attention_mask for each in found])
    np.testing.assert_allclose(
        run(path, feed)["probabilities"], model.predict_proba(new), atol=1e-4
    )


@pytest.mark.parametrize("name", ["lstm", "gru", "elman"])
def test_recurrent_networks_read_any_length(name, tmp_path):
    model = fw.fit(
        sentences.reviews(), "mood", method=name, options=sentences.quick(name, steps=20)
    )
    assert fw.export(model, tmp_path / "model.onnx").largest_difference < 1e-4


def test_a_blend_of_ngrams_and_a_network_with_other_columns(tmp_path):
    table = sentences.reviews(60).assign(stars=np.arange(60) % 5, shop=["a", "b", "c"] * 20)
    grams = undiagnosed(table, "mood", method="ngrams")
    model = fw.fit(table, "mood", method="transformer", options=sentences.quick("transformer"))
    blend = Blend((grams.predictor, model.predictor), (0.5, 0.5), "sigmoid")
    report = fw.export(replace(model, predictor=blend), tmp_path / "model.onnx")
    assert {"review", "stars", "shop", "input_ids"} < {each["name"] for each in report.inputs}
    assert report.largest_difference < 1e-4


def test_sentence_vectors(tmp_path):
    report = fw.export(FIXTURES / "embed-probe.fw", tmp_path / "model.onnx")
    assert report.largest_difference < 1e-4
    assert [each["name"] for each in report.inputs] == ["input_ids", "attention_mask"]
