from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import fitwright as fw
from cases import customers


@parametrize_with_checks(
    [fw.FitwrightClassifier(method="logistic"), fw.FitwrightRegressor(method="ridge")]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_raw_frames_go_through_cross_validation(capfd):
    table = customers("binary")
    scores = cross_val_score(fw.FitwrightClassifier(time=2), table.drop(columns="y"), table.y, cv=2)
    assert scores.min() > 0.75
    assert capfd.readouterr().err == ""
