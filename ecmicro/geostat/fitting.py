"""Estimating a covariance by Fisher scoring, and choosing its form from the data."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ecmicro.geostat.covariance import Covariance, Structure
from ecmicro.geostat.forms import Form, as_family
from ecmicro.geostat.likelihood import NUDGE, likelihood
from ecmicro.geostat.sites import Sites

MOST_EXACT_FIT = 250
"""Up to this many sites the likelihood is exact."""

FEWEST_FOR_CHOICE = 30
"""With fewer sites, families cannot be told apart and the exponential is used."""

_SEARCH_TERMS, _SEARCH_SHARE, _SEARCH_NEIGHBOURS = 2000, 1 / 8, 20
_MOST_FINAL_TERMS = 200_000
_MOST_STEPS = 40
_PRICE = 3


@dataclass(frozen=True)
class Candidate:
    """A form at its best parameters."""

    form: Form
    covariance: Covariance
    log_likelihood: float

    @property
    def parameters(self) -> int:
        return len(self.form.vector(self.covariance))

    @property
    def criterion(self) -> float:
        """Akaike's criterion, with a price of 3 a parameter for the number of forms tried."""
        return _PRICE * self.parameters - 2 * self.log_likelihood


def fit_covariance(
    sites: Sites, family: str = "auto", anisotropic: bool | None = None
) -> tuple[Covariance, pd.DataFrame]:
    """Return the covariance of greatest restricted likelihood, and a table of the forms tried.

    Parameters
    ----------
    family
        A family, or ``auto`` to try each and then a nested pair.
    anisotropic
        None lets the data decide.
    """
    variance = (sites.departures @ sites.departures + sites.scatter[-1, -1]) / sites.counts.sum()
    typical = Covariance.of(
        "exponential", variance=0.8 * variance, scale=sites.extent / 10, nugget=0.2 * variance
    )
    exact = len(sites) <= MOST_EXACT_FIT
    terms = max(_SEARCH_TERMS, int(min(len(sites), _MOST_FINAL_TERMS) * _SEARCH_SHARE))
    rows = None if exact else _some_rows(sites, terms)[:, -1 - _SEARCH_NEIGHBOURS :]
    tried: list[Candidate] = []

    def attempt(start: Covariance, stretched: bool = bool(anisotropic)) -> None:
        form = Form(tuple(part.family for part in start.structures), stretched)
        tried.append(_maximise(sites, rows, form, start, typical))

    def best() -> Candidate:
        return min(tried, key=lambda candidate: candidate.criterion)

    def recast(covariance: Covariance, family: str) -> Covariance:
        return Covariance((as_family(covariance.structures[0], family),), covariance.nugget)

    attempt(recast(typical, "exponential" if family == "auto" else family))
    if family == "auto" and len(sites) >= FEWEST_FOR_CHOICE:
        exponential = tried[0].covariance
        attempt(recast(exponential, "spherical"))
        attempt(recast(exponential, "matern"))
        matern = tried[-1].covariance
        if matern.structures[0].smoothness > 1.5:
            attempt(recast(matern, "gaussian"))
        attempt(_split(matern, sites.extent))
    if anisotropic is None and len(sites) >= FEWEST_FOR_CHOICE:
        attempt(best().covariance, stretched=True)

    winner = best()
    table = pd.DataFrame(
        [(str(c.form), c.parameters, c.log_likelihood, c.criterion, c is winner) for c in tried],
        columns=["form", "parameters", "log_likelihood", "criterion", "chosen"],
    )
    if not exact:
        rows = _some_rows(sites, _MOST_FINAL_TERMS)
        winner = _maximise(sites, rows, winner.form, winner.covariance, typical)
    return winner.covariance, table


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
    far = Structure(family="exponential", variance=part.variance / 2, scale=10 * short)
    return Covariance((near, far), single.nugget + 0.02 * near.variance)


def _some_rows(sites: Sites, count: int) -> np.ndarray:
    """Return ``count`` neighbourhoods: the coarsest, which alone show long ranges, and a sample."""
    if count >= len(sites):
        return sites.neighbours
    coarse = count // 3
    sample = np.linspace(coarse, len(sites) - 1, count - coarse).astype(int)
    return sites.neighbours[np.concatenate([np.arange(coarse), sample])]


def _maximise(
    sites: Sites, rows: np.ndarray | None, form: Form, start: Covariance, typical: Covariance
) -> Candidate:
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
    return Candidate(form, form.covariance(vector), value)


def _step_within(gradient: np.ndarray, information: np.ndarray, reach: float) -> np.ndarray:
    """Return the scoring step, damped until no parameter moves by more than ``reach``."""
    damping = 0.0
    while True:
        step = np.linalg.solve(information + damping * np.eye(len(gradient)), gradient)
        if np.abs(step).max() <= reach:
            return step
        damping = max(2 * damping, 0.1)
