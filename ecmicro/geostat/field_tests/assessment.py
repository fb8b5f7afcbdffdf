"""Is a map a stationary, isotropic Gaussian random field, and are its changes over time Gaussian?

Every p-value is a rank among fields simulated from the best-fitting Gaussian model. The mean
map and its changes get a model each: pooling them, as if months were replicates of one field,
rejects true Gaussian fields far too often when the map is smoother than the changes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.statistics import holm, least_squares
from ecmicro.geostat.field_tests import statistics
from ecmicro.geostat.field_tests.null_model import NullField, draw_maps, draw_series
from ecmicro.geostat.field_tests.statistics import Outcome
from ecmicro.geostat.kriging.sites import Trend
from ecmicro.geostat.vecchia import coarse_to_fine

LEVEL = 0.05
SIMULATIONS = 599
FEWEST_POINTS = 30
# More points or replicates than these only find departures too slight to matter.
MOST_POINTS = 3_000
MOST_POINTS_FOR_CHANGES = 500
MOST_REPLICATES = 12
# A replicate is passed over if its gaps would cost more than the rest of the points.
KEPT_SHARE = 0.8

COLUMNS = ["test", "statistic", "p_value", "p_adjusted", "rejected", "evidence"]


@dataclass(frozen=True, repr=False)
class FieldAssessment:
    """The tests of one field.

    Attributes
    ----------
    table
        ``test, statistic, p_value, p_adjusted, rejected, evidence``; empty if nothing was tested.
        The statistic is Moran's I for ``spatial_dependence``, and otherwise a squared Mahalanobis
        distance from the simulations. ``p_adjusted`` is Holm's, over these tests.
    verdict
        What the tests amount to, in plain words.
    points
        How many points the tests used.
    """

    table: pd.DataFrame
    verdict: str
    points: int

    @property
    def rejections(self) -> set[str]:
        """The tests that reject at 5%, after correction."""
        return set(self.table.test[self.table.p_adjusted <= LEVEL])

    @property
    def gaussian(self) -> bool | None:
        """Whether a stationary, isotropic Gaussian field survives every test; None if untested."""
        return None if self.table.empty else self.rejections <= {"spatial_dependence"}

    @property
    def gaussian_map(self) -> bool:
        """Whether the map was tested and survives, whatever its changes are."""
        return bool(self.points) and self.rejections <= {
            "spatial_dependence",
            "normality_of_changes",
        }

    def __repr__(self) -> str:
        if self.table.empty:
            return self.verdict
        return f"{self.verdict}\n{self.table[COLUMNS[:-1]].round(3).to_string(index=False)}"


class _Field(NamedTuple):
    points: np.ndarray
    replicates: np.ndarray
    counts: np.ndarray
    covariates: np.ndarray

    def take(self, rows: np.ndarray) -> _Field:
        return _Field(*(column[rows] for column in self))

    @property
    def design(self) -> np.ndarray:
        trend = Trend.of("constant", self.points, self.covariates)
        return trend.design(self.points, self.covariates)

    @property
    def residuals(self) -> np.ndarray:
        return least_squares(self.design, self.replicates).residuals

    def null(self) -> NullField:
        return NullField.fit(self.points, self.replicates, self.design, self.counts)


def assess_field(
    points: ArrayLike,
    values: ArrayLike,
    *,
    changes: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    covariates: ArrayLike | None = None,
    seed: int = 0,
) -> FieldAssessment:
    """Test a field for normality, spatial dependence, stationarity and isotropy.

    Parameters
    ----------
    points
        Plane ``x, y`` in any one unit, one row each.
    values
        One for each point; NaN leaves the point out.
    changes
        Points by times, in order of time, with NaN for gaps: how the values moved. They are tested
        for normality too, and may be correlated over time in any way.
    counts
        How many things each point is the mean of. Noise may fall with it.
    covariates
        Terms that the mean may depend on linearly.
    seed
        Of the simulations.

    Returns
    -------
    FieldAssessment
        Each test's p-value, before and after Holm's correction, and a verdict.

    References
    ----------
    Hope (1968), A simplified Monte Carlo significance test procedure, Journal of the Royal
    Statistical Society B 30.

    Holm (1979), A simple sequentially rejective multiple test procedure, Scandinavian Journal of
    Statistics 6.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> skewed = assess_field(random.random((80, 2)), random.lognormal(size=80))
    >>> "normality" in skewed.rejections
    True
    """
    whole = _checked(points, _one_map(values), counts, covariates)
    generator = np.random.default_rng(seed)
    field = _testable(whole, MOST_POINTS, generator)
    if isinstance(field, str):
        return FieldAssessment(pd.DataFrame(columns=COLUMNS), field, 0)
    null = field.null()
    maps = draw_maps(null, field.replicates, SIMULATIONS, generator)
    levels = field.residuals[:, 0]
    outcomes = {
        "normality": statistics.normality(maps),
        "spatial_dependence": statistics.morans_i(field.points, levels, SIMULATIONS, generator),
        "stationarity": statistics.stationarity(null.points, maps),
        "isotropy": statistics.isotropy(maps),
    }
    if changes is not None:
        whole = _checked(points, changes, counts, covariates)
        moves = _testable(whole, MOST_POINTS_FOR_CHANGES, generator)
        if not isinstance(moves, str):
            series = draw_series(moves.null(), moves.replicates, SIMULATIONS, generator)
            outcomes["normality_of_changes"] = statistics.normality_of_series(series)

    table = pd.DataFrame(outcomes.values()).assign(test=list(outcomes))
    table["p_adjusted"] = holm(table.p_value.to_numpy())
    table["rejected"] = table.p_adjusted <= LEVEL
    found = dict(table.loc[table.rejected, ["test", "evidence"]].to_numpy())
    return FieldAssessment(table[COLUMNS], _verdict(found), len(field.points))


def compare_covariances(
    points: ArrayLike,
    values: ArrayLike,
    groups: ArrayLike,
    *,
    counts: ArrayLike | None = None,
    covariates: ArrayLike | None = None,
    seed: int = 0,
) -> Outcome | None:
    """Test whether groups of points differ in variance, noise or range; each has its own level.

    Parameters
    ----------
    points
        Plane ``x, y`` in any one unit, one row each.
    values
        One for each point; NaN leaves the point out.
    groups
        A label for each point, not chosen by looking at ``values`` unless through ``covariates``.
        Groups of under 30 points are left out.
    counts
        How many things each point is the mean of. Noise may fall with it.
    covariates
        Terms that the mean may depend on linearly.
    seed
        Of the simulations.

    Returns
    -------
    Outcome or None
        The statistic, its p-value and what was seen; None with fewer than two groups.

    References
    ----------
    Hope (1968), A simplified Monte Carlo significance test procedure, Journal of the Royal
    Statistical Society B 30.

    Examples
    --------
    >>> random, groups = np.random.default_rng(0), np.repeat([1, 5], 40)
    >>> values = groups * random.normal(size=80)
    >>> compare_covariances(random.random((80, 2)), values, groups).p_value < 0.05
    True
    """
    group = pd.factorize(np.asarray(groups), sort=True)[0]
    field = _checked(points, _one_map(values), counts, covariates, group)
    group = field.covariates[:, -1]
    names, sizes = np.unique(group[group >= 0], return_counts=True)
    names = names[sizes >= FEWEST_POINTS]
    if len(names) < 2:
        return None
    membership = group[:, None] == names
    field = field._replace(covariates=np.column_stack([field.covariates[:, :-1], membership]))
    generator = np.random.default_rng(seed)
    tested = _testable(
        field.take(membership.any(axis=1)),
        max(MOST_POINTS, 3 * FEWEST_POINTS * len(names)),
        generator,
    )
    if isinstance(tested, str):
        return None
    membership = tested.covariates[:, -len(names) :]
    membership = membership[:, membership.sum(axis=0) >= FEWEST_POINTS / 2]
    if membership.shape[1] < 2:
        return None
    maps = draw_maps(tested.null(), tested.replicates, SIMULATIONS, generator)
    return statistics.group_difference(maps, membership)


def _verdict(found: dict[str, str]) -> str:
    uneven = "; ".join(found[test] for test in ("stationarity", "isotropy") if test in found)
    if "normality" in found:
        verdict = f"Not Gaussian: {found['normality']}." + f" Also, {uneven}." * bool(uneven)
    elif uneven:
        verdict = f"Gaussian in shape, but one covariance does not fit it: {uneven}."
    elif "normality_of_changes" in found:
        verdict = "The map is consistent with a Gaussian random field."
    else:
        verdict = "Consistent with a Gaussian random field."
    if "normality_of_changes" in found:
        verdict += f" Changes over time are not Gaussian: {found['normality_of_changes']}."
    if "spatial_dependence" not in found:
        verdict += " Neighbours are not clearly more alike than distant places."
    return verdict


def _one_map(values: ArrayLike) -> ArrayLike:
    if np.ndim(values) != 1:
        raise InputError(
            "Give one value for each point. For series, give each one's mean as the value and "
            "their differences over time as the changes."
        )
    return values


def _checked(
    points: ArrayLike,
    replicates: ArrayLike,
    counts: ArrayLike | None,
    covariates: ArrayLike | None,
    *more: np.ndarray,
) -> _Field:
    """Return the input as arrays, in an order that does not depend on the caller's."""
    try:
        points = np.asarray(points, float)
        count = len(points)
        given = [replicates, np.ones(count) if counts is None else counts]
        given += [np.empty((count, 0)) if covariates is None else covariates, *more]
        values, sizes, *terms = (np.column_stack([np.asarray(a, float)]) for a in given)
    except (TypeError, ValueError) as error:
        raise InputError("Points, values, counts and covariates must all be numbers.") from error
    if points.shape[1:] != (2,) or any(len(a) != count for a in (values, sizes, *terms)):
        raise InputError("Give an x and a y for each point, and one row of values for each point.")
    field = _Field(
        points, np.where(np.isfinite(values), values, np.nan), sizes[:, 0], np.hstack(terms)
    )
    known = np.isfinite(np.column_stack([points, sizes, field.covariates])).all(axis=1)
    if unusable := int(np.sum(~known | (field.counts <= 0))):
        raise InputError(
            f"A coordinate, a covariate or a count above zero is missing for "
            f"{count_of(unusable, 'point')}. Drop or fill those rows."
        )
    return field.take(np.lexsort([np.nansum(field.replicates, axis=1), *points.T]))


def _testable(field: _Field, most_points: int, generator: np.random.Generator) -> _Field | str:
    """Return a part of the field without gaps, in coarse-to-fine order, or why there is none."""
    present = ~np.isnan(field.replicates)
    columns = _spread_replicates(present)
    rows = np.flatnonzero(present[:, columns].all(axis=1) & bool(columns))
    needed = max(FEWEST_POINTS, 3 * field.covariates.shape[1])
    if len(rows) < needed:
        return f"Too few areas to test: {len(rows)} with data, and {needed} are needed."
    if len(rows) > most_points:
        rows = generator.choice(rows, most_points, replace=False)
    field = field._replace(replicates=field.replicates[:, columns])
    field = field.take(rows[coarse_to_fine(field.points[rows])])
    varies = field.residuals.std(axis=0) > 1e-11 * np.abs(field.replicates).max()
    if not varies.any():
        return "Not tested: the values do not vary."
    if len(np.unique(field.points, axis=0)) < FEWEST_POINTS / 2:
        return "Not tested: the areas lie at too few distinct places."
    return field._replace(replicates=field.replicates[:, varies])


def _spread_replicates(present: np.ndarray) -> list[int]:
    """Pick the fullest replicate of each stretch of time. Gaps are never filled with guesses."""
    fullness = present.sum(axis=0)
    usable = np.flatnonzero(fullness)
    if not len(usable):
        return []
    stretches = np.array_split(usable, min(MOST_REPLICATES, len(usable)))
    # Breaking ties one step later in each stretch visits different seasons.
    turned = [np.roll(stretch, -number) for number, stretch in enumerate(stretches)]
    candidates = [int(stretch[fullness[stretch].argmax()]) for stretch in turned]
    chosen, complete = [], np.ones(len(present), bool)
    for column in sorted(candidates, key=lambda column: -fullness[column]):
        if np.sum(complete & present[:, column]) >= KEPT_SHARE * fullness.max():
            chosen.append(column)
            complete &= present[:, column]
    return sorted(chosen)
