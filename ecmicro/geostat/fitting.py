"""Estimating a covariance by Fisher scoring, and choosing its form from the data."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.forms import Form, as_family
from ecmicro.geostat.likelihood import NUDGE, likelihood
from ecmicro.geostat.sites import Sites

MOST_EXACT_FIT = 250
"""Up to this many sites the likelihood is exact."""

FEWEST_FOR_CHOICE = 30
"""With fewer sites, families cannot be told apart and the exponential is used."""

_SEARCH_TERMS, _SEARCH_NEIGHBOURS, _FINAL_TERMS = 2000, 20, 16_000
_MOST_STEPS = 40


class _Fit(NamedTuple):
    form: Form
    covariance: Covariance
    parameters: int
    log_likelihood: float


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
    variance = (sites.departures @ sites.departures + sites.scatter[-1, -1]) / sites.counts.sum()
    typical = Covariance.of(
        "exponential", variance=0.8 * variance, scale=sites.extent / 10, nugget=0.2 * variance
    )
    rows = None
    if len(sites) > MOST_EXACT_FIT:
        terms = max(_SEARCH_TERMS, min(len(sites), 2 * _FINAL_TERMS) // 8)
        rows = sites.across_scales(terms)[:, -1 - _SEARCH_NEIGHBOURS :]
    tried: list[_Fit] = []

    def attempt(start: Covariance, stretched: bool = bool(anisotropic)) -> Covariance:
        form = Form(tuple(part.family for part in start.structures), stretched)
        tried.append(_maximise(sites, rows, form, start, typical))
        return tried[-1].covariance

    def criterion(fit: _Fit) -> float:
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
        attempt(min(tried, key=criterion).covariance, stretched=True)

    best = min(tried, key=criterion)
    table = pd.DataFrame(
        [(str(f.form), f.parameters, f.log_likelihood, criterion(f), f is best) for f in tried],
        columns=["form", "parameters", "log_likelihood", "bic", "chosen"],
    )
    if rows is not None:
        best = _maximise(
            sites, sites.across_scales(_FINAL_TERMS), best.form, best.covariance, typical
        )
    return best.covariance, table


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
    sites: Sites, rows: np.ndarray | None, form: Form, start: Covariance, typical: Covariance
) -> _Fit:
    """Climb the penalised likelihood by Fisher scoring, damped when a step fails."""
    centre, precision = form.prior(typical)

    def assess(vector: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
        nudged = [form.covariance(vector + nudge) for nudge in NUDGE * np.eye(len(vector))]
        value, gradient, information = likelihood(sites, form.covariance(vector), nudged, rows)
        pull = precision * (vector - centre)
        penalised = value - pull @ (vector - centre) / 2
        return penalised, value, gradient - pull, information + np.diag(precision)

    vector, reach = form.vector(start), 1.5
    height, value, gradient, information = assess(vector)
    # A gain of this size moves no prediction; large data would otherwise chase digits.
    tolerance = 0.05 + 2e-5 * (0 if rows is None else len(rows))
    for _ in range(_MOST_STEPS):
        step = _step_within(gradient, information, reach)
        expected = step @ gradient - step @ information @ step / 2
        if expected < tolerance:
            break
        trial = assess(vector + step)
        gain = trial[0] - height
        if gain > 0:
            vector, (height, value, gradient, information) = vector + step, trial
        reach = np.abs(step).max() / 2.5 if gain < expected / 4 else min(2 * reach, 1.5)
    return _Fit(form, form.covariance(vector), len(vector), value)


def _step_within(gradient: np.ndarray, information: np.ndarray, reach: float) -> np.ndarray:
    """Return the scoring step, damped until no parameter moves by more than ``reach``."""
    damping = 0.0
    while True:
        step = np.linalg.solve(information + damping * np.eye(len(gradient)), gradient)
        if np.abs(step).max() <= reach:
            return step
        damping = max(2 * damping, 0.1)
