"""Ten common regressors on the same few predictors, with a winner for each station and group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

import pandas as pd

from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.result import Result, Summary
from ecmicro.downscaling import COMPARISON_FILES
from ecmicro.downscaling.analysis import matched
from ecmicro.downscaling.features import Recipe
from ecmicro.downscaling.model import DownscalingModel, Method
from ecmicro.downscaling.predictors import Fields
from ecmicro.downscaling.stations import Stations
from ecmicro.io.tidy import stack_tables
from ecmicro.learn.fitting import run_fits
from ecmicro.learn.regressors import Model, make_regressor, models_by_label
from ecmicro.learn.scores import r2, rmse
from ecmicro.learn.selection import select_columns
from ecmicro.weather.model import Weather

TEN = (
    "svr", "linear_svr", "lasso", "lasso_cv", "elastic_net", "bayesian_ridge",
    "random_forest", "adaboost", "knn", "xgboost",
)  # fmt: skip
TRAINING_SHARE = 0.75
PRESET = Method(Recipe(cells=4, lags=0), selection="mutual_information", keep=6)


@dataclass(frozen=True, repr=False, eq=False)
class RegressorComparison(Result):
    """``table`` has ``station_id, regressor, rmse, nse`` on the last quarter of the times."""

    table: pd.DataFrame
    stations: Stations
    findings: tuple[Finding, ...] = ()

    @property
    def winners(self) -> pd.DataFrame:
        """The least mean RMSE for each station, zone and Köppen class, and for all stations."""
        rows = self.table.join(self.stations.about.filter(["zone", "koppen"]), on="station_id")
        groups = rows.assign(all="all").filter(["station_id", "zone", "koppen", "all"])
        parts = {}
        for level, names in groups.items():
            means = rows.groupby([names.rename("name"), "regressor"])[["rmse", "nse"]].mean()
            parts[level] = means.loc[means.rmse.groupby("name").idxmin()]
        return stack_tables(parts, "level")

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return `table` as ``regressors.csv``, and ``winners.csv``."""
        return dict(zip(COMPARISON_FILES, (self.table, self.winners), strict=True))

    def _summary(self) -> Summary:
        return [f"The best regressors of {self.stations.column}", self.winners.round(3)]


def compare_regressors(
    stations: Stations | Weather,
    predictors: Fields,
    regressors: Sequence[Model] | Mapping[str, Model] | None = None,
    *,
    target: str = "tmean_c",
    seed: int = 0,
) -> RegressorComparison:
    """Fit each regressor to the first three quarters of the times, and score it on the rest.

    The predictors are the six with most mutual information among the four nearest cells of each
    field, chosen on the first part. A winner's score is flattered by its being the winner.

    Parameters
    ----------
    stations, predictors, target
        As for `downscale`.
    regressors
        Names in `REGRESSORS` or scikit-learn estimators; by default the ten of the preset.
    seed
        For the selection and the regressors.

    Returns
    -------
    RegressorComparison
        RMSE, in the target's unit, and Nash-Sutcliffe efficiency by station and regressor.

    References
    ----------
    Comparing regression techniques for temperature downscaling in different climate classifications
    (the source of the preset).

    Nash and Sutcliffe (1970), River flow forecasting through conceptual models, part I, Journal of
    Hydrology 10.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2001-01", periods=96, freq="M")
    >>> rows = pd.DataFrame({"month": months, "tmean_c": [n * 7 % 11 for n in range(96)]})
    >>> comparison = ec.compare_regressors(ec.read_weather(rows), ec.read_predictors(rows), ["knn"])
    >>> comparison.table.regressor.tolist()
    ['knn']
    """
    stations = Stations.of(stations, target) if isinstance(stations, Weather) else stations
    absent = [] if regressors or find_spec("xgboost") else ["xgboost"]
    models = models_by_label(regressors or [name for name in TEN if name not in absent])
    stations, predictors = matched(stations, predictors)
    cut = int(TRAINING_SHARE * len(stations.values))
    earlier, later = stations.values.iloc[:cut], stations.values.iloc[cut:]
    model, anomalies, targets = DownscalingModel.prepared(
        replace(stations, values=earlier), predictors, PRESET
    )
    rain = stations.variable == "pr"

    def score_station(position: int) -> list[tuple]:
        seen, observed = targets.iloc[:, position].dropna(), later.iloc[:, position].dropna()
        if min(len(seen), len(observed)) < 12:
            return []
        features, y = model.features.of(position, anomalies), seen.to_numpy()
        train, test = (features.loc[part.index].to_numpy() for part in (seen, observed))
        kept = select_columns(str(PRESET.selection), train, y, PRESET.keep, seed)
        mean, sd = (each[observed.index.month - 1, position] for each in model.target)
        rows = []
        for name, regressor in models.items():
            values = mean + sd * make_regressor(regressor, seed).fit(train[:, kept], y).predict(
                test[:, kept]
            )
            values = values.clip(0) ** 2 if rain else values
            rows.append((observed.name, name, rmse(observed, values), r2(observed, values)))
        return rows

    rows = [row for each in run_fits(score_station, range(len(stations.about))) for row in each]
    findings = finding_if_any(
        "regressor_not_installed",
        absent,
        "XGBoost is not installed.",
        'The other nine were compared. To add it, run: pip install "ecmicro[xgboost]"',
    )
    table = pd.DataFrame(rows, columns=["station_id", "regressor", "rmse", "nse"])
    return RegressorComparison(table.dropna(subset="rmse"), stations, tuple(findings))
