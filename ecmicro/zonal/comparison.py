"""Does zoning help? Each model with and without zones, judged on areas that it did not see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ecmicro.errors import InputError, count_of
from ecmicro.learn.scores import score_predictions
from ecmicro.learn.splitters import Split, random_folds, spatial_blocks, spatial_folds
from ecmicro.parallel import stream_anywhere
from ecmicro.zonal.contenders import contenders
from ecmicro.zonal.design import area_table
from ecmicro.zonal.gp import fewest_areas
from ecmicro.zonal.inputs import chosen_covariates, counts_of, redrawn
from ecmicro.zones.zoning import Zoning

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MODEL_NAMES = {
    "mean": "a plain mean",
    "linear": "linear regression",
    "gp": "GP regression",
    "kriging": "kriging",
}
VALIDATION_NAMES = {"random": "Scattered areas held out", "blocked": "Whole districts held out"}
SCOPES = ("global", "per_zone")
# Neighbours' errors go together, so a change is judged on this many districts, not on areas.
DISTRICTS = 25
LEAST_CHANGE_PCT = 1.0


@dataclass(frozen=True, repr=False, eq=False)
class ModelComparison:
    """Cross-validated predictions of each area's mean log10 use per household.

    Attributes
    ----------
    predictions
        One row for each ``validation, model, scope, area_id``: its ``fold``, the ``zone`` that it
        took in that fold, its ``district``, ``observed``, and ``mean, sd, lower, upper``.
    """

    predictions: pd.DataFrame
    covariates: list[str]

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

    def plot(self) -> Figure:
        """Draw each model's scores with and without zones."""
        from ecmicro.plots.comparison import plot_comparison

        return plot_comparison(self)

    def __repr__(self) -> str:
        shown = self.table.drop(columns=["n", "change_lower", "change_upper"])
        shown = shown.round({"rmse": 4, "crps": 4, "coverage": 3, "rmse_change_pct": 1})
        return f"{self.conclusion}\n{shown.to_string(index=False, na_rep='')}"


def compare_zone_models(
    zoning: Zoning, covariates: Sequence[str] | None = None, *, folds: int = 5, seed: int = 0
) -> ModelComparison:
    """Cross-validate linear regression, GP regression and kriging, with and without zones.

    Areas are held out at random, and again by whole districts. In every fold the zones are drawn
    anew without the held-out areas' bills, and those areas take their neighbours' zone.

    Parameters
    ----------
    covariates
        Columns of the areas; ``log_income`` by default, if there are incomes. Without any, a plain
        mean stands for the two regressions.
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
    district = spatial_blocks(points, DISTRICTS)
    splits = {
        "random": random_folds(len(areas), folds, seed),
        "blocked": spatial_folds(points, folds, seed),
    }

    def judge(job: tuple[str, int]) -> pd.DataFrame:
        validation, fold = job
        split = splits[validation][fold]
        predictions = _predict_fold(zoning, areas, split, terms)
        repeats = len(predictions) // len(split.test)
        return predictions.assign(
            validation=validation,
            fold=fold + 1,
            district=np.tile(district[split.test] + 1, repeats),
            observed=np.tile(areas.level.iloc[split.test], repeats),
        )

    jobs = [(validation, fold) for validation in splits for fold in range(folds)]
    predictions = pd.concat(stream_anywhere(judge, jobs, len(jobs)), ignore_index=True)
    keys = ["validation", "model", "scope", "area_id", "fold", "zone", "district", "observed"]
    return ModelComparison(predictions[[*keys, "mean", "sd", "lower", "upper"]], terms)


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
    zones = territory.neighbours.spread(np.where(held_out, -1, zones))
    areas = areas.assign(zone=pd.Series(zoning.labels[zones], territory.areas.index))
    train, test = areas.iloc[split.train], areas.iloc[split.test].drop(columns="level")
    return pd.concat(
        version.assign(model=name, scope=scope, zone=test.zone).reset_index()
        for name, predict in contenders(covariates).items()
        for scope, version in zip(SCOPES, predict(train, test, covariates), strict=True)
    )


def _change(plain: pd.DataFrame, zoned: pd.DataFrame) -> dict[str, object]:
    """Return the change in RMSE, with an interval from its spread over districts."""
    before, after = (
        # Rounding error must not pass for a change where both versions are exact.
        ((rows.observed - rows["mean"]) ** 2 + 1e-18).groupby(rows.district).sum()
        for rows in (plain, zoned)
    )
    # Each district's share of the error of the log ratio, by the delta method.
    influence = (after / after.sum() - before / before.sum()) / 2
    margin = stdtrit(len(before) - 1, 0.975) * influence.std() * np.sqrt(len(before))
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
