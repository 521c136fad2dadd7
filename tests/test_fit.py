"""What `fit` promises, through the public functions."""

import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fitwright as fw
from cases import customers, measurements, scores, undiagnosed
from fitwright.learners.tables.run import Run

LINE = fw.method("ridge", alpha=1)
LOGISTIC = fw.method("logistic", alpha=1)


def noise(rows, columns=4, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x"), random


@pytest.mark.parametrize("target", ["binary", "classes", "amount"])
def test_default_search_and_its_recipe(target):
    table, new = customers(target), customers(target, rows=300, seed=1)
    model = fw.fit(table, "y", time=4)
    assert fw.evaluate(model, new).score < 0.75 * model.record.baseline.value
    assert {"final model", "baseline"} < {entry.name for entry in model.leaderboard}
    assert next(iter(model.record.importance)) == "age"
    assert not model.record.stores_examples
    again = fw.fit(table, method=model.recipe, time=0.01)  # as if on a far slower machine
    np.testing.assert_array_equal(scores(again, new), scores(model, new))
    assert fw.predict(again, new).equals(fw.predict(model, new))


def test_same_seed_same_model():
    table = customers("binary")
    first, second, other = (undiagnosed(table, "y", method="mlp", seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.predict_proba(table), second.predict_proba(table))
    assert not np.allclose(first.predict_proba(table), other.predict_proba(table))


def test_the_headline_is_not_flattered_by_selection():
    """On noise, the best of many candidates looks good on the rows that chose it."""
    candidates = [fw.method("knn", k=k, p=p) for k in (3, 5, 8, 12, 20) for p in (1, 2, 4)]
    headlines, winners = [], []
    for seed in range(8):
        table, _ = noise(100, seed=seed)
        model = undiagnosed(table, np.arange(100) % 2, method=candidates, metric="accuracy")
        headlines.append(model.report().score)
        winners.append(model.leaderboard[1].score.value)
    assert abs(np.mean(headlines) - 0.5) < 0.04
    assert np.mean(winners) > np.mean(headlines) + 0.03


def test_a_tie_goes_to_the_simpler_model():
    table, random = noise(2000)
    y = table.x0 + random.normal(size=2000)
    model = undiagnosed(table, y.rename("y"), method=["gradient-boosting", "mlp", "linear"])
    assert [step.method for step in model.recipe.steps] == ["linear"]


def test_duplicates_do_not_flatter_the_score():
    table, random = noise(150)
    table = pd.concat([table.assign(y=random.integers(2, size=150))] * 3)
    model = undiagnosed(table, "y", method=fw.method("knn", k=1))
    assert model.report().metrics["roc_auc"] < 0.62
    assert len(np.unique(model.out_of_fold["fold"].to_numpy().reshape(3, 150), axis=0)) == 1


@pytest.fixture
def patients():
    """The target belongs to the patient, and the measurements only reveal who that is."""
    table, random = noise(80)
    table = table.assign(patient=[f"P{n}" for n in range(80)], y=random.normal(size=80))
    table = table.loc[table.index.repeat(10)].reset_index(drop=True)
    return table.assign(x0=table.x0 + random.normal(0, 0.01, 800))


def test_an_undeclared_group_leads_the_summary_and_declaring_it_cures_the_score(patients):
    careless = fw.fit(patients, "y", method="knn").report()
    assert str(careless).startswith("Verdict: leakage") and "--group patient" in str(careless)
    careful = fw.fit(patients, "y", method="knn", group="patient").report()
    assert careful.verdict != "leakage"
    assert careful.metrics["r2"] < 0.1 < careless.metrics["r2"]


def test_an_undeclared_date_leads_the_summary_and_declaring_it_validates_forward():
    table, random = noise(900)
    table["day"] = pd.date_range("2020-01-01", periods=900)
    table["y"] = np.arange(900) / 100 + random.normal(size=900)
    careless = str(fw.fit(table, "y", method=LINE).report())
    assert careless.index("--order day") < careless.index("Leaderboard")
    forward = fw.fit(table, "y", method=LINE, order="day")
    assert min(forward.out_of_fold["row"].to_pylist()) > 400
    assert "--order" not in str(forward.report())


def test_harmless_dates_and_groups_raise_no_warning(classifier, regressor):
    for model in (classifier, regressor):
        assert not {"split", "leakage"} & {finding.kind for finding in model.diagnosis.findings}


def test_group_with_order_and_whether_groups_recur(patients):
    patients["visit"] = np.tile(np.arange(10), 80)
    roles = {"method": "knn", "group": "patient", "order": "visit"}
    unseen = undiagnosed(patients, "y", **roles).report()
    recurring = undiagnosed(patients, "y", **roles, options={"groups_recur": True}).report()
    assert unseen.metrics["r2"] < 0.1 < recurring.metrics["r2"]


def test_weights_govern_training_and_scores():
    table, _ = noise(400)
    table["w"] = np.tile([1.0, 1e-4], 200)
    table["y"] = np.where(table.w == 1, table.x0, -table.x0)
    model = undiagnosed(table, "y", method="linear", weight="w")
    np.testing.assert_allclose(model.predict(table.drop(columns="w")), table.x0, atol=0.01)
    assert model.report().score < 0.05
    assert (
        fw.evaluate(model, table).score
        < 0.05
        < 1
        < fw.evaluate(model, table.drop(columns="w")).score
    )


def test_test_rows_are_scored_and_influence_nothing():
    table, test = customers("binary"), customers("binary", seed=1)
    plain, tested = (undiagnosed(table, "y", method=LOGISTIC, test=rows) for rows in (None, test))
    np.testing.assert_array_equal(plain.predict_proba(test), tested.predict_proba(test))
    assert tested.report().test["metrics"] == fw.evaluate(plain, test).metrics
    unlabelled = undiagnosed(table, "y", method=LOGISTIC, test=test.drop(columns="y"))
    assert "not scored" in unlabelled.record.notes[0]


def test_valid_rows_drive_selection():
    table, random = noise(600)
    table["y"] = np.abs(table.x0) + table.x1 + random.normal(0, 0.1, 600)
    chosen = [
        undiagnosed(
            table[:400], "y", method=["linear", "gradient-boosting"], valid=valid
        ).recipe.steps
        for valid in (table[400:], table[400:].assign(y=table.x1 + 0.8))
    ]
    assert [max(steps, key=lambda step: step.share).method for steps in chosen] == [
        "gradient-boosting",
        "linear",
    ]


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_as_stated_and_widen_with_the_noise(coverage):
    table, random = noise(6000)
    table["y"] = 10 + 2 * table.x0 + random.normal(size=6000) * np.exp(table.x0 / 2)
    model = undiagnosed(table[:2000], "y", method=LINE, options={"coverage": coverage})
    assert fw.evaluate(model, table[2000:]).coverage == pytest.approx(coverage, abs=0.03)
    scored = fw.predict(model, table[2000:]).to_pandas()
    width = scored.upper - scored.lower
    assert width[scored.x0 > 1].mean() > 2 * width[scored.x0 < -1].mean()


def test_thresholds_follow_costs_and_metrics():
    table = customers("binary")
    costly = undiagnosed(table, "y", method=LOGISTIC, options={"costs": "false_alarm:1,miss:4"})
    assert (costly.positive, costly.threshold) == ("left", pytest.approx(0.2))
    assert ((costly.predict_proba(table)[:, 0] >= 0.2) == (costly.predict(table) == "left")).all()
    balanced = undiagnosed(
        table, "y", method=LOGISTIC, metric="balanced_accuracy", options={"positive": "stayed"}
    )
    assert balanced.threshold == pytest.approx((table.y == "stayed").mean())


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (metrics.accuracy_score, "accuracy"),
        (lambda truth, guess: np.mean(truth == guess), "accuracy"),
        (metrics.log_loss, "log_loss"),
        (metrics.roc_auc_score, "roc_auc"),
    ],
)
def test_a_python_function_as_the_metric(function, named):
    report = undiagnosed(
        customers("binary"), "y", method=[LOGISTIC, "tree"], metric=function
    ).report()
    assert report.score == pytest.approx(report.metrics[named])
    assert report.leaderboard[1]["name"] == "logistic"


def test_mae_aims_at_the_median_and_rmsle_at_the_geometric_mean():
    table, random = noise(2000)
    table["y"] = random.lognormal(5, 1, 2000)
    for metric, centre in (
        ("rmse", table.y.mean()),
        ("mae", table.y.median()),
        ("rmsle", np.exp(5)),
    ):
        model = undiagnosed(table, "y", method="gradient-boosting", metric=metric)
        assert model.predict(table).mean() == pytest.approx(centre, rel=0.07)


def test_several_binary_targets():
    table = customers("labels")
    model = undiagnosed(table, ["y", "z"], method="gradient-boosting")
    assert (model.predict(table) == table[["y", "z"]]).mean().min() > 0.9
    assert fw.predict(model, table, keep=[]).column_names == [
        "prediction_y", "prediction_z", "probability_y", "probability_z"
    ]  # fmt: skip


def test_missing_targets_are_dropped_and_counted():
    table = customers("amount")
    table.loc[:4, "y"] = [np.nan, np.nan, np.nan, np.inf, np.nan]
    model = undiagnosed(table, "y", method=LINE)
    assert model.record.notes == ("Left out 5 of 240 rows that have no target value.",)
    assert model.out_of_fold["row"].to_pylist() == list(range(6, 241))


def test_huge_targets():
    table, _ = noise(100)
    model = fw.fit(table, 1e300 * table.x0.to_numpy(), method="linear", options={"trust": "x0"})
    np.testing.assert_allclose(model.predict(table) / 1e300, table.x0, atol=1e-5)
    assert "e+29" in model.report().to_html()


def test_kinds_can_be_overridden_and_columns_dropped():
    model = undiagnosed(
        customers("amount"), "y", method=LINE, drop="note", options={"kinds": {"age": "category"}}
    )
    kinds = {column["name"]: column["kind"] for column in model.report().columns}
    assert (kinds["age"], kinds["note"], kinds["id"]) == ("category", "dropped", "identifier")


def test_sampling_is_stated_and_kept_in_the_recipe():
    table = customers("amount")
    model = undiagnosed(table, "y", method=LINE, options={"max_rows": 100})
    assert "a random 100 of 240 rows" in model.record.notes[0]
    np.testing.assert_array_equal(
        undiagnosed(table, method=model.recipe).predict(table), model.predict(table)
    )


def test_little_memory_means_a_sample_and_a_hold_out():
    table, _ = noise(20_000)
    with (
        patch("fitwright.verbs.search.problem.free_memory", return_value=350e6),
        patch("fitwright.verbs.search.plan.free_memory", return_value=350e6),
    ):
        record = undiagnosed(table, table.x0.rename("y"), method=LINE).record
    assert 2000 < record.rows < 10_000
    assert record.validation.startswith("a hold-out")


def test_a_spent_budget_still_gives_a_model():
    table, _ = noise(2000)
    model = undiagnosed(table, table.x0.rename("y"), method="ridge", time=0.001)
    assert model.recipe.steps[0].method == "ridge"


def test_one_failing_candidate_costs_only_itself():
    with (
        patch("fitwright.learners.tables.methods.mlp.backpropagate", side_effect=MemoryError),
        pytest.warns(RuntimeWarning, match="Skipped mlp"),
    ):
        assert undiagnosed(customers("binary"), "y", time=2).report().metrics["accuracy"] > 0.8


def test_a_hold_out_of_one_group_is_still_scored_fairly():
    table, random = noise(1000)
    table = table.assign(g=np.arange(1000) % 5, y=3 * table.x0 + random.normal(size=1000))
    score = undiagnosed(
        table, "y", method="gradient-boosting", group="g", options={"folds": 1}
    ).report()
    assert score.score == pytest.approx(1.1, abs=0.2)
    assert score.standard_error > 0.02


def test_intervals_cover_the_rows_that_weigh():
    table, random = noise(4000)
    table["w"] = np.where(random.random(4000) < 0.1, 50, 1)
    table["y"] = random.normal(size=4000) * np.sqrt(table.w)
    model = undiagnosed(table[:2000], "y", method=LINE, weight="w")
    assert fw.evaluate(model, table[2000:]).coverage == pytest.approx(0.9, abs=0.06)


def test_the_default_search_survives_two_groups_and_one_enormous_weight():
    table = customers("binary")[["age", "plan", "y"]]
    table = table.assign(g=np.arange(240) % 2, w=[1e9] + [1] * 239)
    for role in ({"group": "g", "drop": "w"}, {"weight": "w"}):
        assert np.isfinite(fw.fit(table, "y", time=2, **role).predict_proba(table)).all()


def test_a_rare_class_that_only_the_test_rows_have_is_counted():
    test = customers("classes", seed=1)
    test.loc[0, "y"] = 9
    model = undiagnosed(customers("classes"), "y", method=LOGISTIC, test=test)
    assert (model.record.test.rows, fw.evaluate(model, test).skipped_rows) == (239, 1)


def test_a_recipe_takes_overrides():
    table = customers("amount")
    recipe = undiagnosed(table, "y", method=LINE, seed=3).recipe
    again = undiagnosed(table, method=recipe, seed=0, options={"kinds": "age:category"}).recipe
    assert (again.seed, again.kinds) == (0, recipe.kinds | {"age": "category"})


def test_interruption_keeps_the_best_model_so_far():
    advance = Run.advance

    def until_the_network(run, *arguments):
        if run.method.name == "mlp" and run.rounds:
            raise KeyboardInterrupt
        advance(run, *arguments)

    with patch.object(Run, "advance", until_the_network), pytest.raises(fw.Interrupted) as caught:
        undiagnosed(customers("binary"), "y")
    assert fw.evaluate(caught.value.model, customers("binary", seed=1)).metrics["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "plann"}, "Did you mean 'plan'"),
        ({"target": None}, "--target"),
        ({"time": 0}, "above zero"),
        ({"task": "cluster"}, "no task 'cluster'"),
        ({"task": "regress"}, "row 1, column 'y'"),
        ({"metric": "auc"}, "no metric 'auc'"),
        ({"metric": "mae", "task": "classify"}, "does not suit"),
        ({"metric": lambda truth, guess: 1}, "same score"),
        ({"options": {"coverge": 0.8}}, "Did you mean 'coverage'"),
        ({"options": {"kinds": "age:numeric"}}, "'number', 'category'"),
        ({"options": {"positive": "gone"}}, "no class 'gone'"),
        ({"options": {"costs": "miss:2"}}, "both amounts"),
        ({"weight": "age"}, "is not a weight"),
        ({"order": "age"}, "no place in the order"),
        ({"group": "y"}, "is the target"),
        ({"drop": ["age", "spend", "plan", "city", "joined", "note"]}, "no column to learn from"),
        ({"test": "absent.csv"}, "does not exist"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(fw.FitwrightError, match=message):
        undiagnosed(customers("binary"), **{"target": "y", "method": LOGISTIC, **arguments})


def test_import_loads_nothing_heavy():
    code = "import sys, fitwright.cli; print(*{'numpy', 'pyarrow', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_named_method_is_diagnosed_but_never_replaced(tmp_path):
    model = fw.fit(measurements(curved=True), "y", method="ridge")
    assert [step.method for step in model.recipe.steps] == ["ridge"]
    loaded = fw.load(model.save(tmp_path / "model.fw"))
    assert loaded.diagnosis.verdict == "model-bias"
    assert loaded.diagnosis.findings == model.diagnosis.findings
    exec(
        f"better = {model.diagnosis.remedy.code}",
        scope := {"fw": fw, "data": measurements(curved=True)},
    )
    assert scope["better"].leaderboard[0].score.value < 0.8 * model.leaderboard[0].score.value


@pytest.mark.parametrize(
    ("entries", "curved", "is_advised"),
    [
        (
            [fw.method("ridge"), fw.method("gradient-boosting", leaves=3)],
            True,
            lambda o: o.get("leaves", 31) > 3,
        ),
        ([fw.method("ridge"), fw.method("tree")], False, lambda o: o["leaf_rows"] > 1),
    ],
    ids=["bias", "overfitting"],
)
def test_the_search_moves_away_from_the_fault_that_it_finds(entries, curved, is_advised):
    with patch("fitwright.verbs.search.portfolio.candidates", return_value=[*entries, *entries]):
        model = fw.fit(measurements(2000, curved=curved), "y")
    advised = next(e for e in model.leaderboard if e.name == f"{entries[1].name} 3")
    assert is_advised(advised.options)
    assert model.diagnosis.verdict == "healthy"
    assert "search" in {finding.kind for finding in model.diagnosis.findings}


def test_a_search_with_time_for_one_candidate_cannot_call_it_healthy():
    assert fw.fit(measurements(), "y", time=0.001).diagnosis.verdict == "inconclusive"
