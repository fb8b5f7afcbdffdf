"""The models that the comparison sets against each other, each without zones and with them.

Each takes training areas, held-out areas and the covariates' names, and returns
``mean, sd, lower, upper`` of the held-out areas' levels. Held-out rows carry no level.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ecmicro.geostat.kriging import fit_kriging
from ecmicro.zonal.gp import fewest_areas
from ecmicro.zonal.zone_kriging import ZoneKriging

BANDS = ["mean", "sd", "lower", "upper"]

Regression = Callable[[pd.DataFrame, pd.DataFrame, list[str]], pd.DataFrame]


class Versions(NamedTuple):
    """One model's predictions when fitted to all areas, and when fitted zone by zone."""

    overall: pd.DataFrame
    per_zone: pd.DataFrame


def contenders(covariates: list[str]) -> dict[str, Callable[..., Versions]]:
    """Return the models by name. Without covariates a regression is just a mean."""
    if not covariates:
        return {"mean": partial(_regressions, _linear), "kriging": _krigings}
    # Intel Macs have no PyTorch, and can still compare the others.
    gp = {"gp": partial(_regressions, _gp)} if find_spec("gpytorch") else {}
    return {"linear": partial(_regressions, _linear), **gp, "kriging": _krigings}


def _regressions(
    regress: Regression, train: pd.DataFrame, test: pd.DataFrame, covariates: list[str]
) -> Versions:
    """A zone with too few areas for a regression of its own uses that of all areas."""
    overall = regress(train, test, covariates)
    per_zone = overall.copy()
    for zone, rows in test.groupby("zone"):
        members = train[train.zone == zone]
        if fewest_areas(covariates) <= len(members) < len(train):
            per_zone.loc[rows.index] = regress(members, rows, covariates)
    return Versions(overall, per_zone)


def _linear(train: pd.DataFrame, test: pd.DataFrame, covariates: list[str]) -> pd.DataFrame:
    known, new = (rows[covariates].to_numpy() for rows in (train, test))
    spread = np.where(np.ptp(known, axis=0) > 0, known.std(axis=0), np.inf)
    design, targets = (
        np.column_stack([np.ones(len(x)), (x - known.mean(axis=0)) / spread]) for x in (known, new)
    )
    inverse, level = np.linalg.pinv(design, rtol=1e-9), train.level.to_numpy()
    coefficients = inverse @ level
    freedom = len(train) - round(np.trace(inverse @ design))
    variance = np.sum((level - design @ coefficients) ** 2) / freedom
    leverage = np.sum(targets @ (inverse @ inverse.T) * targets, axis=1)
    mean, scale = targets @ coefficients, np.sqrt(variance * (1 + leverage))
    margin, sd = stdtrit(freedom, 0.975) * scale, scale * np.sqrt(freedom / (freedom - 2))
    return pd.DataFrame(
        np.column_stack([mean, sd, mean - margin, mean + margin]), test.index, BANDS
    )


def _gp(train: pd.DataFrame, test: pd.DataFrame, covariates: list[str]) -> pd.DataFrame:
    from ecmicro.geostat.gp import GPRegression

    model = GPRegression().fit(train[covariates], train.level, train.noise_count)
    return model.predict_bands(test[covariates], test.noise_count)[BANDS]


def _krigings(train: pd.DataFrame, test: pd.DataFrame, covariates: list[str]) -> Versions:
    """Covariates are an external drift, as they are in the surface."""
    columns = ["x", "y", *covariates]
    known, new = train[columns].to_numpy(), test[columns].to_numpy()
    overall = fit_kriging(known, train.level.to_numpy()).predict(new).set_axis(test.index)
    if train.zone.nunique() == 1:
        return Versions(overall, overall)
    zoned = ZoneKriging().fit(known, train.level.to_numpy(), train.zone.to_numpy())
    return Versions(overall, zoned.predict(new, test.zone.to_numpy()).set_axis(test.index))
