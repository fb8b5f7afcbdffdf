"""The stable name of each class that is saved, where it lives now, and how its fields changed.

A saved file holds only the names on the left, which never change.

- To move or rename a class, change the path on its right.
- To rename, add or remove a field, append a step to the class's list in `MIGRATIONS`. A new
  dataclass field with a default needs none.
- To save a new class in a model, add it to `MODELS` and add a file that holds it to
  ``tests/study/stored``.
"""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]
Migration = Callable[[Fields], Fields]

MODELS = {
    "WeatherResponse": "ecmicro.demand.monthly.response.WeatherResponse",
    "DailyModels": "ecmicro.demand.daily.analysis.DailyModels",
    "DailyModel": "ecmicro.demand.daily.model.DailyModel",
    "DailyHistory": "ecmicro.demand.daily.drivers.TrainingDays",
    "DailyScale": "ecmicro.demand.daily.estimation.Scale",
    "DailyLayout": "ecmicro.demand.daily.signals.Layout",
    "DailyErrorModel": "ecmicro.demand.daily.estimation.ErrorModel",
    "DownscalingModel": "ecmicro.downscaling.model.DownscalingModel",
    "StationRegression": "ecmicro.downscaling.model.Transfer",
    "PredictorField": "ecmicro.weather.model.Field",
    "PredictorFeatures": "ecmicro.downscaling.features.Features",
    "Climatology": "ecmicro.downscaling.anomalies.Climatology",
    "StationDrift": "ecmicro.downscaling.calibration.Drift",
    "PrecipitationAmounts": "ecmicro.downscaling.calibration.Amounts",
    "BiasAdjustment": "ecmicro.weather.bias.Adjustment",
    "FittedRegressor": "ecmicro.learn.persistence.FittedRegressor",
    "Standardised": "ecmicro.learn.standardising.Standardised",
    "RidgePlusKernel": "ecmicro.learn.kernel_ridge.RidgePlusKernel",
    "Gam": "ecmicro.learn.gam.Gam",
    "Mars": "ecmicro.learn.mars.Mars",
    "MarsHinge": "ecmicro.learn.mars.Hinge",
    "Trees": "ecmicro.learn.trees.Trees",
    "Cart": "ecmicro.learn.tree_models.Cart",
    "ExtraTrees": "ecmicro.learn.tree_models.ExtraTrees",
    "RandomForest": "ecmicro.learn.tree_models.RandomForest",
    "GradientBoosting": "ecmicro.learn.tree_models.GradientBoosting",
    "AdaBoost": "ecmicro.learn.tree_models.AdaBoost",
    "GPRegression": "ecmicro.geostat.gp.regression.GPRegression",
    "GPHyperparameters": "ecmicro.geostat.gp.likelihood.Hyperparameters",
    "GPPosterior": "ecmicro.geostat.gp.likelihood.Posterior",
    "Kriging": "ecmicro.geostat.kriging.estimator.Kriging",
    "Covariance": "ecmicro.geostat.covariance.Covariance",
    "CovarianceStructure": "ecmicro.geostat.covariance.Structure",
    "Finding": "ecmicro.core.findings.Finding",
}
# Only in a study's cache, which is made again whenever the code has changed.
CACHED = {
    "StageTrace": "ecmicro.study.reuse.Trace",
    "Panel": "ecmicro.panel.panel.Panel",
    "ZoneDrawing": "ecmicro.zones.regionalisation.Solution",
    "ZoneSettings": "ecmicro.zones.problem.Settings",
    "ZoneCountCurve": "ecmicro.zones.selection.ZoneCountCurve",
    "ReportSection": "ecmicro.report.content.Section",
    "ReportPicture": "ecmicro.report.content.Picture",
    "ReportListing": "ecmicro.report.content.Listing",
    "MapImageLayer": "ecmicro.plots.layers.ImageLayer",
}


def renamed(**new_names: str) -> Migration:
    """Return a migration that renames fields.

    >>> renamed(freedom="dof")({"freedom": 3, "scale": 1})
    {'dof': 3, 'scale': 1}
    """
    return lambda fields: {new_names.get(name, name): value for name, value in fields.items()}


# By stable name, oldest first; only ever append. An object is saved with the number of steps that
# its class had, and takes the later ones on loading. Objects inside it have had theirs by then.
MIGRATIONS: dict[str, list[Migration]] = {
    "AdaBoost": [renamed(votes_="estimator_weights_")],
    "DailyHistory": [lambda fields: fields | {"format_1": True}],
    "DownscalingModel": [lambda fields: fields | {"format_1": True}],
    "Gam": [renamed(freedom_="edf_")],
    "GPRegression": [
        renamed(names_="columns_", freedom_="dof_", shortfall_="elbo_gap_"),
        renamed(shape_="hyperparameters_"),
        lambda fields: fields | {"field_variance_": 0.0, "level_variance_": 0.0},
    ],
    "GPHyperparameters": [renamed(curve_to_noise="signal_to_noise")],
    "GPPosterior": [renamed(shortfall="elbo_gap")],
}
