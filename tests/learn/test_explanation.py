import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, inspection, tree

from ecmicro.core.errors import InputError
from ecmicro.learn.explanation import individual_curves, partial_dependence, permutation_importance
from ecmicro.learn.regressors import make_regressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 4)).round(1), columns=list("abcd"))
X["c"] = (X.a + X.c).round()
Y = 100 + 3 * X.a + X.a * X.c + X.b**2


@pytest.mark.parametrize("columns", [["c"], ["b", "a"]])
@pytest.mark.parametrize(
    "model",
    [
        "gradient_boosting",
        "extra_trees",
        "adaboost",
        "svr",
        tree.DecisionTreeRegressor(),
        ensemble.GradientBoostingRegressor(n_estimators=20),
        ensemble.RandomForestRegressor(5),
    ],
)
def test_partial_dependence_equals_the_brute_method(model, columns):
    fitted = make_regressor(model).fit(X, Y)
    # These points fall on thresholds, where rounding decides the side.
    grids = {column: np.array([-9, -0.35, 0.05, 0.5, 1.15]) for column in columns}
    brute = inspection.partial_dependence(fitted, X, columns, custom_values=grids, method="brute")
    ours = partial_dependence(fitted, X[X.columns[::-1]], grids)
    np.testing.assert_allclose(ours, brute["average"].ravel(), rtol=1e-10)


def test_individual_curves_show_the_interaction_that_their_mean_hides():
    class Product:
        def predict(self, rows):
            return rows[:, 0] * rows[:, 2]

    curves = individual_curves(Product(), X, "a", [0.0, 1.0])
    np.testing.assert_allclose(curves[1.0] - curves[0.0], X.c)
    np.testing.assert_allclose(curves.mean(), partial_dependence(Product(), X, {"a": [0, 1]}))


def test_importance_is_twice_a_columns_share_of_the_variance():
    features = pd.DataFrame(np.random.default_rng(1).normal(size=(4000, 3)), columns=list("abc"))
    target = 2 * features.a + features.b
    model = make_regressor("least_squares").fit(features, target)
    alone = permutation_importance(model, features, target).importance
    assert alone.to_dict() == pytest.approx({"a": 1.6, "b": 0.4, "c": 0}, abs=0.06)
    joint = permutation_importance(model, features, target, groups={"both": ["a", "b"]})
    assert joint.importance.item() == pytest.approx(2, abs=0.06)


def test_an_unknown_column_is_named():
    with pytest.raises(InputError, match="'z'"):
        partial_dependence(make_regressor("cart").fit(X, Y), X, {"z": [1]})
