"""Classifying and regressing texts: the contract of each method, and what the user sees."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
import torch

import fitwright as fw
from fitwright.cli import main
from fitwright.data.text.prose import is_english
from fitwright.learners.text import choosing
from sentences import AWKWARD, COMMIT, checkpoint, quick, reviews, stories

NAMES = [
    entry["name"]
    for entry in fw.methods()
    if entry["verb"] == "fit" and entry["name"] != "zero-shot"
    if "text" in entry["takes"] and "classify" in entry["tasks"]
]
TABLE, NEW = reviews(), reviews(40, seed=1)
PARTLY = pd.concat([TABLE, reviews(40, seed=2).assign(mood=None)], ignore_index=True)
MACHINE = {"diagnose": False, "precision": "full"}


def fitted(name, table=TABLE, target="mood", **options):
    return fw.fit(table, target, method=name, options=quick(name, **options))


@pytest.fixture
def usual(monkeypatch):
    """The tiny checkpoint stands in for the default ones."""
    monkeypatch.setitem(choosing._BY_USE, "read", (checkpoint("bert"),) * 2)


@pytest.mark.parametrize("name", NAMES)
def test_contract(name, tmp_path):
    table, random = PARTLY.copy(), torch.get_rng_state()
    own = {
        "student": checkpoint("bert"),
        "pattern_steps": 30,
        "templates": "{text} {mask}|{mask} {text}",
    }
    model = fitted(name, table, **(own if name == "pet" else {}))
    predicted = model.predict_proba(NEW)

    pd.testing.assert_frame_equal(table, PARTLY)
    assert torch.get_rng_state().equal(random)
    assert (model.predict(list(NEW.review)) == NEW.mood).mean() >= 0.8
    alone = [model.predict_proba(text)[0] for text in NEW.review[:4]]
    np.testing.assert_allclose(alone, predicted[:4], atol=1e-4)
    np.testing.assert_allclose(model.predict_proba([*AWKWARD, None]).sum(axis=1), 1)

    loaded = fw.load(model.save(tmp_path / "model.fw"))
    np.testing.assert_array_equal(loaded.predict_proba(NEW), predicted)
    np.testing.assert_array_equal(copy.deepcopy(model).predict_proba(NEW), predicted)
    assert loaded.report().to_json() == model.report().to_json()

    again = fw.fit(table, method=loaded.recipe, options=MACHINE)
    np.testing.assert_array_equal(again.predict_proba(NEW), predicted)


def test_the_default_climbs_from_ngrams_to_fine_tuning_and_repeats(usual):
    model = fw.fit(list(TABLE.review), list(TABLE.mood), test=(list(NEW.review), NEW.mood))
    assert {"ngrams", "probe", "fine-tune"} <= {entry.method for entry in model.leaderboard}
    assert model.record.test.metrics["accuracy"] == 1
    assert not model.diagnosis.is_fault


def test_a_blend_of_a_table_method_and_a_network_uses_both_kinds_of_column():
    table = reviews(300).assign(price=np.random.default_rng(0).normal(size=300))
    table["stars"] = 2 * (table.pop("mood") == "good") + np.sin(3 * table.price)
    methods = [fw.method("gradient-boosting"), fw.method("probe", backbone=checkpoint("bert"))]
    model = fw.fit(table, "stars", method=methods, options=MACHINE)
    assert model.record.assessment.metrics["r2"] > 0.85
    again = fw.fit(table, method=model.recipe, options=MACHINE)
    np.testing.assert_allclose(again.predict(table), model.predict(table), atol=1e-6)


def test_offline_the_default_needs_no_download_and_a_named_checkpoint_is_missed():
    model = fw.fit(TABLE, "mood", time=15, options={"diagnose": False, "folds": 2})
    assert "ngrams" in [entry.method for entry in model.leaderboard]
    assert "No pretrained network" in " ".join(model.record.notes)
    with pytest.raises(fw.FitwrightError, match="not on this machine"):
        fw.fit(TABLE, "mood", options={"backbone": "nobody/nothing"})


def test_ngrams_read_misspelt_words_by_their_characters():
    typed = NEW.assign(review=NEW.review.str.replace(r"(good|fine|bad|poor)", r"\1ish", regex=True))
    models = (
        fw.fit(TABLE, "mood", method=fw.method("ngrams", characters=n), options=MACHINE)
        for n in (0, 5)
    )
    by_words, by_characters = (fw.evaluate(model, typed).metrics["accuracy"] for model in models)
    assert by_words < 0.75 < 0.9 < by_characters


@pytest.mark.parametrize("name", ["probe", "fine-tune", "prompt", "gru"])
def test_a_pair_is_read_as_two_texts(name):
    table, new = (each.assign(before=stories(len(each))[::-1]) for each in (TABLE, NEW))
    table["before"] = table.before.sample(frac=1, random_state=0).to_numpy()
    assert (fitted(name, table).predict(new) == new.mood).mean() >= 0.8


def test_the_end_of_a_long_text_counts():
    model, padding = fitted("gru", size=8), "the film was very " * 40
    good, bad = model.predict_proba([padding + "good " * 60, padding + "bad " * 60])[:, 1]
    assert good > bad + 0.1


def test_a_cheap_method_stores_only_its_own_weights_unless_told_otherwise():
    light, whole = fitted("lora"), fitted("lora", whole=True)
    assert light.record.network.reference == f"{checkpoint('bert')}@{COMMIT}"
    assert all("lora" in name or "head" in name for name in light.predictor.weights)
    assert not any("lora" in name for name in whole.predictor.weights)
    np.testing.assert_allclose(whole.predict_proba(NEW), light.predict_proba(NEW), atol=1e-4)


def test_demonstrations_are_declared_as_stored_examples():
    model = fitted("prompt", demonstrations=1, steps=2)
    assert model.record.stores_examples
    assert any(text in model.predictor.parts["shown"] for text in TABLE.review)


@pytest.mark.parametrize("pretraining", ["masked-lm", "causal-lm"])
def test_a_pretrained_file_is_a_backbone(pretraining, tmp_path):
    options = quick(pretraining, "embed")
    path = fw.fit(list(TABLE.review), task="embed", method=pretraining, options=options).save(
        tmp_path / "lm.fw"
    )
    model = fw.load(fitted("fine-tune", backbone=str(path), steps=150).save(tmp_path / "model.fw"))
    path.unlink()
    assert (model.predict(NEW) == NEW.mood).mean() >= 0.9


def test_a_stalled_text_network_is_diagnosed_and_repaired():
    table = reviews(480)
    found = fw.diagnose(fitted("gru", table, learning_rate=1e-7, steps=25), table, time=30)
    assert (found.verdict, found.findings[0].cause) == ("optimization", "learning-rate-low")
    assert (found.repaired.predict(NEW) == NEW.mood).mean() > 0.9


def test_test_texts_that_were_trained_on_are_a_leak():
    options = quick("probe", diagnose=True)
    model = fw.fit(TABLE, "mood", test=TABLE[:60], method="probe", options=options)
    assert model.diagnosis.verdict == "leakage"


def test_texts_that_differ_in_one_rare_word_are_not_copies():
    rare = pd.DataFrame({"review": [f"What is the meaning of zq{n}x?" for n in range(120)]})
    rare["mood"] = TABLE.mood[0]
    train, test = pd.concat([TABLE, rare[:40]]), pd.concat([NEW, rare[40:]])
    model = fw.fit(train[["review", "mood"]], "mood", test=test, method="ngrams")
    assert all(each.kind != "leakage" for each in model.diagnosis.findings)


def test_the_command_line_quotes_mistakes_as_text_and_keeps_them_out_of_the_file(here, capsys):
    table = TABLE.copy()
    table.loc[::9, ["review", "mood"]] = [
        [f"<b>good {row} is this fine", ("bad", "good")[row % 2]] for row in table.index[::9]
    ]
    table.to_csv("reviews.csv", index=False)
    flags = ["--method", "probe", "--set", f"backbone={checkpoint('bert')}", "--json"]
    assert main(["fit", "reviews.csv", "--target", "mood", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["network"]["shown_rows"]
    assert (
        "Worst mistakes" in (page := (here / "reviews.html").read_text()) and "<b>good" not in page
    )
    assert "Worst mistakes" not in fw.show("reviews.fw").to_html()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["What is the capital of Peru ?", "A man with a hat"], True),
        (["Ein Mann mit Hut steht an der Straße", "Was ist das?"], False),
        (["送餐很快，味道不错"], False),
        (["the food is good", "送餐很快"], False),
    ],
)
def test_english_is_told_from_other_languages(texts, expected):
    assert is_english(texts) == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("prompt", {"template": "{text} is"}, "needs one each of"),
        ("prompt", {"words": "happy:good"}, "the classes are"),
        ("pet", {}, "needs unlabelled texts"),
        ("transformer", {"heads": 5}, "do not divide"),
        ("fine-tune", {"augment": "flip"}, "no use for 'augment'"),
        ("probe", {"size": 500}, "at most 62 tokens"),
        ("gru", {"beams": 3}, "only for the tasks"),
    ],
)
def test_mistakes_get_a_way_out(name, options, message):
    with pytest.raises(fw.FitwrightError, match=message):
        fitted(name, **options)
