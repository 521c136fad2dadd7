"""The tasks on text: the contract of each method, and what the user sees."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
import torch

import fitwright as fw
import scenery
from fitwright.cli import main
from fitwright.metrics.scores import Score
from fitwright.model.tasks.base import TextAssessment
from fitwright.verbs.diagnose.evidence import is_beyond_doubt
from fitwright.verbs.diagnose.networks.sequences import shortfalls
from sentences import (
    AWKWARD,
    NAMES,
    as_conll,
    as_squad,
    checkpoint,
    journeys,
    phrases,
    questions,
    quick,
    reviews,
    stories,
)

MAKERS = {
    "tag": journeys,
    "answer": questions,
    "translate": phrases,
    "generate": stories,
    "embed": stories,
}
CASES = [
    (task, entry["name"]) for entry in fw.methods() for task in entry["tasks"] if task in MAKERS
]
MACHINE = {"diagnose": False, "precision": "full"}


def fitted(task, name, data=None, test=None, **options):
    data, target = MAKERS[task]() if data is None else data, "de" if task == "translate" else None
    return fw.fit(
        data, target, task=task, method=name, test=test, options=quick(name, task, **options)
    )


def output(model, data):
    table = fw.predict(model, data, keep=[]).to_pandas()
    return table.drop(columns="row", errors="ignore").round(3)


@pytest.mark.parametrize(("task", "name"), CASES)
def test_contract(task, name, tmp_path):
    new, random = MAKERS[task](12, seed=1), torch.get_rng_state()
    model = fitted(task, name)
    predicted = output(model, new)

    assert torch.get_rng_state().equal(random)
    if task == "embed":
        one, other, third = model.predict(
            ["Anna went to Oslo", "Omar went to Lima", "the cat is red"]
        )
        assert np.linalg.norm(one - other) < np.linalg.norm(one - third)
    elif task == "generate":
        known, scrambled = model.predict(["the cat is red now", "now red is cat the"])
        assert known < scrambled
        assert fw.generate(model, "Anna went", seed=1) == fw.generate(model, "Anna went", seed=1)
    else:
        assert fw.evaluate(model, new).score > {"translate": 20}.get(task, 0.6)
    alone = pd.concat([output(model, new[row : row + 1]) for row in range(3)], ignore_index=True)
    pd.testing.assert_frame_equal(alone, predicted[: len(alone)], atol=2e-3)
    awkward = [{"question": q, "context": c} for q, c in zip(AWKWARD, AWKWARD[::-1], strict=True)]
    rows = fw.predict(model, awkward if task == "answer" else [text[:3000] for text in AWKWARD])
    assert len(set(rows["row"].to_pylist()) if task == "tag" else rows) == len(AWKWARD)

    loaded = fw.load(model.save(tmp_path / "model.fw"))
    pd.testing.assert_frame_equal(output(loaded, new), predicted)
    pd.testing.assert_frame_equal(output(copy.deepcopy(model), new), predicted)
    assert loaded.report().to_json() == model.report().to_json()
    assert "Recipe" in model.report().to_html()

    again = fw.fit(MAKERS[task](), method=loaded.recipe, options=MACHINE)
    pd.testing.assert_frame_equal(output(again, new), predicted)


def test_entities_are_spans_of_the_original_string_however_long():
    model, text = fitted("tag", "lstm"), "it is  Anna went\tto New York this " * 30
    found = model.predict(text).to_pandas()
    assert [text[start:end] for start, end in zip(found.start, found.end, strict=True)] == list(
        found.span
    )
    assert (found.span == "New York").sum() > 20
    assert set(found.prediction[found.span == "Anna"]) == {"PER"}


def test_a_folder_of_conll_files_needs_no_flags(here, capsys):
    (here / "trips").mkdir()
    for seed, part in enumerate(("train", "dev", "test")):
        (here / "trips" / f"{part}.conll").write_text(as_conll(journeys(80 - 20 * seed, seed)))
    assert main(["fit", "trips", "--time", "6", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["task"], report["recipe"]["steps"][0]["method"]) == ("tag", "lstm")
    assert (report["rows"], report["test"]["rows"]) == (80, 40)
    (here / "new.txt").write_text("Mei went to Lima very\n\n")
    assert main(["predict", "trips.fw", "new.txt", "--json"]) == 0
    assert [row["span"] for row in json.loads(capsys.readouterr().out)] == ["Mei", "Lima", None]


def test_an_answer_is_found_far_beyond_the_window(here):
    rows = [
        row | {"context": "this film is very. " * (at % 9) + row["context"]}
        for at, row in enumerate(questions(200))
    ]
    (here / "asked.json").write_text(as_squad(rows))
    model = fw.fit(
        "asked.json", method="extractive-qa", options=quick("extractive-qa", size=24, steps=120)
    )
    context = "this film is very. " * 40 + "Mei went to Lima. it is."
    (found,) = fw.predict(model, {"question": "where is Mei", "context": context}).to_pylist()
    assert found["prediction"] == context[found["start"] : found["end"]] == "Lima"


def test_a_question_without_an_answer_gets_none():
    rows = questions(200)
    for row in rows[::3]:
        row |= {"context": row["context"].replace(row["answer"], "the film"), "answer": ""}
    rows = [row | {"answer": [row["answer"]] * bool(row["answer"])} for row in rows]
    model = fitted("answer", "extractive-qa", rows, steps=120)
    assert list(model.predict(rows[:3])) == ["", *rows[1]["answer"], *rows[2]["answer"]]


@pytest.fixture(scope="module")
def translator():
    return fitted("translate", "seq2seq-attention", steps=300, guidance=1.0, sampling=0.2)


def test_a_translator_decodes_in_three_ways_and_maps_its_attention(translator):
    for options in ({"beams": 1}, {"beams": 5}, {"temperature": 0.01}):
        assert fw.generate(translator, "red dog", options=options) == ["rot hund"]
    assert len(set(fw.generate(translator, "red dog", count=20, options={"temperature": 3}))) > 3
    heat = next(block for block in translator.exhibits if block.title == "Attention")
    assert np.argmax(heat.shares[0]) < np.argmax(heat.shares[-2])


def test_images_are_captioned(here):
    x, y = scenery.stripes(90)
    folder = scenery.write_classes(here / "photos", x, y)
    rows = [
        {"photo": str(path), "de": f"a line {path.parent.name}"}
        for path in sorted(folder.glob("*/*"))
    ]
    model = fitted("translate", "seq2seq-attention", rows, backbone=scenery.checkpoint("vit"))
    (folder / "torn.png").write_bytes(b"torn")
    found = fw.predict(fw.load(model.save("model.fw")), folder).to_pandas()
    assert (found.prediction == "a line " + found.file.str.split("/").str[0]).mean() > 0.8
    assert found.prediction.isna().sum() == 1


def test_a_dialogue_is_read_turn_by_turn():
    table = phrases().assign(turns=lambda rows: rows.en.str.split())
    model = fitted("translate", "seq2seq-attention", table, source="turns", steps=300)
    assert model.predict([{"turns": ["blue", "cat"]}]) == ["blau katze"]


def test_running_text_is_continued_past_the_window_from_the_command_line(here, capsys):
    (here / "tales.txt").write_text("\n".join(stories(900)))
    flags = [
        f"--set={key}={value}" for key, value in quick("causal-lm", size=24, steps=120).items()
    ]
    assert main(["fit", "tales.txt", "--method", "causal-lm", *flags, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["score"] < report["baseline"]
    assert (
        main(["generate", "tales.fw", "Anna went", "-n", "2", "--set", "length=90", "--json"]) == 0
    )
    texts = json.loads(capsys.readouterr().out)
    assert len(set(texts)) == 2
    assert all(text.startswith("Anna went to") and text.count("\n") > 6 for text in texts)


@pytest.mark.parametrize("name", ["word2vec", "glove"])
def test_words_that_keep_the_same_company_are_neighbours(name):
    model = fitted("embed", name, stories(4000), context=2, epochs=60 if name == "glove" else 30)
    assert {word for word, _ in model.nearest("Anna", 2)} == {each.lower() for each in NAMES[1:]}
    pairs = {
        "a": ["anna", "red", "cat", "mei"],
        "b": ["omar", "blue", "oslo", "red"],
        "score": [9, 8, 2, 1],
    }
    assert fw.evaluate(model, pairs).score > 0.5


@pytest.mark.parametrize("pairs", ["next-sentence", "sentence-order"])
def test_the_losses_on_pairs_are_learned(pairs):
    untrained, trained = (fitted("embed", "masked-lm", pairs=pairs, steps=n) for n in (1, 100))
    assert not np.allclose(
        *(m.solver.weights["follows.weight"] for m in (untrained, trained)), atol=0.05
    )
    assert trained.record.network.curve[-1][2] < 0.5 * untrained.record.network.curve[-1][2]


@pytest.mark.parametrize("backbone", ["bert", "nli"])
def test_zero_shot_needs_only_the_names(backbone, tmp_path):
    options = MACHINE | {
        "backbone": checkpoint(backbone),
        "template": "{label}",
        "labels": "good,bad",
    }
    model = fw.fit(list(reviews().review), method="zero-shot", options=options)
    model = fw.load(model.save(tmp_path / "model.fw"))
    np.testing.assert_allclose(model.predict_proba(AWKWARD).sum(axis=1), 1)
    assert model.record.assessment is None
    if backbone == "bert":
        assert list(model.predict(["good", "bad"])) == model.classes
    scored = fw.fit(reviews(), "mood", method="zero-shot", options=options)
    np.testing.assert_array_equal(scored.predict_proba(AWKWARD), model.predict_proba(AWKWARD))
    assert scored.record.assessment.rows == len(reviews())


def test_names_that_mislead_are_model_bias_and_labels_cure_it():
    options = {"backbone": checkpoint("bert"), "template": "{label}", "words": "good:bad,bad:good"}
    model = fw.fit(reviews(), "mood", method="zero-shot", options=options)
    assert model.diagnosis.verdict == "model-bias"
    repaired = fw.diagnose(model, reviews()).repaired
    assert (repaired.predict(reviews(40, seed=1)) == reviews(40, seed=1).mood).mean() > 0.8
    assert model.diagnosis.remedy.experiment.after < model.diagnosis.remedy.experiment.before


def test_vectors_are_judged_against_shared_words():
    random = np.random.default_rng(0)
    topics = [[f"{topic}{at}" for at in range(60)] for topic in "abcdefgh"]
    texts = [" ".join(random.choice(topics[row % 8], 8)) for row in range(1200)]
    trained = fw.fit(texts, task="embed", method="word2vec", options={"epochs": 20})
    assert trained.diagnosis.verdict == "healthy"
    echoes = [" ".join(2 * text.split()[:4]) for text in texts]
    narrow = fw.fit(echoes, task="embed", method="word2vec", options={"width": 2, "epochs": 1})
    assert fw.diagnose(narrow, echoes).verdict == narrow.diagnosis.verdict == "model-bias"


def test_a_fall_in_the_score_is_measured_with_its_error():
    def scored(value, error):
        return TextAssessment(500, "f1", Score(value, error), {})

    assert is_beyond_doubt(shortfalls(scored(0.37, 0.02), scored(0.55, 0.03)))
    assert not is_beyond_doubt(shortfalls(scored(0.37, 0.1), scored(0.55, 0.1)))


def test_a_stalled_tagger_is_diagnosed_and_repaired():
    rows = journeys(900)
    found = fw.diagnose(fitted("tag", "gru", rows, learning_rate=1e-7, steps=30), rows, time=30)
    assert (found.verdict, found.findings[0].cause) == ("optimization", "learning-rate-low")
    assert found.repaired.record.assessment.score.value > 0.9


def test_test_texts_of_another_kind_are_a_mismatch_and_copies_a_leak():
    texts = [f"{text} {row}" for row, text in enumerate(stories(600))]
    strange = fitted("generate", "causal-lm", texts, list(reviews(60).review), diagnose=True)
    mismatch = next(each for each in strange.diagnosis.findings if each.kind == "mismatch")
    assert "share of unknown words" in mismatch.columns
    assert (
        fitted("generate", "causal-lm", texts, texts[:60], diagnose=True).diagnosis.verdict
        == "leakage"
    )


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"data": phrases(), "task": "translate"}, "which column to write"),
        ({"data": phrases(), "task": "generate"}, "--set source=NAME"),
        ({"data": phrases(), "task": "tag", "target": "de"}, "must be a CoNLL file"),
        ({"data": stories(), "task": "generate", "metric": "f1"}, "no use for 'metric'"),
        ({"data": stories(), "task": "tag", "method": "glove"}, "can only embed"),
        ({"data": stories(), "method": "zero-shot"}, "needs the classes' names"),
        ({"data": stories(3), "task": "generate"}, "a fit needs 5"),
        (
            {"data": [{"words": ["a", "b"], "tags": ["X", "Y", "X"]}], "task": "tag"},
            "3 tags for 2 words",
        ),
    ],
)
def test_mistakes_get_a_way_out(named, message):
    with pytest.raises(fw.FitwrightError, match=message):
        fw.fit(**named)
