"""Observations made ready for kriging: complete, one row a place, in coarse-to-fine order."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.statistics import column_sd, least_squares
from ecmicro.geostat.coordinates import Layout, values_of
from ecmicro.geostat.vecchia import NEIGHBOURS, coarse_to_fine, earlier_neighbours

DRIFTS = ("constant", "linear", "quadratic")


@dataclass(frozen=True)
class Trend:
    """The terms of the mean: a polynomial in the coordinates, then any covariates.

    Terms are centred and scaled, and those that the data cannot tell from earlier ones are left
    out, so that coordinates in the millions or points along one road do no harm.
    """

    drift: str
    origin: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    kept: np.ndarray

    @classmethod
    def of(cls, drift: str, points: np.ndarray, covariates: np.ndarray) -> Trend:
        if drift not in DRIFTS:
            raise InputError(f"{drift!r} is not a drift. Use one of {', '.join(DRIFTS)}.")
        origin = points.mean(axis=0)
        terms = _terms(drift, points - origin, covariates)
        centres = terms.mean(axis=0)
        spreads = column_sd(terms, np.inf)
        scaled = (terms - centres) / spreads
        correlations = scaled.T @ scaled / len(scaled)
        kept: list[int] = []
        for term in range(terms.shape[1]):
            trial = [*kept, term]
            if np.linalg.eigvalsh(correlations[np.ix_(trial, trial)])[0] > 1e-10:
                kept = trial
        return cls(drift, origin, centres, spreads, np.array(kept, int))

    def design(self, points: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Return a column of ones, then the kept terms."""
        terms = (_terms(self.drift, points - self.origin, covariates) - self.centres) / self.spreads
        return np.column_stack([np.ones(len(points)), terms[:, self.kept]])

    def names(self, covariates: list[str]) -> list[str]:
        """Return the name of every term but the constant, kept or not."""
        return ["x", "y", "x²", "xy", "y²"][: len(self.centres) - len(covariates)] + covariates


def _terms(drift: str, points: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    x, y = points.T
    polynomial = [] if drift == "constant" else [x, y]
    if drift == "quadratic":
        polynomial += [x * x, x * y, y * y]
    return np.column_stack([*polynomial, covariates])


@dataclass(frozen=True)
class Sites:
    """Distinct places, with the mean of what was observed at each.

    Attributes
    ----------
    columns
        The trend's design, then the value's residual from the least-squares trend. Taking that
        trend out first keeps the digits of values that vary little about a large mean.
    ols_coefficients
        That trend's coefficients.
    counts
        Observations at each place.
    scatter
        Cross-products of the observations' ``columns`` about their places' means. Only noise can
        cause it, which makes it the best evidence of the nugget.
    site_of
        The place of each row of the input, or -1 for one that was left out.
    """

    points: np.ndarray
    columns: np.ndarray
    ols_coefficients: np.ndarray
    counts: np.ndarray
    scatter: np.ndarray
    site_of: np.ndarray
    trend: Trend
    findings: tuple[Finding, ...]
    neighbour_count: int = NEIGHBOURS

    def __len__(self) -> int:
        return len(self.points)

    @property
    def design(self) -> np.ndarray:
        return self.columns[:, :-1]

    @property
    def ols_residuals(self) -> np.ndarray:
        return self.columns[:, -1]

    @property
    def values(self) -> np.ndarray:
        return self.design @ self.ols_coefficients + self.ols_residuals

    @property
    def extent(self) -> float:
        """The diagonal of the box around the points; 1 for a single point."""
        return float(np.hypot(*np.ptp(self.points, axis=0))) or 1.0

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Each site's nearest predecessors, then itself."""
        return earlier_neighbours(self.points, self.neighbour_count)

    def across_scales(self, count: int) -> np.ndarray:
        """Return at most ``count`` rows of `neighbours`: the coarsest, and a sample of the rest.

        Nearly all rows concern the shortest distances. Were all used, they would bend a model's
        long ranges to suit themselves, and gaps in the data would be filled the worse for it.
        """
        if count >= len(self):
            return self.neighbours
        coarse = count // 3
        sample = np.linspace(coarse, len(self) - 1, count - coarse).astype(int)
        return self.neighbours[np.concatenate([np.arange(coarse), sample])]


def read_sites(points: Any, values: ArrayLike, drift: str) -> tuple[Layout, Sites]:
    """Return how the table of points is laid out, and its sites."""
    layout = Layout.of(points)
    coordinates, covariates = layout.read(points)
    names = [str(name) for name in layout.covariates]
    return layout, _gather(coordinates, values_of(values, points), covariates, drift, names)


def _gather(
    points: np.ndarray,
    values: np.ndarray,
    covariates: np.ndarray,
    drift: str,
    covariate_names: list[str],
) -> Sites:
    """Drop incomplete and repeated rows, and average the rest by place."""
    table = np.column_stack([points, covariates, values])
    complete = np.isfinite(table).all(axis=1)
    if not complete.any():
        raise InputError(
            f"None of the {count_of(len(table), 'point')} has coordinates, a value and every "
            "covariate. Check that the right columns are named and hold numbers."
        )
    # Sorting also makes the result independent of the order of the rows.
    source = np.flatnonzero(complete)
    source = source[np.lexsort(table[source].T[::-1])]
    differs = np.vstack([np.ones(table.shape[1], bool), np.diff(table[source], axis=0) != 0])
    place_of = np.cumsum(differs[:, :2].any(axis=1)) - 1
    # Equal values among differing ones at a place are chance; a place with nothing else is a copy.
    varied = np.bincount(place_of, differs.any(axis=1)) > 1
    fresh = differs[:, :2].any(axis=1) | varied[place_of]
    rows, place = table[source[fresh]], place_of[fresh]
    counts = np.bincount(place)
    starts = np.cumsum(counts) - counts

    trend = Trend.of(drift, rows[:, :2], rows[:, 2:-1])
    design = trend.design(rows[:, :2], rows[:, 2:-1])
    ols = least_squares(design, rows[:, -1])
    columns = np.column_stack([design, ols.residuals])
    means = np.add.reduceat(columns, starts) / counts[:, None]
    within = columns - means[place]

    order = coarse_to_fine(rows[starts, :2])
    site_of = np.full(len(table), -1)
    site_of[source] = np.argsort(order)[place_of]
    findings = [
        *finding_if_any(
            "incomplete_point",
            row_labels(np.flatnonzero(~complete)),
            "Points lack a coordinate, the value or a covariate.",
            "Left out.",
        ),
        *finding_if_any(
            "repeated_point",
            row_labels(source[~fresh]),
            "Points repeat another's place and value.",
            "Counted once.",
        ),
        *finding_if_any(
            "shared_place",
            row_labels(source[fresh][counts[place] > 1]),
            "Points share a place but differ.",
            "Averaged; their scatter counts as noise.",
        ),
        *finding_if_any(
            "redundant_drift",
            np.delete(trend.names(covariate_names), trend.kept),
            "Terms of the drift are constant or follow from the others.",
            "Left out of the drift.",
        ),
    ]
    return Sites(
        points=np.ascontiguousarray(rows[starts[order], :2]),
        columns=means[order],
        ols_coefficients=ols.coefficients,
        counts=counts[order].astype(float),
        scatter=within.T @ within,
        site_of=site_of,
        trend=trend,
        findings=tuple(findings),
    )


def row_labels(positions: np.ndarray) -> list[str]:
    """Name points for a finding, counting from 1."""
    return [f"point {position + 1}" for position in np.sort(positions)]
