"""Estimating a covariance by restricted maximum likelihood (REML), and choosing its form."""

from __future__ import annotations

from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.geostat.covariance import Covariance, Structure
from ecmicro.geostat.kriging.likelihood import DIFFERENCE_STEP, likelihood
from ecmicro.geostat.kriging.sites import Sites

_ROUGHEST, _SMOOTHEST = 0.1, 8.0
MOST_EXACT_FIT = 250
"""Up to this many sites the likelihood is exact."""

FEWEST_FOR_CHOICE = 30
"""With fewer sites, families cannot be told apart and the exponential is used."""

_SEARCH_TERMS, _SEARCH_NEIGHBOURS, _FINAL_TERMS = 2000, 20, 16_000
_MOST_STEPS = 40


class CovarianceForm(NamedTuple):
    """Which structures a covariance has, and how its parameters lie in an unbounded vector.

    The vector holds the log nugget; each structure's log variance, log mean scale and (Matérn
    only) transformed smoothness; and, if anisotropic, two components of log stretch. Components,
    unlike a ratio and an angle, have no singularity at isotropy. Structures share the stretch,
    because one region holds too few long ranges to tell their direction.
    """

    families: tuple[str, ...]
    anisotropic: bool = False

    def __str__(self) -> str:
        return " + ".join(self.families) + ", anisotropic" * self.anisotropic

    def vector(self, covariance: Covariance) -> np.ndarray:
        vector = [np.log(covariance.nugget)]
        for part in covariance.structures:
            vector += [np.log(part.variance), np.log(part.scale * part.ratio**0.5)]
            if part.family == "matern":
                vector.append(
                    np.log((part.smoothness - _ROUGHEST) / (_SMOOTHEST - part.smoothness))
                )
        if self.anisotropic:
            stretch = -np.log(part.ratio) * np.exp(2j * np.radians(part.angle))
            vector += [stretch.real, stretch.imag]
        return np.array(vector)

    def covariance(self, vector: np.ndarray) -> Covariance:
        stretch = complex(*vector[-2:]) if self.anisotropic else 0j
        ratio, angle = float(np.exp(-abs(stretch))), float(np.degrees(np.angle(stretch)) / 2 % 180)
        take = iter(np.exp(vector).tolist()).__next__
        nugget, parts = take(), []
        for family in self.families:
            part = Structure(
                family=family, variance=take(), scale=take() / ratio**0.5, ratio=ratio, angle=angle
            )
            if family == "matern":
                part = replace(
                    part, smoothness=_SMOOTHEST - (_SMOOTHEST - _ROUGHEST) / (1 + take())
                )
            parts.append(part)
        return Covariance(tuple(parts), nugget)

    def prior(self, typical: Covariance) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and precision of a weak normal prior about a typical covariance.

        It keeps finite what the data do not settle, such as a range beyond the region.
        """
        spreads = [3.0]
        for family in self.families:
            spreads += [3.0, 2.0] + [1.5] * (family == "matern")
        spreads += [0.7, 0.7] * self.anisotropic
        parts = tuple(map(as_family, cycle(typical.structures), self.families))
        return self.vector(Covariance(parts, typical.nugget)), np.array(spreads) ** -2


def as_family(part: Structure, family: str) -> Structure:
    """Return a structure of another family with the same practical range."""
    unit = replace(part, family=family, scale=1)
    return replace(unit, scale=part.practical_range / unit.practical_range)


class _Fit(NamedTuple):
    form: CovarianceForm
    covariance: Covariance
    parameters: int
    log_likelihood: float
    information: np.ndarray


def fit_covariance(
    sites: Sites, family: str = "auto", anisotropic: bool | None = None
) -> tuple[Covariance, pd.DataFrame]:
    """Return the covariance of greatest restricted likelihood, and a table of the forms tried.

    Forms are compared by the Bayesian information criterion. On many sites they are compared on
    a sample of small neighbourhoods, and only the winner is refined on more and larger ones.

    Parameters
    ----------
    family
        A family, or ``auto`` to try each and a nested pair.
    anisotropic
        None lets the data decide.
    """
    variance = (
        sites.ols_residuals @ sites.ols_residuals + sites.scatter[-1, -1]
    ) / sites.counts.sum()
    typical = Covariance.of(
        "exponential", variance=0.8 * variance, scale=sites.extent / 10, nugget=0.2 * variance
    )
    rows = None
    if len(sites) > MOST_EXACT_FIT:
        terms = max(_SEARCH_TERMS, min(len(sites), 2 * _FINAL_TERMS) // 8)
        rows = sites.across_scales(terms)[:, -1 - _SEARCH_NEIGHBOURS :]
    tried: list[_Fit] = []

    def attempt(start: Covariance, with_anisotropy: bool = bool(anisotropic)) -> Covariance:
        form = CovarianceForm(tuple(part.family for part in start.structures), with_anisotropy)
        tried.append(_maximise(sites, rows, form, start, typical))
        return tried[-1].covariance

    def bic(fit: _Fit) -> float:
        return (
            fit.parameters * np.log(len(sites if rows is None else rows)) - 2 * fit.log_likelihood
        )

    first = attempt(_recast(typical, "exponential" if family == "auto" else family))
    if family == "auto" and len(sites) >= FEWEST_FOR_CHOICE:
        attempt(_recast(first, "spherical"))
        matern = attempt(_recast(first, "matern"))
        if matern.structures[0].smoothness > 1.5:
            attempt(_recast(matern, "gaussian"))
        attempt(_split(matern, sites.extent))
    if anisotropic is None and len(sites) >= FEWEST_FOR_CHOICE:
        attempt(min(tried, key=bic).covariance, with_anisotropy=True)

    best = min(tried, key=bic)
    table = pd.DataFrame(
        [(str(f.form), f.parameters, f.log_likelihood, bic(f), f is best) for f in tried],
        columns=["form", "parameters", "log_likelihood", "bic", "chosen"],
    )
    if rows is not None:
        best = _maximise(
            sites, sites.across_scales(_FINAL_TERMS), best.form, best.covariance, typical
        )
    return best.covariance, table


def fit_near(
    sites: Sites, rows: np.ndarray, form: CovarianceForm, typical: Covariance
) -> tuple[np.ndarray, np.ndarray]:
    """Return one form's parameter vector, and the covariance of that estimate."""
    fit = _maximise(sites, rows, form, typical, typical)
    return form.vector(fit.covariance), np.linalg.inv(fit.information)


def _recast(single: Covariance, family: str) -> Covariance:
    return Covariance((as_family(single.structures[0], family),), single.nugget)


def _split(single: Covariance, extent: float) -> Covariance:
    """Return a start for a nested pair: a shorter Matérn and a longer exponential."""
    part = single.structures[0]
    short = min(part.scale / 3, extent / 30)
    near = replace(
        part,
        variance=part.variance * (short / part.scale) ** (2 * min(part.smoothness, 1)) / 2,
        scale=short,
        smoothness=max(part.smoothness, 0.5),
    )
    far = replace(
        part, family="exponential", smoothness=0.5, variance=part.variance / 2, scale=10 * short
    )
    return Covariance((near, far), single.nugget + 0.02 * near.variance)


def _maximise(
    sites: Sites,
    rows: np.ndarray | None,
    form: CovarianceForm,
    start: Covariance,
    typical: Covariance,
) -> _Fit:
    """Maximise the penalised likelihood by Fisher scoring, damped when a step fails."""
    centre, precision = form.prior(typical)

    def assess(vector: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
        perturbed = [
            form.covariance(vector + offset) for offset in DIFFERENCE_STEP * np.eye(len(vector))
        ]
        value, gradient, information = likelihood(sites, form.covariance(vector), perturbed, rows)
        prior_gradient = precision * (vector - centre)
        penalised = value - prior_gradient @ (vector - centre) / 2
        return penalised, value, gradient - prior_gradient, information + np.diag(precision)

    vector, trust_radius = form.vector(start), 1.5
    objective, value, gradient, information = assess(vector)
    # A gain of this size moves no prediction; large data would otherwise chase digits.
    tolerance = 0.05 + 2e-5 * (0 if rows is None else len(rows))
    for _ in range(_MOST_STEPS):
        step = _step_within(gradient, information, trust_radius)
        expected = step @ gradient - step @ information @ step / 2
        if expected < tolerance:
            break
        trial = assess(vector + step)
        gain = trial[0] - objective
        if gain > 0:
            vector, (objective, value, gradient, information) = vector + step, trial
        trust_radius = (
            np.abs(step).max() / 2.5 if gain < expected / 4 else min(2 * trust_radius, 1.5)
        )
    return _Fit(form, form.covariance(vector), len(vector), value, information)


def _step_within(gradient: np.ndarray, information: np.ndarray, trust_radius: float) -> np.ndarray:
    """Return the scoring step, damped until no parameter moves by more than ``trust_radius``."""
    damping = 0.0
    while True:
        step = np.linalg.solve(information + damping * np.eye(len(gradient)), gradient)
        if np.abs(step).max() <= trust_radius:
            return step
        damping = max(2 * damping, 0.1)
