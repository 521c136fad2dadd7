from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import fitwright as fw
from cases import customers, undiagnosed

NEW = customers("binary", rows=30, seed=1).drop(columns="y")


def test_extra_reordered_and_recased_columns_change_nothing(classifier):
    other = (
        NEW[NEW.columns[::-1]].drop(columns="id").assign(extra=1).rename(columns={"age": "AGE "})
    )
    np.testing.assert_array_equal(classifier.predict_proba(other), classifier.predict_proba(NEW))


def test_a_row_scores_the_same_in_every_form_and_batch(regressor):
    many = pd.concat([NEW] * 100)
    expected = regressor.predict(many)[-30]
    for row in (
        NEW[:1],
        NEW.iloc[0],
        NEW.iloc[0].to_dict(),
        NEW[:1].to_numpy(),
        NEW[:1].astype(str),
    ):
        assert regressor.predict(row) == pytest.approx([expected], rel=1e-12)


def test_the_stored_kind_holds_whatever_the_batch_looks_like():
    table = pd.DataFrame({"code": ["007", "12", "A"] * 20, "y": [0.5, 1.5, 2.5] * 20})
    model = undiagnosed(table, "y", method="tree")
    assert model.predict({"code": [12, 7]}) == pytest.approx([1.5, 0.5])


def test_the_output_table(classifier, regressor):
    scored = fw.predict(classifier, NEW)
    assert scored.column_names == [
        *NEW.columns,
        "prediction",
        "probability_left",
        "probability_stayed",
    ]
    assert scored["prediction"].to_pylist() == classifier.predict(NEW).tolist()
    usual, wide = (
        fw.predict(regressor, NEW, keep="id", options=o).to_pandas()
        for o in ({}, {"coverage": 0.99})
    )
    assert list(usual) == ["id", "prediction", "lower", "upper"]
    assert ((wide.lower < usual.lower) & (usual.lower < usual.prediction)).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.drop(columns="plan"), "needs the column 'plan'"),
        (NEW.assign(age=["40"] * 29 + ["forty"]), "row 30, column 'age': 'forty'"),
        (NEW.assign(joined="soon"), "row 1, column 'joined': 'soon'"),
        (NEW.assign(prediction=1), "already has 'prediction'"),
        (np.zeros((2, 3)), "does not have the model's 7 columns"),
        (NEW[:0], "no rows"),
    ],
)
def test_bad_rows_are_named(classifier, rows, message):
    with pytest.raises(fw.FitwrightError, match=message):
        fw.predict(classifier, rows)


def test_evaluate_names_a_missing_target_and_an_unknown_class(classifier):
    with pytest.raises(fw.FitwrightError, match="'y' is missing or empty"):
        fw.evaluate(classifier, NEW)
    with pytest.raises(fw.FitwrightError, match="'paused' is not a class of the model"):
        fw.evaluate(classifier, NEW.assign(y="paused"))


def test_a_regressor_has_no_probabilities(regressor):
    with pytest.raises(fw.FitwrightError, match="no probabilities"):
        regressor.predict_proba(NEW)


def test_neighbours_never_change_how_a_cell_is_read():
    days = pd.date_range("2023-01-01", periods=300)
    table = pd.DataFrame({"day": days.strftime("%m/%d/%Y"), "x": np.arange(300.0) ** 2 % 2000})
    model = undiagnosed(table.assign(y=days.day_of_year + table.x), "y", method="ridge")
    row = {"day": "02/09/2023", "x": "1,234"}
    assert model.predict([row, {**row, "x": "1,5"}]) == pytest.approx([1274, 41.5], abs=1)
    with pytest.raises(fw.FitwrightError, match="'13/09/2023' is not month-first"):
        model.predict([row, {**row, "day": "13/09/2023"}])


def test_concurrent_predictions_leave_blas_as_they_found_it(classifier):
    many = pd.concat([NEW] * 10)
    classifier.predict(many)
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(classifier.predict, [many] * 16))
    assert threadpool_info() == before
