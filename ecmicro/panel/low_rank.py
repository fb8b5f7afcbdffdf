"""What similar areas did in the same month: a robust low-rank fit of the panel."""

from typing import NamedTuple

import numpy as np

from ecmicro.core.statistics import MAD_TO_SD, nanmedian

# Heating, cooling and one more, such as solar or a shift in time.
RANK = 3
AREAS_PER_COMPONENT, MONTHS_PER_COMPONENT = 8, 4
STUDENT_DOF = 4
MOST_FITTED, ROUNDS, ROWS_AT_ONCE = 3_000, 5, 20_000


class Residuals(NamedTuple):
    """Areas by months, NaN where there is no value; and each area's robust standard deviation."""

    values: np.ndarray
    sd: np.ndarray


def low_rank_residuals(values: np.ndarray) -> Residuals:
    """Fit a level for each area, an effect of each month, and a few products of the two.

    The fit is by alternating least squares with Student-t weights, so that an outlying cell keeps
    its residual and spoils no other.
    """
    about = values - nanmedian(values, axis=1)[:, None]
    rows = np.flatnonzero(np.isfinite(values).any(axis=1))
    if not len(rows):
        return Residuals(values, np.ones((len(values), 1)))
    # Chosen by their values, so that the order of the rows does not matter.
    rows = rows[np.argsort(np.nansum(np.abs(about[rows]), axis=1), kind="stable")]
    rows = rows[:: len(rows) // MOST_FITTED + 1]
    about -= np.nan_to_num(nanmedian(about[rows], axis=0))
    months = np.isfinite(about[rows]).any(axis=0).sum()
    rank = min(RANK, len(rows) // AREAS_PER_COMPONENT, months // MONTHS_PER_COMPONENT)
    basis, variances = _components(about[rows], rank)
    parts = np.array_split(about, len(about) // ROWS_AT_ONCE + 1)
    return with_sd(np.vstack([_residuals(part, basis, variances) for part in parts]))


def with_sd(residuals: np.ndarray) -> Residuals:
    """Add each area's robust standard deviation, which is no less than the median area's."""
    own = MAD_TO_SD * nanmedian(np.abs(residuals), axis=1)
    return Residuals(residuals, np.fmax(own, np.fmax(nanmedian(own, axis=0), 1e-4))[:, None])


def student_weights(residuals: Residuals) -> np.ndarray:
    """Return 1 for a cell that fits, less the further off it is, and 0 for one without a value."""
    return np.nan_to_num(1 / (1 + np.square(residuals.values / residuals.sd) / STUDENT_DOF))


def _components(about: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal patterns over the months, the first constant, and loadings' variances."""
    residuals = with_sd(about)
    fitted = np.zeros_like(about)
    constant = np.full((1, about.shape[1]), about.shape[1] ** -0.5)
    for _ in range(ROUNDS):
        # An outlying or missing cell is replaced by its fit, so that no pattern is spent on it.
        filled = fitted + student_weights(residuals) * np.nan_to_num(residuals.values)
        filled -= filled.mean(axis=1, keepdims=True)
        # Nor on one wild area.
        sizes = np.linalg.norm(filled, axis=1, keepdims=True) + 1e-12
        filled *= np.minimum(1, 2 * np.median(sizes) / sizes)
        variances, patterns = np.linalg.eigh(filled.T @ filled / len(filled))
        basis = np.vstack([constant, patterns[:, ::-1][:, :rank].T])
        variances = np.concatenate([[1e6], np.fmax(variances[::-1][:rank], 1e-12)])
        residuals = with_sd(_residuals(about, basis, variances))
        fitted = np.nan_to_num(about - residuals.values)
    return basis, variances


def _residuals(about: np.ndarray, basis: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Regress each area on the patterns, with its loadings shrunk as far as its noise warrants."""
    products = np.einsum("jt,kt->tjk", basis, basis).reshape(basis.shape[1], -1)
    residuals, known = with_sd(about), np.nan_to_num(about)
    for _ in range(3):
        weights = student_weights(residuals)
        normal = (weights @ products).reshape(-1, len(basis), len(basis))
        normal += np.diag(1 / variances) * residuals.sd[:, :, None] ** 2
        loadings = np.linalg.solve(normal, (weights * known @ basis.T)[:, :, None])[:, :, 0]
        residuals = with_sd(about - loadings @ basis)
    return residuals.values
