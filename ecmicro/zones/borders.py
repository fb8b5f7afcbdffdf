"""Whether each border between two zones is a step in the seasonal pattern, or a slope."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csgraph

from ecmicro.core.errors import count_of
from ecmicro.core.findings import Finding
from ecmicro.core.neighbours import adjacency
from ecmicro.core.result import Result, Summary
from ecmicro.zones.discontinuity import Band, estimate_jump
from ecmicro.zones.scores import zone_means
from ecmicro.zones.zoning import Zoning, require_zoning

STEP, SLOPE, TOO_FEW, TOO_NOISY = "step", "slope", "too few areas to tell", "too noisy to tell"
# The band on each side is a quarter of a zone deep, within these numbers of rows of areas.
DEPTHS = 4, 10
# A trend needs a second row behind the first.
FEWEST_PER_SIDE, FEWEST_BEHIND = 6, 2
# A border is a slope if less than this share of the difference between its zones falls at it.
MOST_OF_IT = 0.5


@dataclass(frozen=True, repr=False, eq=False)
class Borders(Result):
    """The verdict on each border between two zones. It plots as a map of them.

    Attributes
    ----------
    table
        One row for each ``zone`` and ``other_zone`` that touch. ``contacts`` counts the pairs of
        areas that touch across the border, and ``areas`` those with data near it.
        ``difference_pct`` is the root mean square difference between the zones' months. ``jump`` is
        the share of it that falls at the border, with 95% bounds ``lower`` and ``upper``: 1 for a
        pure step, 0 for a pure slope. ``verdict`` is ``step``, ``slope``, ``too few areas to
        tell``, ``too noisy to tell``, or that of ``zoning.pattern`` where
        zones are not shown to exist.
    crossings
        ``area_id, other_area_id`` of the areas that touch across a border, and ``border``, its row.
    """

    zoning: Zoning
    table: pd.DataFrame
    crossings: pd.DataFrame
    findings: Sequence[Finding] = ()

    @property
    def divides_a_gradient(self) -> bool:
        """Whether no border is a step, and slopes make up most of their length."""
        lengths = self.table.contacts.groupby(self.table.verdict).sum()
        return STEP not in lengths and bool(lengths.get(SLOPE, 0) > lengths.sum() / 2)

    @property
    def conclusion(self) -> str:
        """The verdicts in a sentence or two."""
        total, counts = len(self.table), self.table.verdict.value_counts()
        steps, slopes, few, noisy = (counts.get(v, 0) for v in (STEP, SLOPE, TOO_FEW, TOO_NOISY))
        if not total:
            return "No two zones touch, so there is no border to test."
        if not self.zoning.worth_drawing:
            return "Seasonal patterns are not shown to follow the map, so no border has a verdict."
        if few == total:
            return "There are too few areas to tell whether a border is a step or a slope."

        def of(count: int) -> str:
            if count == total:
                return {1: "the border", 2: "both borders"}.get(total, f"all {total} borders")
            return f"{count} of the {total} borders"

        sentences = []
        if steps:
            sentences.append(f"Seasonal use changes in a step at {of(steps)} between zones.")
        if self.divides_a_gradient:
            sentences.append(
                f"The zones divide a gradient: seasonal use changes gradually across {of(slopes)}, "
                "so neighbours on either side differ far less than their zones do."
            )
        elif slopes:
            sentences.append(f"Across {of(slopes)} it" if steps else f"Across {of(slopes)}, use")
            sentences.append("changes gradually, so there the zones divide a gradient.")
        if noisy:
            sentences.append(
                f"At {of(noisy)}, neighbours within a zone differ too much to tell a step from "
                "a slope."
            )
        if few:
            sentences.append(f"At {count_of(few, 'border')} there are too few areas to tell.")
        return " ".join(sentences)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``borders.csv``."""
        return {"borders.csv": self.table}

    def _summary(self) -> Summary:
        return [self.conclusion, *([self.table.round(2)] if len(self.table) else [])]


def assess_borders(zoning: Zoning) -> Borders:
    """Test whether the seasonal pattern jumps at each border, or changes gradually across it.

    Zones are found on a smooth gradient as readily as between true climates. So the profiles near
    each border are projected on the difference between its two zones, and the jump is estimated as
    a share of that. A border is a slope if the jump is surely under a half. Otherwise it is a step
    if the jump is surely above 0, allowing for the border having been chosen from the same data.

    Parameters
    ----------
    zoning
        From `find_zones` or `assign_zones`.

    Returns
    -------
    Borders
        Each border's jump, its 95% bounds and its verdict, and a ``conclusion``.

    References
    ----------
    Keele and Titiunik (2015), Geographic boundaries as regression discontinuities, Political
    Analysis 23.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(500, months=24, defects=False)
    >>> zoning = ec.assign_zones(ec.read_usage(city.usage), city.areas, "true_zone")
    >>> borders = ec.assess_borders(zoning).table
    >>> borders.verdict[borders.contacts.idxmax()]
    'step'
    """
    require_zoning(zoning)
    territory, codes, count = zoning.territory, zoning.codes, len(zoning.labels)
    contacts = territory.neighbours.contacts
    cut = contacts[codes[contacts[:, 0]] != codes[contacts[:, 1]]]
    cut = np.take_along_axis(cut, codes[cut].argsort(axis=1), axis=1)
    keys, border, lengths = np.unique(
        codes[cut] @ [count, 1], return_inverse=True, return_counts=True
    )
    table = pd.DataFrame(
        measure_borders(
            territory.neighbours.centres,
            contacts,
            territory.seasons.typical,
            territory.has_data,
            codes,
            [cut[border == row] for row in range(len(keys))],
        ),
        columns=["areas", "difference_pct", "jump", "lower", "upper"],
        dtype=float,
    ).astype({"areas": int})
    table.insert(0, "zone", zoning.labels[keys // count])
    table.insert(1, "other_zone", zoning.labels[keys % count])
    table.insert(2, "contacts", lengths)
    # Where the jump is this precise, only the allowance for a chosen border hides the answer.
    precise = table.upper - table.jump < MOST_OF_IT / 2
    verdicts = np.select(
        [table.upper < MOST_OF_IT, table.lower > 0, precise], [SLOPE, STEP, TOO_NOISY], TOO_FEW
    )
    table["verdict"] = verdicts if zoning.worth_drawing else zoning.pattern.verdict
    ids = zoning.zones.index
    crossings = {"area_id": ids[cut[:, 0]], "other_area_id": ids[cut[:, 1]], "border": border}
    return Borders(zoning, table, pd.DataFrame(crossings))


def measure_borders(
    centres: np.ndarray,
    contacts: np.ndarray,
    profiles: np.ndarray,
    has_data: np.ndarray,
    codes: np.ndarray,
    borders: list[np.ndarray],
) -> list[tuple[float, ...]]:
    """Return the areas, the difference and the jump with its bounds, for each border's pairs."""
    graph = adjacency(len(codes), contacts)
    inside = adjacency(len(codes), contacts[codes[contacts[:, 0]] == codes[contacts[:, 1]]])
    means = zone_means(profiles, codes, has_data.astype(float))
    sizes = np.bincount(codes, has_data)
    means[sizes == 0] = np.nan
    rows: list[tuple[float, ...]] = []
    for pairs in borders:
        first, second = codes[pairs[0]]
        rows_deep = np.clip(np.sqrt(sizes[[first, second]].min()) // 4, *DEPTHS)
        depth = csgraph.dijkstra(inside, indices=pairs.ravel(), limit=rows_deep - 1, min_only=True)
        near = np.flatnonzero(np.isfinite(depth) & has_data)
        beyond, difference = codes[near] == second, means[second] - means[first]
        size, jump = difference @ difference, (np.nan,) * 3
        enough = all(
            side.sum() >= FEWEST_PER_SIDE
            and FEWEST_BEHIND <= np.count_nonzero(depth[near[side]]) < side.sum()
            for side in (beyond, ~beyond)
        )
        if enough and size > 1e-20 and (touching := graph[near][:, near]).nnz:
            values = (profiles[near] - means[first]) @ difference / size
            crossings = centres[pairs].mean(axis=1)
            jump = estimate_jump(Band(centres[near], values, beyond, touching, crossings))
        rows.append((len(near), 100 * (10 ** np.sqrt(size / len(difference)) - 1), *jump))
    return rows
