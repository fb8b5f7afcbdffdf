"""The transfer from large-scale fields to stations."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.downscaling.anomalies import Climatology, weather_and_change, without_trend
from ecmicro.downscaling.calibration import Amounts, Drift
from ecmicro.downscaling.features import Anomalies, Features, Recipe
from ecmicro.downscaling.format_1 import as_format_1
from ecmicro.downscaling.predictors import Fields, aligned, nearest_cells, regridded
from ecmicro.downscaling.stations import Stations
from ecmicro.io.files import PathLike
from ecmicro.io.state import load_state, save_state
from ecmicro.learn.fitting import run_fits
from ecmicro.learn.persistence import FittedRegressor
from ecmicro.learn.regressors import Model, make_regressor
from ecmicro.learn.selection import select_columns
from ecmicro.learn.splitters import year_folds
from ecmicro.weather.model import Field
from ecmicro.weather.units import CELSIUS, from_celsius, only_possible_unit
from ecmicro.weather.variables import variable_name

DEFAULT_REGRESSOR = "ridge_plus_kernel"
CALIBRATION_FOLDS = 3
# These need a target above zero, so theirs is shifted by this many standard deviations.
POSITIVE_ONLY, SHIFT = ("gamma", "poisson"), 8.0


@dataclass(frozen=True)
class Method:
    """How each station's regression is fitted.

    Attributes
    ----------
    regressor
        A name in `REGRESSORS`, or a scikit-learn estimator.
    selection, keep
        One of `SELECTORS`, and how many predictors it keeps. By default all are used.
    change
        Where a run's slow warming comes from. ``model`` takes that of its own near-surface
        temperature, where that is a predictor: slopes learnt from the weather need not hold for the
        climate. ``regression`` takes it through those slopes, as any other variable's change is.
    detrend
        Learn from departures from a straight line in time, so that shared trends do not pass for
        a physical link. Runs keep their trends all the same.
    impute
        Fill gaps in the observations from the times beside them, in place of dropping them.
    """

    recipe: Recipe = field(default_factory=Recipe)
    regressor: Model = DEFAULT_REGRESSOR
    selection: str | None = None
    keep: int = 6
    change: str = "model"
    detrend: bool = False
    impute: bool = False
    seed: int = 0


class Transfer(NamedTuple):
    """One station's regression.

    Attributes
    ----------
    columns, names
        The predictors that it uses.
    slopes
        Of a ridge regression on the same predictors. They carry a run's slow change, under which
        trees and kernels would go flat.
    drift
        Added to predictions of real days. A climate model's days have no such history.
    """

    columns: np.ndarray
    names: list[str]
    regressor: Any
    shift: float
    slopes: np.ndarray
    drift: Drift
    amounts: Amounts | None


@dataclass(frozen=True, repr=False, eq=False)
class DownscalingModel:
    """Everything learnt from the stations and the predictors. It saves and reloads as plain data.

    Attributes
    ----------
    grids
        Each predictor's places, without any times.
    years
        The observed years, over which a climate model is standardised.
    anchor
        The predictor whose own slow change the stations take on, if any.
    format_1
        Whether ecmicro 0.1 fitted it, to predictors under that release's names and units.

    References
    ----------
    Maraun and Widmann (2018), Statistical Downscaling and Bias Correction for Climate Research,
    Cambridge University Press.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2001-01", periods=60, freq="M")
    >>> rows = pd.DataFrame({"month": months, "tmean_c": [n * 7 % 11 for n in range(60)]})
    >>> station = ec.read_weather(rows.assign(tmean_c=rows.tmean_c + 3))
    >>> model = ec.downscale(station, ec.read_predictors(rows)).model
    >>> model.predict(ec.read_predictors(rows))["all"].head(3).round().tolist()
    [3.0, 10.0, 6.0]
    """

    about: pd.DataFrame
    variable: str | None
    grids: dict[str, Field]
    climatologies: dict[str, Climatology]
    rooted: list[str]
    features: Features
    target: Climatology
    transfers: list[Transfer]
    years: list[int]
    anchor: str | None
    format_1: bool = False

    @classmethod
    def fit(cls, stations: Stations, predictors: Fields, method: Method) -> DownscalingModel:
        """Learn from the times that the stations list, and from no others.

        ``predictors`` are `aligned`. All scaling, patterns and selection happen in here.
        """
        model, anomalies, targets = cls.prepared(stations, predictors, method)

        def transfer(station: int) -> Transfer:
            rows, target = training_rows(
                model.features.of(station, anomalies), targets, station, method
            )
            return model._transfer(rows, target, stations.values.iloc[:, station], station, method)

        return replace(model, transfers=run_fits(transfer, range(len(stations.about))))

    @classmethod
    def prepared(
        cls, stations: Stations, predictors: Fields, method: Method
    ) -> tuple[DownscalingModel, Anomalies, pd.DataFrame]:
        """Return a model without its regressions, and the anomalies of predictors and stations."""
        times = stations.values.index
        rooted = [
            n for n, f in predictors.items() if n == "pr" and f.values.min(axis=None) >= -1e-3
        ]
        values = {name: _on_scale(f.values, name in rooted) for name, f in predictors.items()}
        climatologies = {name: Climatology.of(each.loc[times]) for name, each in values.items()}
        anomalies = {n: climatologies[n].standardised(each).fillna(0) for n, each in values.items()}
        seen = {name: each.loc[times] for name, each in anomalies.items()}
        spreads = {
            name: each.sd[times.month - 1].mean(axis=0) for name, each in climatologies.items()
        }
        features = Features.learn(method.recipe, predictors, seen, spreads, stations.about)
        observed = _on_scale(stations.values, stations.variable == "pr")
        grids = {name: Field(f.values.iloc[:0], f.lonlat, f.unit) for name, f in predictors.items()}
        target, years = Climatology.of(observed), times.year.unique().tolist()
        model = cls(
            stations.about,
            stations.variable,
            grids,
            climatologies,
            rooted,
            features,
            target,
            [],
            years,
            _anchor(stations, predictors, method.change),
        )
        return model, anomalies, target.standardised(observed)

    @property
    def is_daily(self) -> bool:
        return next(iter(self.grids.values())).is_daily

    def predict(self, predictors: Fields) -> pd.DataFrame:
        """Return times by stations, from more of the reanalysis that was fitted.

        Parameters
        ----------
        predictors
            From `read_predictors`, with the variables that were fitted.

        Returns
        -------
        pandas.DataFrame
            In °C, in mm a day or month, or in the target's own unit.
        """
        values = self._on_grids(predictors, "The predictors")
        return self.outcome({n: self.climatologies[n].standardised(v) for n, v in values.items()})

    def simulate(self, run: Fields) -> pd.DataFrame:
        """Return times by stations under a run that includes the observed years.

        `with_history` puts a model's historical run in front of its scenario.

        Parameters
        ----------
        run
            One of `read_model_runs`.

        Returns
        -------
        pandas.DataFrame
            In the unit of `predict`.
        """
        return self.outcome(*self.run_anomalies(run))

    def run_anomalies(self, run: Fields, source: str = "The run") -> tuple[Anomalies, Anomalies]:
        """Return a run's weather and its slow change, on the observed grids."""
        weather, change = {}, {}
        for name, values in self._on_grids(run, source).items():
            times = values.index
            years = times.year[times.year.isin(self.years)].unique()
            if len(years) < min(3, len(self.years)):
                raise InputError(
                    f"{source} has no run over the reference years "
                    f"{self.years[0]}-{self.years[-1]}: it covers "
                    f"{times.year.min()}-{times.year.max()}. Add the same model's historical "
                    "run, without which its bias cannot be told from its warming."
                )
            known = values[times.year.isin(years)]
            weather[name], change[name] = weather_and_change(
                values, known, self.climatologies[name]
            )
        return weather, change

    def save(self, path: PathLike) -> None:
        """Write the model as a zip of JSON and arrays."""
        save_state(self, path)

    @classmethod
    def load(cls, path: PathLike) -> DownscalingModel:
        """Read what `save` wrote."""
        return load_state(path, cls)

    def __repr__(self) -> str:
        return f"Downscaling from {', '.join(self.grids)} to {quote_some(self.about.index)}"

    def _on_grids(self, fields: Fields, source: str) -> dict[str, pd.DataFrame]:
        fields = as_format_1(fields) if self.format_1 else fields
        fields = {**fields, **{n: f for n in self.grids if (f := self._temperature(n, fields))}}
        if absent := [name for name in self.grids if name not in fields]:
            raise InputError(
                f"{source} lacks the predictor {quote_some(absent)}; it has "
                f"{quote_some(fields, 12)}. Add it, or fit without it."
            )
        values = {}
        for name, given in aligned(
            {n: fields[n] for n in self.grids}, self.is_daily, source
        ).items():
            places, lonlat = self.grids[name].values.columns, self.grids[name].lonlat
            nearest_cells(name, given, self.about, len(places))
            same = given.values.columns.equals(places)
            placed = given.values if same else regridded(given, places, lonlat)
            values[name] = _on_scale(placed, name in self.rooted)
        return values

    def _temperature(self, name: str, fields: Fields) -> Field | None:
        """Return a temperature in the unit that the model learnt it in, if that was not °C."""
        given = fields.get(name) or fields.get(variable_name(name))
        if given is None or given.unit != CELSIUS or self.grids[name].unit:
            return None
        unit = only_possible_unit(self.climatologies[name].mean, all_year=True)
        return Field(from_celsius(given.values, unit or "C"), given.lonlat)

    def outcome(self, weather: Anomalies, change: Anomalies | None = None) -> pd.DataFrame:
        """Return times by stations from standardised weather, and any slow change on top."""
        weather = {name: each.fillna(0) for name, each in weather.items()}
        slow = {name: each.fillna(0) for name, each in (change or {}).items()}

        def anomaly(station: int) -> np.ndarray:
            columns, _, regressor, shift, slopes, drift, _ = self.transfers[station]
            result = (
                regressor.predict(self.features.of(station, weather).to_numpy()[:, columns]) - shift
            )
            if slow and not self.anchor:
                result = result + self.features.of(station, slow).to_numpy()[:, columns] @ slopes
            return result if slow else result + drift.at(times)

        times = next(iter(weather.values())).index.rename("date")
        anomalies = np.column_stack(run_fits(anomaly, range(len(self.transfers))))
        values = self.target.restored(pd.DataFrame(anomalies, times, self.about.index))
        if slow and self.anchor:
            grid, sd = self.grids[self.anchor], self.climatologies[self.anchor].sd[times.month - 1]
            lonlat = self.about[["lon", "lat"]] if "lon" in self.about else None
            values += regridded(
                replace(grid, values=slow[self.anchor] * sd), values.columns, lonlat
            )
        for station, transfer in zip(values, self.transfers, strict=True):
            if transfer.amounts:
                values[station] = transfer.amounts.apply(values[station].to_numpy())
        return values

    def _transfer(
        self,
        rows: pd.DataFrame,
        target: pd.Series,
        observed: pd.Series,
        station: int,
        method: Method,
    ) -> Transfer:
        shift = SHIFT if method.regressor in POSITIVE_ONLY else 0.0
        drift = Drift.learn(rows, target)
        table, y = rows.to_numpy(), target.to_numpy() - drift.at(rows.index)

        def fitted(train: np.ndarray) -> tuple[np.ndarray, Any]:
            columns = np.arange(table.shape[1])
            if method.selection:
                columns = select_columns(
                    method.selection, table[train], y[train], method.keep, method.seed
                )
            x, shifted = table[np.ix_(train, columns)], y[train] + shift
            shifted = shifted.clip(0.1) if shift else shifted
            return columns, FittedRegressor(
                make_regressor(method.regressor, method.seed).fit(x, shifted), x, shifted
            )

        columns, regressor = fitted(np.arange(len(y)))
        ridge = make_regressor(DEFAULT_REGRESSOR, centres=0).fit(table[:, columns], y)
        slopes = ridge.estimator_.coef_ * ridge.target_scale_ / ridge.scales_
        amounts = None
        if self.variable == "pr":
            unseen, month = np.zeros(len(y)), rows.index.month - 1
            for train, test in year_folds(rows.index, CALIBRATION_FOLDS, method.seed):
                kept, inner = fitted(train)
                unseen[test] = inner.predict(table[np.ix_(test, kept)]) - shift
            unseen += drift.at(rows.index)
            scores = unseen * self.target.sd[month, station] + self.target.mean[month, station]
            rain = observed.reindex(rows.index).to_numpy()
            amounts = Amounts.learn(scores[np.isfinite(rain)], rain[np.isfinite(rain)])
        return Transfer(
            columns, rows.columns[columns].tolist(), regressor, shift, slopes, drift, amounts
        )


def training_rows(
    features: pd.DataFrame, targets: pd.DataFrame, station: int, method: Method
) -> tuple[pd.DataFrame, pd.Series]:
    """Return a station's predictors and standardised target at the times that it is fitted on."""
    target = targets.iloc[:, station]
    if method.impute:
        by_time = target.set_axis(target.index.asi8).interpolate("index", limit_area="inside")
        target = by_time.set_axis(target.index)
    target = target.dropna()
    rows = features.loc[target.index]
    if method.detrend:
        rows = pd.DataFrame(without_trend(rows.to_numpy(), rows.index), rows.index, rows.columns)
        target = pd.Series(without_trend(target.to_numpy(), target.index), target.index)
    return rows, target


def _anchor(stations: Stations, predictors: Fields, change: str) -> str | None:
    if change not in ("model", "regression"):
        raise InputError(f"A run's change comes from `model` or `regression`, not {change!r}.")
    if change == "regression" or stations.unit != "°C":
        return None
    # A change in an unknown unit, as of a standardised series, is no warming in °C.
    known = [name for name, field in predictors.items() if field.unit == CELSIUS]
    return next((name for name in (stations.variable, "tas") if name in known), None)


def _on_scale(values: pd.DataFrame, rooted: bool) -> pd.DataFrame:
    """Precipitation is so skewed that its square root is what gets regressed."""
    return np.sqrt(values.clip(lower=0)) if rooted else values
