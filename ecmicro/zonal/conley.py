"""Least squares with standard errors that allow for correlation between nearby areas."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special
from scipy.spatial.distance import cdist

CELLS_ACROSS = 20
# The kernel's length, as a share of the areas' root-mean-square distance from their centre.
BANDWIDTH_SHARE = 0.6


@dataclass(frozen=True)
class LinearFit:
    """Coefficients, each with its standard error and the degrees of freedom of that error."""

    estimates: np.ndarray
    errors: np.ndarray
    freedom: np.ndarray
    r2: float

    def half_widths(self) -> np.ndarray:
        """Return half the width of each 95% interval."""
        return special.stdtrit(self.freedom, 0.975) * self.errors


def fit_conley(design: np.ndarray, y: np.ndarray, weights: np.ndarray, xy: np.ndarray) -> LinearFit:
    """Fit weighted least squares, with Conley's spatial kernel estimate of the variance.

    A kernel wide enough to span the correlation leaves few independent blocks, so the plain
    estimate is too small and too noisy for normal intervals. Both are corrected as Bell and
    McCaffrey do for clusters: its bias and its degrees of freedom are worked out for independent
    errors. The wider of this interval and the one that ignores space (HC3) is used.
    """
    root = np.sqrt(weights)
    influence = np.linalg.pinv(design * root[:, None]) * root
    estimates = influence @ y
    residuals = y - design @ estimates
    cell_of, kernel = _cells_and_kernel(xy)
    errors, freedom = np.empty((2, len(estimates)))
    leverage = np.einsum("ij,ji->i", design, influence).clip(max=0.99)
    plain_freedom = len(y) - len(estimates)
    for term, shares in enumerate(influence):
        to_cells = sparse.csr_array((shares, (cell_of, np.arange(len(y)))))
        scores = to_cells @ residuals
        along, back = to_cells @ design, to_cells @ influence.T
        covariance = np.diag(to_cells @ shares) - along @ back.T - back @ along.T
        spread = kernel @ (covariance + along @ (influence @ influence.T) @ along.T)
        expected = max(np.trace(spread), 1e-300)
        spatial = np.sqrt(max(scores @ kernel @ scores, 0) * (shares @ shares) / expected)
        spatial_freedom = max(expected**2 / max(np.sum(spread * spread.T), 1e-300), 1)
        plain = np.linalg.norm(shares * residuals / (1 - leverage))
        errors[term], freedom[term] = max(
            [(spatial, min(spatial_freedom, plain_freedom)), (plain, plain_freedom)],
            key=lambda pair: pair[0] * special.stdtrit(pair[1], 0.975),
        )
    total = weights @ (y - np.average(y, weights=weights)) ** 2
    r2 = 1 - weights @ residuals**2 / total if total > 0 else np.nan
    return LinearFit(estimates, errors, freedom, float(r2))


def p_equal(estimates: np.ndarray, errors: np.ndarray, freedom: np.ndarray) -> float:
    """Return the p-value of Welch's test that independent estimates share one true value."""
    count = len(estimates)
    if count < 2 or not (errors > 0).all():
        return np.nan
    precision = errors**-2.0
    share = precision / precision.sum()
    between = precision @ (estimates - share @ estimates) ** 2 / (count - 1)
    doubt = np.sum((1 - share) ** 2 / freedom) / (count**2 - 1)
    return float(special.fdtrc(count - 1, 1 / (3 * doubt), between / (1 + 2 * (count - 2) * doubt)))


def _cells_and_kernel(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pool areas into cells far smaller than the kernel, so the cost is linear in the areas."""
    about = xy - xy.mean(axis=0)
    radius = np.sqrt(np.square(about).sum(axis=1).mean()) or 1.0
    steps = np.round(about / radius * CELLS_ACROSS / 4).clip(-CELLS_ACROSS, CELLS_ACROSS)
    cells, cell_of = np.unique(steps @ [1, 1j], return_inverse=True)
    centres = np.column_stack([cells.real, cells.imag]) * 4 / CELLS_ACROSS
    return cell_of, np.exp(-cdist(centres, centres, "sqeuclidean") / (2 * BANDWIDTH_SHARE**2))
