"""Zones that already exist: using them, and placing new areas in them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.findings import finding_if_any
from ecmicro.geometry.neighbours import adjacency
from ecmicro.io.attributes import attribute
from ecmicro.io.ids import match_ids, unmatched_error
from ecmicro.panel.panel import Panel
from ecmicro.zones.measures import zone_means
from ecmicro.zones.territory import Territory, match_territory
from ecmicro.zones.zoning import Zoning

if TYPE_CHECKING:
    from libpysal.graph import Graph

RESAMPLES = 24


def assign_zones(
    panel: Panel,
    areas: gpd.GeoDataFrame,
    zones: pd.Series | str,
    *,
    neighbours: Graph | pd.DataFrame | None = None,
    seed: int = 0,
) -> Zoning:
    """Keep existing zones, and place in them the areas that have none yet.

    A new area joins whichever adjoining zone its bills fit best, so no zone gains a piece. Without
    bills it takes the commonest zone around it. Confidence is the share of resamples of the years
    in which an area fits its zone better than any adjoining one.

    Parameters
    ----------
    zones
        Zones by ``area_id``, such as an earlier `Zoning.zones`, or the column of ``areas`` that
        holds them. Their labels are kept.
    """
    territory = match_territory(panel, areas, neighbours)
    given = labels_on(territory, zones)
    codes, labels = pd.factorize(given)
    known = territory.has_data & (codes >= 0)
    if not known.any():
        raise InputError("No area has both an existing zone and usable data.")
    placed = _grown(territory, codes, _misfits(territory.seasons.typical, codes, known))
    choices = _adjoining(territory, placed) | np.eye(len(labels), dtype=bool)[placed]
    kept = [
        np.where(choices, _misfits(territory.seasons.resampled(rng), codes, known), np.inf).argmin(
            axis=1
        )
        == placed
        for rng in np.random.default_rng(seed).spawn(RESAMPLES)
    ]
    ids = territory.areas.index
    return Zoning(
        territory,
        pd.Series(labels[placed], ids, name="zone"),
        pd.Series(np.mean(kept, axis=0) * territory.has_data, ids, name="confidence"),
        settings=None,
        redraw=lambda _: placed,
        own_findings=finding_if_any(
            "newly_assigned",
            ids[codes < 0],
            "Areas had no zone.",
            "Each joined the adjoining zone that fits it best.",
        ),
    )


def labels_on(territory: Territory, labels: pd.Series | str) -> pd.Series:
    """Return a column of the areas, or labels by id, for each area; NaN where there is none."""
    ids = territory.areas.index
    if isinstance(labels, str):
        labels = attribute(territory.areas, labels)
    name, labels = labels.name, labels.dropna()
    labels = labels.set_axis(labels.index.astype(str))
    if labels.groupby(level=0).nunique().gt(1).any():
        twice = labels.groupby(level=0).nunique().idxmax()
        raise InputError(f"Area {twice!r} has more than one {name or 'label'}. Keep one.")
    labels = labels[~labels.index.duplicated()]
    matches = match_ids(ids, labels.index)
    if matches.empty:
        raise unmatched_error(f"the {name or 'labels'} given", labels.index, "the areas", ids)
    # A column of whole numbers with blanks is read as 7.0, but the zone is called 7.
    if pd.api.types.is_float_dtype(labels) and (labels % 1 == 0).all():
        labels = labels.astype(int)
    return labels.astype(object).loc[matches].set_axis(matches.index).reindex(ids).rename(name)


def _misfits(profiles: np.ndarray, codes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return each area's squared distance from each zone's mean, less a constant of its own."""
    means = zone_means(profiles, codes.clip(0), known.astype(float))
    misfits = np.square(means).sum(axis=1) - 2 * profiles @ means.T
    return np.where(np.isin(np.arange(len(means)), codes[known]), misfits, 1e6)


def _adjoining(territory: Territory, codes: np.ndarray) -> np.ndarray:
    """Mark, for each area, the zones of its neighbours."""
    graph = adjacency(len(codes), territory.neighbours.pairs)
    return graph @ (codes[:, None] == np.arange(codes.max() + 1)).astype(np.float32) > 0


def _grown(territory: Territory, codes: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    codes = codes.copy()
    best = misfits.argmin(axis=1)
    while True:
        choices = _adjoining(territory, codes)
        reached = (codes < 0) & territory.has_data & choices.any(axis=1)
        if not reached.any():
            return territory.neighbours.spread(codes)
        nearest = np.where(choices, misfits, np.inf).argmin(axis=1)
        # Areas that can have their best zone go first, which may bring others theirs.
        content = reached & (nearest == best)
        chosen = content if content.any() else reached
        codes[chosen] = nearest[chosen]
