"""The one table of named regressors, each with the space that tuning searches."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

from scipy.stats import loguniform, randint, uniform
from sklearn.base import clone

from ecmicro.core.errors import InputError, quote_some
from ecmicro.learn.standardising import Standardised

# A name in the table, or any scikit-learn estimator or pipeline.
Model = Any
Space = Mapping[str, Any]


@dataclass(frozen=True)
class Regressor:
    """One row of the table.

    Attributes
    ----------
    home
        The estimator's class, which is imported on use.
    space
        For each parameter, a list of values or a SciPy distribution.
    scaling
        How `Standardised` treats the target; None for estimators that need no scaling.
    extra
        The package extra that provides it.
    """

    title: str
    home: str
    space: Space = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    scaling: Literal["standard", "positive"] | None = "standard"
    extra: str | None = None


_LINEAR, _ENSEMBLE, _TREES = "sklearn.linear_model", "sklearn.ensemble", "ecmicro.learn.tree_models"
_PENALTY = {"alpha": loguniform(1e-4, 1)}
_PRIOR = {"lambda_1": loguniform(1e-7, 1e-1), "lambda_2": loguniform(1e-7, 1e-1)}
_MARGIN = {"C": loguniform(0.03, 100), "epsilon": loguniform(0.01, 0.5)}
_LEAVES = {"min_samples_leaf": [1, 2, 3, 5, 8, 13, 20]}
_FOREST = _LEAVES | {"max_depth": [6, 10, 16, None], "max_features": uniform(0.3, 0.7)}
_RATE = {"learning_rate": loguniform(0.02, 0.3)}
_BOOSTING = _RATE | {
    "n_estimators": randint(100, 500),
    "max_depth": randint(2, 7),
    "subsample": uniform(0.5, 0.5),
}
_NETWORK = {"alpha": loguniform(1e-4, 10), "learning_rate_init": loguniform(3e-4, 1e-2)}
# A penalty of 1, scikit-learn's default, removes every column once the target is standardised.
_MILD = {"alpha": 0.01, "max_iter": 10_000}
_MEMBERS = {"estimators": ("ridge_cv", "svr", "extra_trees", "gradient_boosting")}

REGRESSORS: dict[str, Regressor] = {
    "least_squares": Regressor("Least squares", f"{_LINEAR}.LinearRegression"),
    "ridge": Regressor("Ridge", f"{_LINEAR}.Ridge", {"alpha": loguniform(1e-3, 1e4)}),
    "ridge_cv": Regressor(
        "Ridge, cross-validated",
        f"{_LINEAR}.RidgeCV",
        defaults={"alphas": tuple(10 ** (power / 2) for power in range(-6, 11))},
    ),
    "lasso": Regressor("Lasso", f"{_LINEAR}.Lasso", _PENALTY, _MILD),
    "lasso_cv": Regressor(
        "Lasso, cross-validated", f"{_LINEAR}.LassoCV", defaults={"max_iter": 10_000}
    ),
    "lasso_lars": Regressor("Lasso by LARS", f"{_LINEAR}.LassoLars", _PENALTY, {"alpha": 0.01}),
    "lasso_lars_cv": Regressor("Lasso by LARS, cross-validated", f"{_LINEAR}.LassoLarsCV"),
    "elastic_net": Regressor(
        "Elastic net", f"{_LINEAR}.ElasticNet", _PENALTY | {"l1_ratio": uniform(0.05, 0.9)}, _MILD
    ),
    "ard": Regressor("Automatic relevance determination", f"{_LINEAR}.ARDRegression", _PRIOR),
    "bayesian_ridge": Regressor("Bayesian ridge", f"{_LINEAR}.BayesianRidge", _PRIOR),
    "gamma": Regressor("Gamma", f"{_LINEAR}.GammaRegressor", _PENALTY, _MILD, "positive"),
    "poisson": Regressor("Poisson", f"{_LINEAR}.PoissonRegressor", _PENALTY, _MILD, "positive"),
    "sgd": Regressor(
        "Stochastic gradient descent",
        f"{_LINEAR}.SGDRegressor",
        _PENALTY | {"penalty": ["l2", "l1", "elasticnet"]},
    ),
    "svr": Regressor(
        "Support vectors", "sklearn.svm.SVR", _MARGIN | {"gamma": loguniform(1e-3, 1)}
    ),
    "linear_svr": Regressor(
        "Linear support vectors", "sklearn.svm.LinearSVR", _MARGIN, {"max_iter": 10_000}
    ),
    "ridge_plus_kernel": Regressor(
        "Ridge plus kernel",
        "ecmicro.learn.kernel_ridge.RidgePlusKernel",
        {"gamma": loguniform(0.05, 5)},
    ),
    "knn": Regressor(
        "Nearest neighbours",
        "sklearn.neighbors.KNeighborsRegressor",
        {"n_neighbors": randint(2, 21), "weights": ["uniform", "distance"]},
    ),
    "cart": Regressor(
        "Regression tree", f"{_TREES}.Cart", _LEAVES | {"max_depth": randint(2, 16)}, scaling=None
    ),
    "random_forest": Regressor("Random forest", f"{_TREES}.RandomForest", _FOREST, scaling=None),
    "extra_trees": Regressor("Extra trees", f"{_TREES}.ExtraTrees", _FOREST, scaling=None),
    "bagging": Regressor(
        "Bagging",
        f"{_ENSEMBLE}.BaggingRegressor",
        {"n_estimators": randint(10, 100), "max_samples": uniform(0.4, 0.6)},
        scaling=None,
    ),
    "adaboost": Regressor(
        "AdaBoost",
        f"{_TREES}.AdaBoost",
        {"max_depth": randint(3, 9), "learning_rate": loguniform(0.1, 2)},
        scaling=None,
    ),
    "gradient_boosting": Regressor(
        "Gradient boosting", f"{_TREES}.GradientBoosting", _FOREST | _BOOSTING, scaling=None
    ),
    # Early stopping would hold out random rows, which leaks in a time series.
    "histogram_boosting": Regressor(
        "Histogram boosting",
        f"{_ENSEMBLE}.HistGradientBoostingRegressor",
        _RATE | _LEAVES | {"max_iter": randint(100, 500), "max_leaf_nodes": randint(4, 32)},
        {"early_stopping": False},
        scaling=None,
    ),
    "xgboost": Regressor(
        "XGBoost", "xgboost.XGBRegressor", _BOOSTING, {"n_jobs": 1}, None, extra="xgboost"
    ),
    "mars": Regressor(
        "MARS",
        "ecmicro.learn.mars.Mars",
        {
            "max_degree": [1, 2, 3],
            "max_terms": [21, 41, 61],
            "penalty": [1, 2, 4],
            "threshold": [1e-3, 1e-4],
        },
        scaling=None,
    ),
    "gam": Regressor(
        "Additive model (GAM)",
        "ecmicro.learn.gam.Gam",
        {"n_splines": [8, 12, 20, 30, 45], "smoothing": [0.1, 0.3, 1, 3, 10]},
        scaling=None,
    ),
    "mlp": Regressor(
        "Neural network",
        "sklearn.neural_network.MLPRegressor",
        _NETWORK | {"hidden_layer_sizes": [(16,), (32,), (100,), (32, 32)]},
        {"max_iter": 2000, "alpha": 0.1},
    ),
    "deep_mlp": Regressor(
        "Deep neural network",
        "sklearn.neural_network.MLPRegressor",
        _NETWORK | {"hidden_layer_sizes": [(32,) * 3, (64,) * 4, (256, 128, 64, 32)]},
        {"max_iter": 2000, "alpha": 0.1, "hidden_layer_sizes": (128, 64, 32)},
    ),
    "stacking": Regressor("Stacking", f"{_ENSEMBLE}.StackingRegressor", defaults=_MEMBERS),
    "voting": Regressor("Voting", f"{_ENSEMBLE}.VotingRegressor", defaults=_MEMBERS),
}


def regressor_name(name: str) -> str:
    """Return the table's spelling of a name.

    >>> regressor_name("Random Forest")
    'random_forest'
    """
    return name_among(name, REGRESSORS, "regressors")


def name_among(name: str, names: Collection[str], kind: str) -> str:
    """Return the one of ``names`` that was meant, whatever its case, spaces and hyphens."""
    spelled = "_".join(name.lower().replace("-", " ").split())
    if spelled not in names:
        close = difflib.get_close_matches(spelled, names, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"They are {', '.join(names)}."
        raise InputError(f"{name!r} is not one of the {kind}. {hint}")
    return spelled


def make_regressor(model: Model, seed: int = 0, **parameters: Any) -> Any:
    """Return a fresh, unfitted estimator.

    Parameters
    ----------
    model
        A name in `REGRESSORS`, or a scikit-learn estimator, which is cloned and not scaled.
    seed
        Fills any ``random_state`` that is unset.
    parameters
        The estimator's own. For stacking and voting, ``estimators`` and ``final_estimator`` may be
        names too.

    Returns
    -------
    estimator
        Wrapped in `Standardised` if it is a named model that needs scaling.

    Examples
    --------
    >>> make_regressor("ridge", alpha=10)
    Standardised(estimator=Ridge(alpha=10, random_state=0))
    """
    if not isinstance(model, str):
        estimator = clone(model)
        _require_parameters(parameters, estimator, type(model).__name__)
        estimator.set_params(**parameters)
        unset = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        return estimator.set_params(**dict.fromkeys(unset, seed))
    entry = REGRESSORS[regressor_name(model)]
    parameters = {**entry.defaults, **parameters}
    if "estimators" in parameters:
        members = models_by_label(parameters["estimators"]).items()
        parameters["estimators"] = [(name, make_regressor(each, seed)) for name, each in members]
    if "final_estimator" in parameters:
        parameters["final_estimator"] = make_regressor(parameters["final_estimator"], seed)
    try:
        estimator = _imported(entry)(**parameters)
    except TypeError as error:
        raise InputError(f"{entry.title} cannot take these parameters: {error}.") from None
    if entry.extra:
        # XGBoost's constructor takes any keyword, and its fit ignores those that it does not know.
        _require_parameters(parameters, type(estimator)(), entry.title)
    if getattr(estimator, "random_state", seed) is None:
        estimator.random_state = seed
    return Standardised(estimator, entry.scaling == "positive") if entry.scaling else estimator


def models_by_label(models: Model | Sequence[Model] | Mapping[str, Model]) -> dict[str, Model]:
    """Label each model by its name or its class, unless a mapping gives the labels."""
    if isinstance(models, Mapping):
        return dict(models)
    if isinstance(models, str) or hasattr(models, "fit"):
        models = [models]
    by_label = {regressor_name(m) if isinstance(m, str) else type(m).__name__: m for m in models}
    if len(by_label) < len(models):
        raise InputError("A model is listed twice. List it once, or label each in a dictionary.")
    return by_label


def title_of(label: str) -> str:
    """Return what a report calls a model."""
    return REGRESSORS[label].title if label in REGRESSORS else label


def _require_parameters(parameters: Mapping[str, Any], estimator: Any, title: str) -> None:
    known = estimator.get_params()
    if unknown := [name for name in parameters if name.partition("__")[0] not in known]:
        raise InputError(f"{title} cannot take these parameters: {quote_some(unknown)}.")


def _imported(entry: Regressor) -> Any:
    module, _, name = entry.home.rpartition(".")
    try:
        return getattr(import_module(module), name)
    except ImportError:
        if entry.extra is None:
            raise
        raise InputError(
            f'{entry.title} is not installed. Run: pip install "ecmicro[{entry.extra}]"'
        ) from None
