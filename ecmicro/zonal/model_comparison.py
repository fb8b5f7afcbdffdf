"""Does zoning help? Cross-validation of each model with and without zones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding
from ecmicro.core.parallel import stream_anywhere
from ecmicro.core.result import Result, Summary
from ecmicro.core.statistics import column_sd, least_squares, t_95
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.learn.scores import score_predictions
from ecmicro.learn.splitters import Split, random_folds, spatial_blocks, spatial_folds
from ecmicro.zonal.design import (
    Covariates,
    area_table,
    chosen_covariates,
    counts_of,
    redrawn,
    without_covariates,
)
from ecmicro.zonal.gp import fewest_areas
from ecmicro.zonal.zone_kriging import ZoneKriging
from ecmicro.zones.zoning import Zoning

MODEL_NAMES = {
    "mean": "a plain mean",
    "linear": "linear regression",
    "gp": "GP regression",
    "kriging": "kriging",
}
VALIDATION_NAMES = {"random": "Scattered areas held out", "blocked": "Whole districts held out"}
SCOPES = ("global", "per_zone")
# Neighbours' errors are correlated, so a change's error is clustered on blocks. Small ones miss
# long ranges and large ones are few, so the wider interval counts.
BLOCKS = {"district": 25, "region": 8}
LEAST_CHANGE_PCT = 1.0
BANDS = ["mean", "sd", "lower", "upper"]

Regressor = Callable[[pd.DataFrame, pd.DataFrame, list[str]], pd.DataFrame]


@dataclass(frozen=True, repr=False, eq=False)
class ModelComparison(Result):
    """Cross-validated predictions of each area's mean log10 use per household.

    It plots as each model's scores with and without zones.

    Attributes
    ----------
    predictions
        One row for each ``validation, model, scope, area_id``: its ``fold``, the ``zone`` that it
        took in that fold, its ``district`` and ``region``, ``observed``, and
        ``mean, sd, lower, upper``.
    """

    predictions: pd.DataFrame
    covariates: list[str]
    findings: Sequence[Finding]

    @cached_property
    def table(self) -> pd.DataFrame:
        """``validation, model, scope, rmse, crps, coverage, n``, with errors in log10 units.

        Rows of scope ``per_zone`` also have ``rmse_change_pct`` against ``global``, its 95%
        interval ``change_lower, change_upper``, and ``zoning``: ``helps`` or ``hurts`` where the
        interval excludes zero and the change is at least 1%, else ``no clear change``.
        """
        rows = []
        for (validation, model), both in self.predictions.groupby(
            ["validation", "model"], sort=False
        ):
            plain, zoned = (both[both.scope == scope] for scope in SCOPES)
            about = {"validation": validation, "model": model}
            for scope, version, change in zip(
                SCOPES, (plain, zoned), ({}, _change(plain, zoned)), strict=True
            ):
                scores = score_predictions(version)
                rows.append({**about, "scope": scope, **scores, "n": len(version), **change})
        return pd.DataFrame(rows)

    @property
    def conclusion(self) -> str:
        """Where zoning helps and where it does not, and which model errs least, in plain words."""
        sentences = []
        for validation, rows in self.table.groupby("validation", sort=False):
            clauses = []
            for outcome, verb in [("helps", "lowers"), ("hurts", "raises")]:
                if models := [
                    f"{MODEL_NAMES[row.model]} by {abs(row.rmse_change_pct):.1f}%"
                    for row in rows[rows.zoning == outcome].itertuples()
                ]:
                    clauses.append(f"{verb} the error of {_listed(models)}")
            if models := [MODEL_NAMES[m] for m in rows.model[rows.zoning == "no clear change"]]:
                clauses.append(f"makes no clear difference to {_listed(models, 'or')}")
            best = rows.loc[rows.rmse.idxmin()]
            sentences.append(
                f"{VALIDATION_NAMES[validation]}: zoning {'; it '.join(clauses)}. The least error, "
                f"about {10**best.rmse - 1:.1%} of use, is that of {MODEL_NAMES[best.model]} "
                f"{'without zones' if best.scope == 'global' else 'per zone'}."
            )
        return " ".join(sentences)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``model_comparison.csv``."""
        return {"model_comparison.csv": self.table}

    def _summary(self) -> Summary:
        shown = self.table.drop(columns=["n", "change_lower", "change_upper"])
        decimals = {"rmse": 4, "crps": 4, "coverage": 3, "rmse_change_pct": 1}
        return [self.conclusion, shown.round(decimals)]


def compare_zone_models(
    zoning: Zoning, covariates: Covariates = None, *, folds: int = 5, seed: int = 0
) -> ModelComparison:
    """Cross-validate linear regression, GP regression and kriging, with and without zones.

    Areas are held out at random, and again in spatial blocks. In every fold the zones are drawn
    anew without the held-out areas' bills, and those areas take their neighbours' zone.

    Parameters
    ----------
    zoning
        From `find_zones`, or from `assign_zones` for labels of your own.
    covariates
        Columns of the areas; ``log_income`` by default, if there are incomes. Without any, a plain
        mean stands for the two regressions.
    folds
        The number of folds of each kind.
    seed
        For the assignment of areas to folds.

    Returns
    -------
    ModelComparison
        Each model's RMSE and CRPS in log10 units, its coverage, and whether zoning helps.

    References
    ----------
    Roberts et al. (2017), Cross-validation strategies for data with temporal, spatial,
    hierarchical, or phylogenetic structure, Ecography 40.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.assign_zones(panel, city.areas, "official_zone")
    >>> comparison = ec.compare_zone_models(zoning, [], folds=2)
    >>> comparison.table.groupby("model").rmse.count().to_dict()
    {'kriging': 4, 'mean': 4}
    """
    terms = chosen_covariates(zoning, covariates)
    areas = area_table(zoning, terms)
    areas = areas.assign(noise_count=counts_of(areas))
    if len(areas) < (needed := 2 * max(fewest_areas(terms), folds, 10)):
        raise InputError(
            f"Comparing models in {folds} folds needs {needed} areas with usage and every "
            f"covariate, and there are only {count_of(len(areas), 'area')}."
        )
    points = areas[["x", "y"]].to_numpy()
    blocks = {name: spatial_blocks(points, count) + 1 for name, count in BLOCKS.items()}
    splits = {
        "random": random_folds(len(areas), folds, seed),
        "blocked": spatial_folds(points, folds, seed),
    }

    def validate(job: tuple[str, int]) -> pd.DataFrame:
        validation, fold = job
        split = splits[validation][fold]
        predictions = _predict_fold(zoning, areas, split, terms)
        repeats = len(predictions) // len(split.test)
        return predictions.assign(
            validation=validation,
            fold=fold + 1,
            **{name: np.tile(block[split.test], repeats) for name, block in blocks.items()},
            observed=np.tile(areas.level.iloc[split.test], repeats),
        )

    jobs = [(validation, fold) for validation in splits for fold in range(folds)]
    predictions = pd.concat(stream_anywhere(validate, jobs, len(jobs)), ignore_index=True)
    keys = ["validation", "model", "scope", "area_id", "fold", "zone", *BLOCKS, "observed"]
    findings = without_covariates(zoning, areas, terms, "comparison of models")
    return ModelComparison(predictions[[*keys, *BANDS]], terms, findings)


def _predict_fold(
    zoning: Zoning, areas: pd.DataFrame, split: Split, covariates: list[str]
) -> pd.DataFrame:
    territory = zoning.territory
    held_out = territory.areas.index.isin(areas.index[split.test])
    try:
        zones = redrawn(zoning, territory.hiding(held_out[:, None]))
    except InputError as error:
        raise InputError(
            f"The zones cannot be redrawn without {count_of(len(split.test), 'area')}. {error}"
        ) from error
    codes = territory.neighbours.spread(np.where(held_out, -1, zones.codes.astype(int)))
    areas = areas.assign(zone=pd.Series(zones.categories[codes], territory.areas.index))
    train, test = areas.iloc[split.train], areas.iloc[split.test].drop(columns="level")
    return pd.concat(
        version.assign(model=name, scope=scope, zone=test.zone).reset_index()
        for name, predict in _candidates(covariates).items()
        for scope, version in zip(SCOPES, predict(train, test, covariates), strict=True)
    )


def _change(plain: pd.DataFrame, zoned: pd.DataFrame) -> dict[str, object]:
    """Return the change in RMSE, with an interval from its spread over blocks."""
    margin = 0.0
    for block in BLOCKS:
        before, after = (
            # Rounding error must not pass for a change where both versions are exact.
            ((rows.observed - rows["mean"]) ** 2 + 1e-18).groupby(rows[block]).sum()
            for rows in (plain, zoned)
        )
        # Each block's share of the error of the log ratio, by the delta method.
        influence = (after / after.sum() - before / before.sum()) / 2
        margin = max(margin, t_95(len(before) - 1) * influence.std() * np.sqrt(len(before)))
    logs = np.log(after.sum() / before.sum()) / 2 + margin * np.array([0, -1, 1])
    change, lower, upper = 100 * np.expm1(logs).round(6)
    outcome = "no clear change"
    if lower * upper > 0 and abs(change) >= LEAST_CHANGE_PCT:
        outcome = "helps" if change < 0 else "hurts"
    return {
        "rmse_change_pct": change,
        "change_lower": lower,
        "change_upper": upper,
        "zoning": outcome,
    }


def _listed(words: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


class Versions(NamedTuple):
    """One model's predictions when fitted to all areas, and when fitted zone by zone."""

    overall: pd.DataFrame
    per_zone: pd.DataFrame


def _candidates(covariates: list[str]) -> dict[str, Callable[..., Versions]]:
    """Return the models by name. Without covariates a regression is just a mean.

    Each takes training areas, held-out areas without their level, and the covariates' names.
    """
    if not covariates:
        return {"mean": partial(_regressions, _linear), "kriging": _krigings}
    # Intel Macs have no PyTorch, and can still compare the others.
    gp = {"gp": partial(_regressions, _gp)} if find_spec("gpytorch") else {}
    return {"linear": partial(_regressions, _linear), **gp, "kriging": _krigings}


def _regressions(
    regress: Regressor, train: pd.DataFrame, test: pd.DataFrame, covariates: list[str]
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
    sd = column_sd(known, if_constant=np.inf)
    design, targets = (
        np.column_stack([np.ones(len(x)), (x - known.mean(axis=0)) / sd]) for x in (known, new)
    )
    return least_squares(design, train.level.to_numpy(), 1e-9).predict(targets, test.index)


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
