"""What holds for every function and estimator in the package."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from ecmicro.core.errors import InputError
from ecmicro.learn.comparison import compare_models
from ecmicro.learn.explanation import permutation_importance
from ecmicro.learn.local_effects import accumulated_effects
from ecmicro.learn.regressors import REGRESSORS, make_regressor
from ecmicro.learn.selection import select_columns
from ecmicro.learn.splitters import Split, hold_out, random_folds
from ecmicro.learn.tuning import tune
from ecmicro.learn.validation_curves import validation_curve

RNG = np.random.default_rng(0)
X = pd.DataFrame({"heat": RNG.normal(size=60), "weekday": np.arange(60) % 7})
Y = 2 * X.heat + 0.1 * X.weekday
FOLDS, SPLIT = random_folds(60), hold_out(range(60))
OWN = [name for name, entry in REGRESSORS.items() if entry.home.startswith("ecmicro.")]


@pytest.mark.parametrize("model", ["ridge", Ridge(), make_pipeline(Ridge())])
def test_one_model_and_one_split_stand_for_lists_of_one(model):
    alone, listed = compare_models(model, X, Y, SPLIT), compare_models([model], X, Y, [SPLIT])
    pd.testing.assert_frame_equal(alone.runs, listed.runs)


def test_tuning_and_curves_take_one_split_and_pass_over_those_that_hold_nothing_out():
    empty = Split(np.arange(60), np.arange(0))
    for run in (
        lambda splits: tune("ridge", X, Y, splits, draws=3).trials,
        lambda splits: validation_curve("ridge", X, Y, splits, "alpha", [1, 100]),
    ):
        pd.testing.assert_frame_equal(run(SPLIT), run([tuple(map(list, SPLIT)), empty]))
        with pytest.raises(InputError, match="holds any rows out"):
            run([empty])


def test_one_name_stands_for_a_list_of_one():
    model = make_regressor("voting", estimators="ridge").fit(X, Y)
    assert list(model.estimator_.named_estimators_) == ["ridge"]
    pd.testing.assert_frame_equal(
        permutation_importance(model, X, Y, groups={"weather": "heat"}),
        permutation_importance(model, X, Y, groups={"weather": ["heat"]}),
    )


@pytest.mark.parametrize("model", ["ridge", "cart", "xgboost", Ridge()])
def test_a_parameter_that_the_model_lacks_is_refused(model):
    if model == "xgboost":
        pytest.importorskip("xgboost")
    with pytest.raises(InputError, match=r"cannot take.*depht"):
        make_regressor(model, depht=3)


def test_a_pipelines_steps_take_parameters():
    assert make_regressor(make_pipeline(Ridge()), ridge__alpha=5)[0].alpha == 5


def test_bins_are_honoured_or_refused():
    model = Ridge().fit(X, Y)
    assert len(accumulated_effects(model, X, "weekday")) == 7
    assert len(accumulated_effects(model, X, "weekday", bins=2)) == 3
    for options in ({"bins": 2, "categorical": True}, {"bins": 0}):
        with pytest.raises(InputError, match="bins is a count"):
            accumulated_effects(model, X, "weekday", **options)
    with pytest.raises(InputError, match="only be categorical"):
        accumulated_effects(model, X.astype({"weekday": str}), "weekday", categorical=False)


def test_importance_needs_a_repeat():
    with pytest.raises(InputError, match="at least one repeat"):
        permutation_importance(Ridge().fit(X, Y), X, Y, repeats=0)


def test_selection_takes_tables_and_names_a_misspelt_method():
    assert select_columns("Mutual Information", X, Y, 1).tolist() == [0]
    with pytest.raises(InputError, match="Did you mean 'correlation'"):
        select_columns("corelation", X, Y, 1)
    with pytest.raises(InputError, match="at least one"):
        select_columns("correlation", X, Y, 0)


@pytest.mark.parametrize("name", OWN)
def test_fitted_models_pickle(name):
    model = make_regressor(name).fit(X, Y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_results_pickle_and_draw_on_the_axes_given():
    figure = Figure()
    first, *others = figure.subplots(1, 3)
    comparison = pickle.loads(pickle.dumps(compare_models(["ridge", "knn"], X, Y, FOLDS)))
    tuning = pickle.loads(pickle.dumps(tune("knn", X, Y, FOLDS, draws=3)))
    assert comparison.plot(ax=first) is tuning.plot(ax=others) is figure
    assert [axes.get_xlabel() for axes in figure.axes] == ["Held-out mse", "n_neighbors", "weights"]
    with pytest.raises(InputError, match="2 panels"):
        tuning.plot(ax=first)
