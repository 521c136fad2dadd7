"""Each way in which test rows can differ is told from the others."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import fitwright as fw
from cases import measurements

TRAIN, TEST = measurements(), measurements(seed=1)
SHUFFLED = np.random.default_rng(0).permutation(TEST.a)
CLASSES, MANY = (rows.assign(y=rows.y > 2) for rows in (TRAIN, measurements(3000, seed=1)))
NEW_SHARES = pd.concat([MANY[MANY.y][:400], MANY[~MANY.y][:200]])


def inputs(rows):
    return rows.drop(columns="y")


@pytest.mark.parametrize("is_labelled", [True, False])
@pytest.mark.parametrize(
    ("column", "worst"),
    [(TEST.a * 100, 1.2), (TEST.a + 3, 1.2), (SHUFFLED, 3.5), (5.0, 3.5)],
    ids=["new unit", "offset", "faulty join", "lost"],
)
def test_a_recoded_column_is_named_and_repaired(column, worst, is_labelled):
    test = TEST.assign(a=column)
    found = fw.diagnose(Ridge(), TRAIN, "y", test=test if is_labelled else inputs(test))
    assert (found.verdict, found.findings[0].cause) == ("mismatch", "inputs")
    assert found.findings[0].columns == ("a",)
    assert mean_squared_error(test.y, found.repaired.predict(inputs(test))) < worst


@pytest.mark.parametrize("is_labelled", [True, False])
def test_new_class_shares_are_estimated_from_the_inputs(is_labelled):
    test = NEW_SHARES if is_labelled else inputs(NEW_SHARES)
    found = fw.diagnose(LogisticRegression(), CLASSES, "y", test=test)
    assert (found.verdict, found.findings[0].cause) == ("mismatch", "class shares")
    plain = LogisticRegression().fit(inputs(CLASSES), CLASSES.y)
    before, after = (
        log_loss(NEW_SHARES.y, m.predict_proba(inputs(NEW_SHARES))) for m in (plain, found.repaired)
    )
    assert after < 0.7 * before


def test_a_changed_relationship_names_the_column_and_leaves_the_test_rows_out_of_the_repair():
    found = fw.diagnose(Ridge(), TRAIN, "y", test=TEST.assign(y=TEST.y - 2 * TEST.b))
    fault = found.findings[0]
    assert (fault.kind, fault.cause, fault.columns) == ("mismatch", "relationship", ("b",))
    assert fault.remedy.experiment.gain > 0.3 and found.repaired is None


def test_another_population_is_not_taken_for_a_recording_error():
    many = measurements(3000, seed=2)
    tree = DecisionTreeRegressor(min_samples_leaf=10)
    fault = fw.diagnose(tree, many[many.a < 0][:800], "y", test=many[many.a > 1]).findings[0]
    assert fault.cause == "inputs" and fault.columns[0] == "a" and "recording" not in fault.sentence


@pytest.mark.parametrize("is_labelled", [True, False])
def test_a_shift_in_an_ignored_column_is_only_a_note(is_labelled):
    test = TEST.assign(e=TEST.e + 2)
    found = fw.diagnose(Ridge(), TRAIN, "y", test=test if is_labelled else inputs(test))
    assert found.verdict == "healthy"
    assert next(each for each in found.findings if each.kind == "shift").columns == ("e",)


def test_rows_that_the_estimator_refuses_are_a_mismatch():
    found = fw.diagnose(Ridge(), TRAIN, "y", test=TEST.assign(a=np.nan))
    assert found.verdict == "mismatch" and "cannot predict" in found.summary
    assert np.isfinite(found.repaired.predict(inputs(TEST).assign(a=np.nan))).all()


def test_the_costliest_of_two_faults_is_the_verdict():
    found = fw.diagnose(Ridge(600), TRAIN, "y", test=TEST.assign(a=TEST.a * 50))
    assert [each.kind for each in found.findings if each.is_fault] == ["mismatch", "model-bias"]


def test_fit_checks_the_test_rows_without_learning_from_them():
    plain = fw.fit(TRAIN, "y", method="ridge")
    checked = fw.fit(TRAIN, "y", method="ridge", test=TEST.assign(a=TEST.a * 100))
    assert (plain.diagnosis.verdict, checked.diagnosis.verdict) == ("healthy", "mismatch")
    assert checked.diagnosis.findings[0].remedy.code == "test['a'] = test['a'] * 0.01"
    np.testing.assert_array_equal(plain.predict(TEST), checked.predict(TEST))


def test_a_model_is_adjusted_to_new_shares_and_survives_a_file(tmp_path):
    model = fw.fit(CLASSES, "y", method="logistic")
    repaired = fw.load(
        fw.diagnose(model, CLASSES, test=NEW_SHARES).repaired.save(tmp_path / "m.fw")
    )
    assert fw.evaluate(repaired, NEW_SHARES).score < 0.7 * fw.evaluate(model, NEW_SHARES).score


def test_a_model_given_other_rows_than_its_own():
    model = fw.fit(TRAIN, "y", method="ridge")
    assert "other rows" in fw.diagnose(model, TEST.assign(y=-TEST.y)).summary


def test_without_labels_a_shift_that_may_be_harmless_gets_no_repair():
    found = fw.diagnose(
        Ridge(), TRAIN.assign(y=TRAIN.y + 2 * TRAIN.e), "y", test=inputs(TEST).assign(e=TEST.e + 3)
    )
    assert "only labels can say" in found.summary and found.repaired is None


def test_a_few_codes_for_missing_are_found_without_labels():
    test = inputs(TEST).assign(a=TEST.a.mask(TEST.index % 40 == 0, -999))
    assert "such as -999" in fw.diagnose(Ridge(), TRAIN, "y", test=test).summary


def test_weights_on_the_training_side_alone_are_no_shift():
    rows = CLASSES.assign(w=np.where(CLASSES.y, 6, 1))
    found = fw.diagnose(LogisticRegression(), rows, "y", weight="w", test=inputs(MANY))
    assert found.verdict == "healthy"


@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_levels_are_compared_as_the_estimator_spells_them(unknown):
    train, test = (rows.assign(a=np.where(rows.a > 0, "high", "low")) for rows in (TRAIN, TEST))
    train.loc[0, "a"] = "once"
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown=unknown), ["a"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, Ridge()).fit(inputs(train), train.y)
    assert fw.diagnose(model, train, "y", test=test).verdict == "healthy"
    found = fw.diagnose(model, train, "y", test=test.assign(a=test.a.str.upper()))
    assert (found.verdict, found.findings[0].columns) == ("mismatch", ("a",))


def test_inputs_that_moved_are_not_blamed_for_a_changed_relationship():
    many = measurements(3000, seed=2)
    test = many[many.a > -0.3].assign(y=lambda rows: rows.y + 3)
    fault = fw.diagnose(Ridge(), TRAIN, "y", test=test).findings[0]
    assert fault.cause == "relationship" and "higher on average" in fault.sentence
