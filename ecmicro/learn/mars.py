"""Multivariate adaptive regression splines (MARS)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ecmicro.core.errors import InputError
from ecmicro.core.kernels import kernel
from ecmicro.core.statistics import least_squares

# The chance of fitting a run of noise, from which Friedman derives the spans between knots.
RUN_PROBABILITY = 0.05
ABOVE, BELOW, STRAIGHT = 1, -1, 0
# A candidate with less than this share of its length outside the model adds only rounding error.
LEAST_NEW_SHARE = 1e-8
# While the model is small, a hinge must differ clearly from it, or knots crowd around the first.
EARLY_TERMS, EARLY_SHARE, LATE_SHARE = 15, 1e-2, 1e-5


class Hinge(NamedTuple):
    """``max(0, side * (x - knot))``, or ``x - knot`` if the side is `STRAIGHT`."""

    column: int
    knot: float
    side: int

    def at(self, rows: np.ndarray) -> np.ndarray:
        distance = rows[:, self.column] - self.knot
        return np.maximum(self.side * distance, 0) if self.side else distance


Term = tuple[Hinge, ...]


class Mars(RegressorMixin, BaseEstimator):
    """A sum of products of hinges, grown greedily and pruned by generalised cross-validation.

    The defaults are those of R's earth.

    Parameters
    ----------
    max_degree
        The most hinges in a product. At 1 the model is additive.
    max_terms
        The most terms before pruning; by default one more than twice the columns, from 21 to 201.
    penalty
        The degrees of freedom charged for a knot; by default 2, or 3 with interactions.
    threshold
        Growth stops when a step adds less than this to R².

    Attributes
    ----------
    terms_, coefficients_
        The products of hinges, of which the first is the empty one, and their weights.
    gcv_
        The generalised cross-validation error of the pruned model.

    References
    ----------
    Friedman (1991), Multivariate adaptive regression splines, Annals of Statistics 19.

    Examples
    --------
    >>> x = np.arange(41.0)[:, None]
    >>> print(Mars().fit(x, 3 + 2 * np.maximum(x[:, 0] - 20, 0)).formula())
    3
    +2 * max(0, x0 - 20)
    """

    def __init__(
        self,
        max_degree: int = 1,
        max_terms: int | None = None,
        penalty: float | None = None,
        threshold: float = 0.001,
    ) -> None:
        self.max_degree = max_degree
        self.max_terms = max_terms
        self.penalty = penalty
        self.threshold = threshold

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the terms, and prune them."""
        rows, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        max_terms = (
            min(max(2 * rows.shape[1], 20), 200) + 1 if self.max_terms is None else self.max_terms
        )
        penalty = 2 + (self.max_degree > 1) if self.penalty is None else self.penalty
        if min(self.max_degree, max_terms) < 1 or min(penalty, self.threshold) < 0:
            raise InputError(
                "MARS needs max_degree and max_terms of at least 1, and a penalty and a threshold "
                "of at least 0."
            )
        target = target.astype(float)
        grown = _forward_pass(rows, target, max_terms, self.max_degree, self.threshold)
        design = _design(grown, rows)
        lengths = np.linalg.norm(design, axis=0)
        kept, self.gcv_ = _backward_pass(design / lengths, target, penalty)
        self.terms_ = [grown[position] for position in kept]
        fit = least_squares((design / lengths)[:, kept], target)
        self.coefficients_ = fit.coefficients / lengths[kept]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the prediction for each row."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        return _design(self.terms_, rows) @ self.coefficients_

    def formula(self) -> str:
        """Spell out the fitted model, a term to a line."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", [f"x{k}" for k in range(self.n_features_in_)])
        forms = {ABOVE: "max(0, {x} - {k})", BELOW: "max(0, {k} - {x})", STRAIGHT: "({x} - {k})"}
        lines = [f"{self.coefficients_[0]:.6g}"]
        for term, weight in zip(self.terms_[1:], self.coefficients_[1:], strict=True):
            factors = [forms[h.side].format(x=names[h.column], k=f"{h.knot:.6g}") for h in term]
            lines.append(" * ".join([f"{weight:+.6g}", *factors]).replace("- -", "+ "))
        return "\n".join(lines)


def _design(terms: Sequence[Term], rows: np.ndarray) -> np.ndarray:
    design = np.ones((len(terms), len(rows)))
    for values, term in zip(design, terms, strict=True):
        for hinge in term:
            values *= hinge.at(rows)
    return design.T


def _forward_pass(
    rows: np.ndarray, target: np.ndarray, max_terms: int, degree: int, threshold: float
) -> list[Term]:
    """Add the best pair of hinges, step by step, keeping an orthonormal basis of the terms."""
    size, width = rows.shape
    columns = np.ascontiguousarray((rows - rows.mean(axis=0)).T)
    descending = np.argsort(columns, axis=1, kind="stable")[:, ::-1].copy()
    end_span = int(3 - np.log2(RUN_PROBABILITY / width))
    basis, residual = np.zeros((size, max_terms + 1)), target - target.mean()
    basis[:, 0] = size**-0.5
    total = residual @ residual
    terms: list[Term] = [()]
    searches: list[tuple[Term, int, tuple]] = []

    def offer_as_parent(term: Term, values: np.ndarray) -> None:
        count = np.count_nonzero(values)
        min_span = max(int(-np.log2(-np.log1p(-RUN_PROBABILITY) / (width * count)) / 2.5), 1)
        # A product has few rows near its edge, so its knots keep further from the ends.
        margin = max(min(end_span * (3 if term else 1), size // 2 - 1), 1)
        for column in sorted(set(range(width)) - {hinge.column for hinge in term}):
            search = (values, columns[column], descending[column], min_span, margin)
            searches.append((term, column, search))

    offer_as_parent((), np.ones(size))
    for _ in range((max_terms - 1) // 2):
        found = [_best_knot(basis, len(terms), residual, *search[2]) for search in searches]
        gains = np.array([gain for gain, _ in found])
        best = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))
        if gains[best] <= max(threshold, 1e-12) * total:
            break
        (parent, column, _), row = searches[best], found[best][1]
        knot = float(rows[row, column] if row >= 0 else rows[:, column].min())
        for side in (ABOVE, BELOW) if row >= 0 else (STRAIGHT,):
            term = (*parent, Hinge(column, knot, side))
            new = values = _design([term], rows)[:, 0]
            # A second pass removes what rounding left of the earlier terms.
            for _ in range(2):
                new = new - basis[:, : len(terms)] @ (new @ basis[:, : len(terms)])
            if new @ new > LEAST_NEW_SHARE * (values @ values):
                basis[:, len(terms)] = new = new / np.linalg.norm(new)
                residual = residual - new * (new @ residual)
                terms.append(term)
                if len(term) < degree:
                    offer_as_parent(term, values)
        if residual @ residual <= threshold * total:
            break
    return terms


def _backward_pass(
    design: np.ndarray, target: np.ndarray, penalty: float
) -> tuple[list[int], float]:
    """Drop the least useful term again and again, and return the set with the lowest GCV."""
    size, kept = len(target), list(range(design.shape[1]))
    orthogonal, triangle = np.linalg.qr(design)
    centred = target - target.mean()
    reduced = orthogonal.T @ centred
    # The floor makes rounding error a tie, which the smaller model wins.
    unexplained = max(centred @ centred - reduced @ reduced, 1e-12 * (centred @ centred))
    best, lowest = [0], np.inf
    while True:
        inverse = np.linalg.pinv(triangle[:, kept])
        coefficients = inverse @ reduced
        error = unexplained + np.sum((reduced - triangle[:, kept] @ coefficients) ** 2)
        effective_parameters = len(kept) + penalty * (len(kept) - 1) / 2
        gcv = (
            error / size / (1 - effective_parameters / size) ** 2
            if effective_parameters < size
            else np.inf
        )
        if gcv <= lowest:
            best, lowest = kept.copy(), float(gcv)
        if len(kept) == 1:
            return best, lowest
        del kept[1 + np.argmin((coefficients**2 / (inverse**2).sum(axis=1))[1:])]


@kernel(fastmath=True)
def _best_knot(
    basis: np.ndarray,
    used: int,
    residual: np.ndarray,
    parent: np.ndarray,
    column: np.ndarray,
    descending: np.ndarray,
    min_span: int,
    end_span: int,
) -> tuple[float, int]:
    """Return the fall in squared error from the best pair of hinges, and the row of their knot.

    The pair spans the same space as the straight term ``parent * column`` and one hinge. Moving
    the knot down updates running sums, so all knots together cost one pass over the rows. The row
    is -1 if no hinge improves on the straight term.

    Parameters
    ----------
    basis
        Rows by terms. The first ``used`` terms are orthonormal, and the next is scratch space.
    descending
        The rows from the largest value of ``column`` down.
    """
    size = len(descending)
    overlap, length, along = np.zeros(used + 1), 0.0, 0.0
    for row in range(size):
        value = parent[row] * column[row]
        length += value * value
        along += value * residual[row]
        for term in range(used):
            overlap[term] += value * basis[row, term]
    outside = length - (overlap * overlap).sum()
    scale = 1 / np.sqrt(outside) if outside > LEAST_NEW_SHARE * length else 0.0
    along *= scale
    for row in range(size):
        value = parent[row] * column[row]
        for term in range(used):
            value -= overlap[term] * basis[row, term]
        basis[row, used] = value * scale

    # The candidate knots are evenly spaced in rank, and centred between the two ends.
    room = max(size - 2 * end_span, 0)
    spare = room if room <= min_span else (room % min_span or min_span)
    first = max(end_span + spare // 2, 1)
    slope, overlap = np.zeros(used + 1), np.zeros(used + 1)
    weight = moment = length = pull = cross = best = 0.0
    best_row, wait = -1, first
    share = EARLY_SHARE if used + (scale > 0) < EARLY_TERMS else LATE_SHARE
    for at in range(1, size - end_span):
        above, row = descending[at - 1], descending[at]
        step, value = column[above] - column[row], parent[above]
        weight += value * value
        length += step * (2 * moment + step * weight)
        moment += step * weight
        pull += value * (residual[above] - along * basis[above, used])
        cross += step * pull
        for term in range(used + 1):
            slope[term] += value * basis[above, term]
            overlap[term] += step * slope[term]
        wait -= value != 0
        if wait == 0:
            wait, spread = min_span, length - overlap[0] * overlap[0]
            outside = spread
            for term in range(1, used + 1):
                outside -= overlap[term] * overlap[term]
            if outside > share * spread > 0 and cross * cross > best * outside * (1 + 1e-9):
                best, best_row = cross * cross / outside, row
    return along * along + best, best_row
