import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import ParameterSampler, cross_val_predict
from sklearn.pipeline import make_pipeline

from ecmicro.core.errors import InputError
from ecmicro.learn import regressors
from ecmicro.learn.comparison import compare_models
from ecmicro.learn.regressors import REGRESSORS, make_regressor
from ecmicro.learn.splitters import hold_out, leave_one_out, random_folds
from ecmicro.learn.tuning import tune

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 3)) * [1, 1e4, 1], columns=["a", "b", "noise"])
LINE = 1e6 * (20 + 2 * X.a + X.b / 1e4 + RNG.normal(0, 0.3, 150))
BOWL = X.a**2 + RNG.normal(0, 0.1, 150)
FOLDS = random_folds(150)


@pytest.mark.parametrize("name", REGRESSORS)
def test_every_regressor_learns_a_line_in_awkward_units_and_accepts_its_space(name):
    entry = REGRESSORS[name]
    if entry.extra:
        pytest.importorskip(entry.extra)
    assert compare_models([name], X, LINE, [hold_out(range(150))]).table.r2.item() > 0.7
    for drawn in ParameterSampler(entry.space, 1, random_state=0):
        estimator = make_regressor(name, **drawn)
        inner = estimator.estimator if entry.scaling else estimator
        assert drawn.items() <= inner.get_params().items()


def test_unknown_names_and_missing_extras_say_what_to_do(monkeypatch):
    with pytest.raises(InputError, match="Did you mean 'random_forest'"):
        make_regressor("randomforest")
    absent = regressors.Regressor("XGBoost", "not_installed.Model", extra="xgboost")
    monkeypatch.setitem(REGRESSORS, "xgboost", absent)
    with pytest.raises(InputError, match=r"ecmicro\[xgboost\]"):
        make_regressor("xgboost")


def test_held_out_predictions_are_those_of_a_plain_loop():
    result = compare_models(["least_squares", "svr"], X, BOWL, FOLDS, random_folds(150, seed=1))
    plain = [
        cross_val_predict(LinearRegression(), X, BOWL, cv=random_folds(150, seed=s)) for s in (0, 1)
    ]
    np.testing.assert_allclose(result.predictions.least_squares, np.mean(plain, axis=0))
    assert result.table.mse["least_squares"] == pytest.approx(
        np.mean((plain - BOWL.to_numpy()) ** 2)
    )
    assert result.best == "svr"
    assert result.table["rank"].tolist() == [1, 2]
    assert result.plot().axes[0].get_yticklabels()[0].get_text() == "Support vectors"


def test_a_shuffled_target_gives_no_skill():
    shuffled = np.random.default_rng(1).permutation(LINE)
    assert compare_models(["cart", "extra_trees", "knn"], X, shuffled, FOLDS).table.r2.max() < 0.05


def test_a_pipeline_can_pick_columns_by_name_and_progress_reaches_the_end():
    only_noise = make_pipeline(
        make_column_transformer(("passthrough", ["noise"])), LinearRegression()
    )
    seen = []
    result = compare_models(
        {"blind": only_noise, "all": "ridge"},
        X,
        LINE,
        FOLDS,
        progress=lambda *step: seen.append(step),
    )
    assert result.table.r2["blind"] < 0.05 < 0.9 < result.table.r2["all"]
    assert max(seen) == (10, 10)


def test_the_same_seed_repeats_and_another_does_not():
    first, again, other = (
        compare_models(["random_forest"], X, BOWL, FOLDS, seed=seed).table.mse.item()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_model_that_cannot_fit_is_named():
    with pytest.raises(InputError, match="gamma cannot be fitted"):
        compare_models(["gamma"], X, X.a, FOLDS)


def test_racing_finds_the_depth_that_a_full_search_does_with_fewer_fits():
    steps = np.sign(X.a) + np.random.default_rng(2).normal(0, 0.5, 150)
    space = {"max_depth": list(range(1, 16))}
    raced, full = (tune("cart", X, steps, FOLDS, space=space, race=race) for race in (True, False))
    assert raced.parameters == full.parameters == {"max_depth": 1}
    assert raced.trials.folds.sum() < full.trials.folds.sum() / 2
    assert len(np.unique(raced.estimator.predict(X))) == 2
    assert raced.plot().axes[0].get_xlabel() == "max_depth"


def test_tuning_improves_on_the_defaults_for_rows_that_it_did_not_see():
    seen = []
    tuned = tune(
        "svr", X[:100], BOWL[:100], random_folds(100), draws=20, progress=lambda *s: seen.append(s)
    )
    plain = make_regressor("svr").fit(X[:100], BOWL[:100])
    assert tuned.estimator.score(X[100:], BOWL[100:]) > plain.score(X[100:], BOWL[100:])
    assert max(seen)[0] == max(seen)[1]


def test_a_score_that_single_rows_cannot_give_is_refused():
    with pytest.raises(InputError, match="r2 is not defined"):
        tune("ridge", X[:9], LINE[:9], leave_one_out(9), draws=2, score="r2")
