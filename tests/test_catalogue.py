"""The contract that every table method keeps. Networks and detectors have their own."""

import copy
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fitwright as fw
from cases import TARGETS, customers, scores

FOR_TABLES = [entry for entry in fw.methods() if entry["takes"] == ["table"]]
CASES = [
    (entry["name"], target)
    for entry in FOR_TABLES
    for target in TARGETS
    if ("regress" if target == "amount" else "classify") in entry["tasks"]
]
QUICK = {"bagging": {"copies": 9}, "adaboost": {"trees": 15}, "random-forest": {"trees": 20}}


@pytest.mark.parametrize(("name", "target"), CASES)
def test_contract(name, target, tmp_path):
    table, new = customers(target), customers(target, rows=40, seed=1)
    before = table.copy()
    options = {"folds": 2, "diagnose": target in ("binary", "amount"), **QUICK.get(name, {})}
    model = fw.fit(table, TARGETS[target], method=name, options=options)
    predicted = scores(model, new)

    pd.testing.assert_frame_equal(table, before)
    assert [step.method for step in model.recipe.steps] == [name]
    if name != "baseline":
        assert fw.evaluate(model, new).score < model.record.baseline.value * 0.98
    if target in ("binary", "classes"):
        np.testing.assert_allclose(predicted.sum(axis=1), 1)

    loaded = fw.load(model.save(tmp_path / "model.fw"))
    np.testing.assert_array_equal(scores(loaded, new), predicted)
    assert loaded.report().to_html() == model.report().to_html()
    np.testing.assert_array_equal(scores(copy.deepcopy(model), new), predicted)

    alone = [scores(model, row)[0] for row in new.head(8).to_dict("records")]
    np.testing.assert_allclose(alone, predicted[:8], rtol=1e-9, atol=1e-12)

    again = fw.fit(table, method=loaded.recipe, options={"diagnose": False})
    np.testing.assert_array_equal(scores(again, new), predicted)


@pytest.mark.parametrize("entry", FOR_TABLES, ids=lambda entry: entry["name"])
def test_survives_awkward_rows(entry):
    """Huge and infinite values, a class with one row, uneven weights and an all-gap new row."""
    table = customers("classes", rows=60).drop(columns=[] if entry["name"] == "ngrams" else "note")
    table.loc[:2, "spend"] = [np.inf, -np.inf, 1e300]
    table.loc[3, "y"] = 7
    table["weight"] = np.linspace(0, 3, 60)
    options = {"folds": 2, **QUICK.get(entry["name"], {})}
    model = fw.fit(
        table, "y", task=entry["tasks"][0], method=entry["name"], weight="weight", options=options
    )
    strange = [dict.fromkeys(table), {**table.iloc[5], "age": -1e308, "plan": "new"}]
    assert np.isfinite(scores(model, strange)).all()


def test_wrong_task_is_refused():
    with pytest.raises(fw.FitwrightError, match="'ridge' can only regress"):
        fw.fit(customers("binary"), "y", method="ridge")


def test_misspelt_names_get_a_suggestion():
    with pytest.raises(fw.FitwrightError, match="Did you mean 'random-forest'"):
        fw.method("randomforest")
    with pytest.raises(fw.FitwrightError, match="Did you mean 'leaves'"):
        fw.method("gradient-boosting", leafes=4)


def test_options_are_checked_against_their_bounds():
    assert fw.method("knn", k="3").options == {"k": 3}
    with pytest.raises(fw.FitwrightError, match="greater than or equal to 1"):
        fw.method("knn", k=0)


def test_reference_page_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "generate.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run `make docs`"
