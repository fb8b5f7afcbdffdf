"""Regionalisation: `find_zones`, which groups areas into zones by their seasonal profiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Literal, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.names import as_names
from ecmicro.core.spelling import takes
from ecmicro.panel.panel import Panel
from ecmicro.zones.attributes import attribute_findings
from ecmicro.zones.clustering import redraw, solve
from ecmicro.zones.options import DRAWING
from ecmicro.zones.pattern import pattern_findings
from ecmicro.zones.problem import MethodName, Normalisation, Problem, Settings
from ecmicro.zones.selection import ZoneCountCurve, choose_zone_count
from ecmicro.zones.territory import Territory, match_territory
from ecmicro.zones.zoning import Zoning

if TYPE_CHECKING:
    from libpysal.graph import Graph

FEWEST_MONTHS = 3


class Solution(NamedTuple):
    """The outcome of the search, as plain data."""

    zones: np.ndarray
    confidence: np.ndarray
    settings: Settings
    curve: ZoneCountCurve | None


@takes(DRAWING)
def find_zones(
    panel: Panel,
    areas: gpd.GeoDataFrame,
    n_zones: int | Literal["auto"] = 3,
    *,
    method: MethodName = "spatial",
    max_pieces: int | None = None,
    min_areas: int | None = None,
    min_households: float | None = None,
    compactness: float | None = None,
    weighted: bool = False,
    normalise: Normalisation | None = None,
    variables: str | Sequence[str] = (),
    variable_share: float | None = None,
    adjust_for: str | Sequence[str] = (),
    neighbours: Graph | pd.DataFrame | None = None,
    seed: int = 0,
) -> Zoning:
    """Group areas whose use follows the same seasonal pattern (regionalisation).

    Parameters
    ----------
    panel
        Monthly use by area, from `read_usage`. Two years or more allow hold-out validation.
    areas
        Polygons or points with an ``area_id``, in any coordinate system.
    n_zones
        ``"auto"`` chooses from held-out fit and stability, and gives 1 where there are no zones.
    method
        ``spatial`` draws connected zones. ``kmeans`` is the method of Vu and Parker (2017);
        ``ward``, ``dtw``, ``softdtw`` and ``kshape`` are for comparison.
    max_pieces
        The most connected pieces that all zones together may lie in; three per zone by default.
    min_areas, min_households
        Floors for every zone. By default a tenth of an even share of the areas, and at least two.
    compactness
        For ``spatial``, the cost of boundaries: 1 by default, 0 to ignore them, and more for
        rounder zones.
    weighted
        Count each area by its households.
    normalise
        For k-means: scale each log series to sum to 1 (``sum``, the default, which depends on the
        unit), centre it (``mean``), or use its robust seasonal ``profile``.
    variables, variable_share
        Columns of ``areas``, such as elevation, that join the clustering, and their share in it,
        0.25 by default.
    adjust_for
        Columns of ``areas``, such as the share of homes with solar or electric heating, whose
        effect on the seasonal profiles is estimated between neighbours and removed.
    neighbours
        A libpysal graph, or a table of pairs of ids, in place of the areas that touch.
    seed
        The same seed gives the same zones.

    Returns
    -------
    Zoning
        Each area's zone, numbered from 1 (winter-peaking) upwards, and the probability that
        it is right.

    References
    ----------
    Vu and Parker (2017), Extracting urban microclimates from electricity bills, Proceedings of AAAI
    31.

    Openshaw and Rao (1995), Algorithms for reengineering 1991 census geography, Environment and
    Planning A 27: zone design by simulated annealing.

    Monti, Tamayo, Mesirov and Golub (2003), Consensus clustering, Machine Learning 52.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.find_zones(panel, city.areas, 3, method="ward")
    >>> zoning.labels.tolist(), zoning.pieces
    ([1, 2, 3], 3)
    """
    if n_zones != "auto" and not isinstance(n_zones, Integral):
        raise InputError(f"The number of zones is a whole number or 'auto', not {n_zones!r}.")
    settings = Settings(
        1 if n_zones == "auto" else n_zones,
        method,
        max_pieces,
        min_areas,
        min_households,
        Settings.compactness if compactness is None else compactness,
        weighted,
        normalise,
        tuple(as_names(variables)),
        Settings.variable_share if variable_share is None else variable_share,
        seed,
        tuple(as_names(adjust_for)),
    )
    territory = match_territory(panel, areas, neighbours, settings.adjust_for)
    if len(territory.seasons.months) < FEWEST_MONTHS:
        raise InputError(
            f"Zones follow the seasons, so they need at least {FEWEST_MONTHS} months of data, and "
            f"better two years; this covers {territory.period}."
        )
    curve = choose_zone_count(territory, settings) if n_zones == "auto" else None
    if curve:
        settings = replace(settings, n_zones=curve.chosen)
    return zoning_of(territory, Solution(*solve(Problem(territory, settings)), settings, curve))


def zoning_of(territory: Territory, solution: Solution) -> Zoning:
    """Lay a solution over its territory."""
    settings = solution.settings
    return Zoning(
        territory,
        pd.Series(solution.zones, territory.areas.index, name="zone"),
        pd.Series(solution.confidence, territory.areas.index, name="confidence"),
        settings,
        partial(redraw, settings, quick=False),
        solution.curve,
        _findings(territory) + attribute_findings(territory, solution.zones - 1),
    )


def _findings(territory: Territory) -> list[Finding]:
    return finding_if_any(
        "part_of_a_year",
        sorted(set(range(1, 13)) - set(territory.seasons.months)),
        "Calendar months never occur in the data.",
        "The zones rest on the other months alone.",
        "major",
    ) + pattern_findings(territory)
