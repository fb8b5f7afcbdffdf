"""The migration of saved state from format 1, which ecmicro 0.1 wrote.

Format 1 tagged an object with its module path, and kept every parameter of a library's estimator.
The paths here are those of that release: they do not follow a class that moves.
"""

from typing import Any

STABLE_NAMES = {
    "ecmicro.demand.response.WeatherResponse": "WeatherResponse",
    "ecmicro.demand.daily.analysis.DailyModels": "DailyModels",
    "ecmicro.demand.daily.model.DailyModel": "DailyModel",
    "ecmicro.demand.daily.history.History": "DailyHistory",
    "ecmicro.demand.daily.scale.Scale": "DailyScale",
    "ecmicro.demand.daily.signals.Layout": "DailyLayout",
    "ecmicro.demand.daily.uncertainty.ErrorModel": "DailyErrorModel",
    "ecmicro.downscaling.model.DownscalingModel": "DownscalingModel",
    "ecmicro.downscaling.model.Transfer": "StationRegression",
    "ecmicro.io.fields.Field": "PredictorField",
    "ecmicro.downscaling.features.Features": "PredictorFeatures",
    "ecmicro.downscaling.anomalies.Climatology": "Climatology",
    "ecmicro.downscaling.drift.Drift": "StationDrift",
    "ecmicro.downscaling.amounts.Amounts": "PrecipitationAmounts",
    "ecmicro.downscaling.bias.Adjustment": "BiasAdjustment",
    "ecmicro.learn.lasting.Lasting": "FittedRegressor",
    "ecmicro.learn.standardising.Standardised": "Standardised",
    "ecmicro.learn.kernel_ridge.RidgePlusKernel": "RidgePlusKernel",
    "ecmicro.learn.gam.Gam": "Gam",
    "ecmicro.learn.mars.Mars": "Mars",
    "ecmicro.learn.mars.Hinge": "MarsHinge",
    "ecmicro.learn.trees.Trees": "Trees",
    "ecmicro.learn.tree_models.Cart": "Cart",
    "ecmicro.learn.tree_models.ExtraTrees": "ExtraTrees",
    "ecmicro.learn.tree_models.RandomForest": "RandomForest",
    "ecmicro.learn.tree_models.GradientBoosting": "GradientBoosting",
    "ecmicro.learn.tree_models.AdaBoost": "AdaBoost",
    "ecmicro.geostat.gp.GPRegression": "GPRegression",
    "ecmicro.geostat.gp_evidence.Shape": "GPHyperparameters",
    "ecmicro.geostat.gp_evidence.Posterior": "GPPosterior",
    "ecmicro.geostat.estimator.Kriging": "Kriging",
    "ecmicro.geostat.covariance.Covariance": "Covariance",
    "ecmicro.geostat.covariance.Structure": "CovarianceStructure",
    "ecmicro.findings.Finding": "Finding",
}
# scikit-learn's defaults for a parameter that is about to change.
PLACEHOLDERS = ("warn", "deprecated")
# Defaults of scikit-learn 1.7 to 1.9 that another of those versions refuses or warns of.
CHANGED_DEFAULTS = (
    ("sklearn.ensemble.GradientBoostingRegressor", "criterion", "friedman_mse"),
    ("sklearn.ensemble.BaggingRegressor", "max_samples", None),
)


def to_format_2(node: Any) -> Any:
    """Return the JSON of format 1 as that of format 2."""
    if isinstance(node, list):
        return [to_format_2(each) for each in node]
    if not isinstance(node, dict):
        return node
    ((tag, parts),) = node.items()
    parts = to_format_2(parts)
    if tag == "object":
        path, fields = parts
        parts = [STABLE_NAMES.get(path, path), 0, fields]
    elif tag == "estimator":
        path, parameters = parts
        kept = [
            [name, value]
            for name, value in parameters["dict"]
            if value not in PLACEHOLDERS and (path, name, value) not in CHANGED_DEFAULTS
        ]
        parts = [path, {"dict": kept}]
    return {tag: parts}
