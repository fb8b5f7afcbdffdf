"""The observed field beside many fields simulated from the null, ready for any statistic.

The last axis of every array here runs over the draws, and draw 0 is the observed one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import spsolve_triangular

from ecmicro.geostat.field_null import NullField

# In coarse-to-fine order, each of these runs of points halves the spacing of the one before.
SCALE_BREAKS = (12, 48, 192)


class Maps(NamedTuple):
    """One map and its imitations, as points by draws.

    Attributes
    ----------
    surprises
        Whitened residuals, with a mean square of 1.
    residuals
        The same before whitening.
    expected
        The residual that each point's earlier neighbours predict.
    scores
        Each point's share of the likelihood's slope, in each direction of `NullField.slopes`.
    """

    surprises: np.ndarray
    residuals: np.ndarray
    expected: np.ndarray
    scores: np.ndarray


def draw_maps(
    null: NullField, values: np.ndarray, simulations: int, generator: np.random.Generator
) -> Maps:
    """Return the map in the single column of ``values``, and ``simulations`` like it."""
    whitening = null.whitening()
    observed, basis = null.surprises(values, whitening)
    simulated = generator.standard_normal((len(values), simulations))
    surprises = np.column_stack([observed, simulated - basis @ (basis.T @ simulated)])
    squares = surprises**2
    surprises /= np.sqrt(squares.mean(axis=0))
    excess = squares / squares.mean(axis=0) - 1
    residuals = spsolve_triangular(whitening, surprises)
    own_weight = whitening.diagonal()[:, None]
    scores = []
    for slope in null.slopes():
        # The derivative of log(own weight) - surprise² / 2, net of the overall variance's.
        rate = slope.diagonal()[:, None] / own_weight
        scores.append(rate + rate.mean() * excess - surprises * (slope @ residuals))
    return Maps(surprises, residuals, residuals - surprises / own_weight, np.array(scores))


def draw_series(
    null: NullField, series: np.ndarray, simulations: int, generator: np.random.Generator
) -> np.ndarray:
    """Return the whitened residuals of a run of maps and of imitations: points x times x draws.

    The imitations' times are as correlated with each other as the observed ones are.
    """
    observed, basis = null.surprises(series, null.whitening())
    # Sampling error dwarfs single precision's, which doubles the speed.
    basis = basis.astype(np.float32)
    shape = (*series.shape, simulations + 1)
    surprises = _mixing(observed) @ generator.standard_normal(shape, np.float32)
    surprises -= np.tensordot(basis, np.tensordot(basis.T, surprises, 1), 1)
    surprises[:, :, 0] = observed
    surprises /= np.sqrt(np.einsum("ptd,ptd->td", surprises, surprises) / len(series))
    return surprises


def _mixing(surprises: np.ndarray) -> np.ndarray:
    """Return, for each point, a square root of the correlation between its times.

    Broad patterns often last longer than local ones. Early points carry the broad patterns, so
    each run of points gets a correlation of its own.
    """
    roots = []
    for run in np.split(surprises, [end for end in SCALE_BREAKS if 1.5 * end < len(surprises)]):
        run = run / np.linalg.norm(run, axis=0)
        strengths, patterns = np.linalg.eigh(run.T @ run)
        roots += [(patterns * np.sqrt(np.maximum(strengths, 0))) @ patterns.T] * len(run)
    return np.array(roots, np.float32)
