"""Is log use per household a Gaussian random field in each zone?"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ecmicro.core.crs import centres_lonlat
from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.parallel import stream_anywhere
from ecmicro.core.result import Result, Summary
from ecmicro.geostat.field_tests import (
    COLUMNS,
    FEWEST_POINTS,
    LEVEL,
    FieldAssessment,
    Outcome,
    assess_field,
    compare_covariances,
    sample_pairs,
    two_modes,
)
from ecmicro.zonal.design import ALL, Covariates, area_table, chosen_covariates, counts_of, redrawn
from ecmicro.zones.territory import Territory
from ecmicro.zones.zoning import Zoning

# The mean of far fewer months than the rest have is noisier, and would pass for a heavy tail.
LEAST_SHARE_OF_MONTHS = 0.5
SEASONAL_COMPONENTS = 3


@dataclass(frozen=True, repr=False, eq=False)
class FieldTests(Result):
    """The random-field tests of every zone.

    It plots as distance and covariance over pairs of areas, in a row for each zone, or for some
    with ``plot(zones=LABELS)``.

    Attributes
    ----------
    zones
        Each zone's tests and verdict.
    difference, difference_verdict
        The test of whether zones differ in covariance, or None, and its meaning in plain words.
    pairs
        ``zone, distance_km, covariance`` of pairs of areas, at most 20,000 a zone.
    two_parts
        The two typical distances, in km, of each zone that lies in two distant parts.
    covariates
        What the mean was allowed to depend on.
    """

    zones: dict[object, FieldAssessment]
    difference: Outcome | None
    difference_verdict: str
    pairs: pd.DataFrame
    two_parts: dict[object, tuple[float, float]]
    covariates: list[str]
    findings: tuple[Finding, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """``zone, test, statistic, p_value, p_adjusted, rejected, n, verdict``.

        The verdict is the zone's, on each of its rows. A zone that could not be tested has one row,
        whose test is ``none``. The last row, of zone ``all``, asks whether zones differ.
        """
        rows = []
        for zone, assessment in self.zones.items():
            about = {"zone": zone, "n": assessment.points, "verdict": assessment.verdict}
            tests = assessment.table.to_dict("records") or [{"test": "none"}]
            rows += [about | test for test in tests]
        last: dict = {"zone": ALL, "test": "zones_differ", "verdict": self.difference_verdict}
        if found := self.difference:
            last |= found._asdict() | {"p_adjusted": found.p_value}
            last["rejected"] = found.p_value <= LEVEL
        table = pd.DataFrame([*rows, last], columns=["zone", *COLUMNS[:-1], "n", "verdict"])
        return table.astype({"rejected": "boolean", "n": "Int64"})

    @property
    def verdicts(self) -> pd.Series:
        """Each zone's verdict, in plain words."""
        verdicts = {zone: assessment.verdict for zone, assessment in self.zones.items()}
        return pd.Series(verdicts, name="verdict").rename_axis("zone")

    @property
    def conclusion(self) -> str:
        """The verdicts summed up."""
        tested = [zone for zone in self.zones.values() if zone.gaussian is not None]
        if not tested:
            return f"No zone could be tested; each needs {FEWEST_POINTS} areas whose use varies."
        given = ", ".join(name.removeprefix("log_") for name in self.covariates)
        text = (
            f"{f'Allowing for {given}, the' if given else 'The'} map of mean log use is consistent "
            f"with a Gaussian random field in {sum(zone.gaussian_map for zone in tested)} of "
            f"{count_of(len(tested), 'zone')} tested."
        )
        if non_gaussian := sum("normality_of_changes" in zone.rejections for zone in tested):
            text += f" Its changes over time are not Gaussian in {count_of(non_gaussian, 'zone')}."
        return f"{text} {self.difference_verdict}"

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``field_tests.csv``."""
        return {"field_tests.csv": self.table}

    def _summary(self) -> Summary:
        return [self.conclusion, *(f"Zone {zone}: {text}" for zone, text in self.verdicts.items())]


def assess_fields(zoning: Zoning, covariates: Covariates = None, *, seed: int = 0) -> FieldTests:
    """Test whether log use is a Gaussian random field in each zone, and whether zones differ.

    The map tested is each area's mean log10 use per household, which is what gets kriged. Changes
    from one year to the next are tested too. Neither holds the seasonal shape that zones are drawn
    from. P-values come from a parametric bootstrap, and a zone's verdict uses Holm's correction.

    Parameters
    ----------
    zoning
        From `find_zones`, or from `assign_zones` for labels of your own.
    covariates
        Columns of the areas that the mean may depend on; ``log_income`` by default, if there are
        incomes. Pass ``[]`` to test use as it stands.
    seed
        For the simulated fields, and the samples of areas and pairs.

    Returns
    -------
    FieldTests
        Each zone's tests of normality, spatial dependence, stationarity and isotropy.

    References
    ----------
    Davison and Hinkley (1997), Bootstrap Methods and their Application, chapter 4.

    Holm (1979), A simple sequentially rejective multiple test procedure, Scandinavian Journal of
    Statistics 6.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.assign_zones(panel, city.areas, "official_zone")
    >>> tests = ec.assess_fields(zoning)
    >>> len(tests.verdicts), tests.table.test.iloc[-1]
    (2, 'zones_differ')
    """
    terms = chosen_covariates(zoning, covariates)
    all_areas = area_table(zoning, terms)
    areas = all_areas[all_areas.index.isin(_well_observed(zoning.territory))]
    log_hec = zoning.panel.log_hec.loc[areas.index].to_numpy()
    lag = 12 if log_hec.shape[1] > 12 else 1
    lonlat = centres_lonlat(zoning.territory.areas.loc[areas.index])
    counts = counts_of(areas)

    def examine(zone: object) -> tuple[FieldAssessment, pd.DataFrame]:
        within = (areas.zone == zone).to_numpy()
        rows, series = areas[within], log_hec[within]
        assessment = assess_field(
            rows[["x", "y"]],
            rows.level,
            changes=series[:, lag:] - series[:, :-lag],
            counts=counts[within],
            covariates=rows[terms],
            seed=seed,
        )
        return assessment, sample_pairs(lonlat[within], series, seed)

    # The longest job goes first, so that no core waits for it at the end.
    jobs: list[Callable[[], Any]] = [partial(_difference, zoning, areas, terms, seed)]
    jobs += [partial(examine, zone) for zone in zoning.labels]
    (outcome, sentence), *by_zone = stream_anywhere(operator.call, jobs, len(jobs))
    examined = dict(zip(zoning.labels, by_zone, strict=True))
    sizes = areas.zone.value_counts()
    two_parts = {
        zone: modes
        for zone, (_, pairs) in examined.items()
        if (modes := two_modes(pairs.distance_km.to_numpy(), sizes.get(zone, 0)))
    }
    left_out = all_areas.index.difference(areas.index)
    findings = finding_if_any(
        "too_few_months_to_test",
        left_out,
        "Areas have under half as many usable months as is usual.",
        "They are left out of the random-field tests.",
        zoning.territory.severity(left_out),
    ) + finding_if_any(
        "zone_in_two_parts",
        list(two_parts),
        "The distances within a zone have two peaks, so it lies in two distant parts.",
        "It is tested as one field. More zones, or fewer pieces, would divide it.",
        zoning.severity(two_parts),
    )
    pairs = pd.concat({zone: found[1] for zone, found in examined.items()}, names=["zone"])
    return FieldTests(
        {zone: found[0] for zone, found in examined.items()},
        outcome,
        sentence,
        pairs.reset_index("zone").reset_index(drop=True),
        two_parts,
        terms,
        tuple(findings),
    )


def _well_observed(territory: Territory) -> pd.Index:
    months = territory.panel.usable.sum(axis=1)
    return months.index[months >= LEAST_SHARE_OF_MONTHS * months[months > 0].median()]


def _difference(
    zoning: Zoning, areas: pd.DataFrame, terms: list[str], seed: int
) -> tuple[Outcome | None, str]:
    """Test whether zones differ in covariance, on years that the zones were not drawn from."""
    untested = "Whether zones differ in covariance was not tested: "
    too_small = f"{untested}that needs two zones of {FEWEST_POINTS} areas."
    if len(zoning.labels) < 2 or len(areas) < 2 * FEWEST_POINTS:
        return None, too_small
    earlier = later = zoning.territory
    period = ""
    if zoning.settings is not None:
        if zoning.territory.halves is None:
            return None, f"{untested}that needs two years, one to draw zones on and one to test."
        earlier, later = zoning.territory.halves
        period = f" (zones redrawn on {earlier.period}, tested on {later.period})"
    try:
        zones = redrawn(zoning, earlier).codes.astype(int)
    except InputError:
        return None, f"{untested}the earlier years alone do not allow these zones."
    areas = areas[areas.index.isin(_well_observed(later))]
    rows = zoning.zones.index.get_indexer(areas.index)
    # An area's seasonal shape lasts from year to year and may go with its level. Sorting areas by
    # shape would then narrow some zones' levels even in other years, unless shape is allowed for.
    shapes = earlier.seasons.typical[rows] - earlier.seasons.typical.mean(axis=0)
    leading = shapes @ np.linalg.eigh(shapes.T @ shapes)[1][:, -SEASONAL_COMPONENTS:]
    # Zones may have their own slopes. A shared one would leave a misfit that passes for variance.
    slopes = [areas[terms].to_numpy() * (zones[rows] == zone)[:, None] for zone in np.unique(zones)]
    outcome = compare_covariances(
        areas[["x", "y"]],
        later.panel.level.iloc[rows],
        zones[rows],
        counts=counts_of(areas),
        covariates=np.column_stack([*slopes, leading]),
        seed=seed,
    )
    if outcome is None:
        return None, too_small
    if outcome.p_value <= LEVEL:
        return outcome, f"Zones differ in covariance: {outcome.evidence}{period}."
    return outcome, f"Zones do not clearly differ in covariance{period}."
