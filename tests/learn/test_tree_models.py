import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import check_estimator

from ecmicro.core.errors import InputError
from ecmicro.learn.scores import rmse
from ecmicro.learn.tree_models import AdaBoost, Cart, ExtraTrees, GradientBoosting, RandomForest

X, Y = make_friedman1(1200, 5, noise=1, random_state=0)
X = X.astype(np.float32).astype(float)
TRAIN, TEST = slice(200), slice(200, None)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(Cart, tree.DecisionTreeRegressor), (GradientBoosting, ensemble.GradientBoostingRegressor)],
)
def test_without_ties_the_predictions_are_those_of_scikit_learn(ours, theirs):
    ours, theirs = (
        kind(min_samples_leaf=10, max_depth=4, random_state=0).fit(X[TRAIN], Y[TRAIN])
        for kind in (ours, theirs)
    )
    np.testing.assert_allclose(ours.predict(X[TEST]), theirs.predict(X[TEST]), rtol=1e-9)


@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        (RandomForest, ensemble.RandomForestRegressor, {}),
        (RandomForest, ensemble.RandomForestRegressor, {"max_features": 0.4, "max_samples": 0.5}),
        (ExtraTrees, ensemble.ExtraTreesRegressor, {"min_samples_leaf": 3}),
        (AdaBoost, ensemble.AdaBoostRegressor, {}),
        (GradientBoosting, ensemble.GradientBoostingRegressor, {"subsample": 0.5}),
    ],
)
def test_random_ensembles_are_as_accurate_as_those_of_scikit_learn(ours, theirs, options):
    def error(kind):
        fits = (kind(random_state=seed, **options).fit(X[TRAIN], Y[TRAIN]) for seed in range(2))
        return np.mean([rmse(Y[TEST], fit.predict(X[TEST])) for fit in fits])

    # The seed alone moves these errors by about 2%.
    assert error(ours) == pytest.approx(error(theirs), rel=0.05)


@pytest.mark.parametrize("kind", [RandomForest, GradientBoosting, AdaBoost])
def test_they_pass_the_estimator_checks(kind):
    results = check_estimator(kind(n_estimators=20), on_skip=None, on_fail=None)
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize("kind", [Cart, RandomForest, ExtraTrees, GradientBoosting, AdaBoost])
def test_constant_columns_or_targets_give_the_mean(kind):
    assert kind().fit(X[:30], np.full(30, 7.0)).predict(X[30:33]) == pytest.approx(7)
    flat = kind(random_state=0).fit(np.ones((200, 2)), Y[TRAIN])
    assert flat.predict([[1, 1]]) == pytest.approx(Y[TRAIN].mean(), rel=0.1)


@pytest.mark.parametrize(
    "bad", [{"min_samples_leaf": 0}, {"n_estimators": 2.5}, {"subsample": 2}, {"max_features": "x"}]
)
def test_impossible_parameters_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        GradientBoosting(**bad).fit(X, Y)
