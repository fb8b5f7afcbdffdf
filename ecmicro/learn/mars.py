"""Multivariate adaptive regression splines (Friedman, 1991)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ecmicro.errors import InputError
from ecmicro.learn.mars_knots import NEW_SHARE, best_knot

# The chance of fitting a run of noise, from which Friedman derives the spans between knots.
RUN_CHANCE = 0.05
ABOVE, BELOW, STRAIGHT = 1, -1, 0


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
        most = (
            min(max(2 * rows.shape[1], 20), 200) + 1 if self.max_terms is None else self.max_terms
        )
        penalty = 2 + (self.max_degree > 1) if self.penalty is None else self.penalty
        if min(self.max_degree, most) < 1 or min(penalty, self.threshold) < 0:
            raise InputError(
                "MARS needs max_degree and max_terms of at least 1, and a penalty and a threshold "
                "of at least 0."
            )
        target = target.astype(float)
        grown = _grow(rows, target, most, self.max_degree, self.threshold)
        design = _design(grown, rows)
        lengths = np.linalg.norm(design, axis=0)
        kept, self.gcv_ = _prune(design / lengths, target, penalty)
        self.terms_ = [grown[position] for position in kept]
        self.coefficients_ = np.linalg.lstsq((design / lengths)[:, kept], target)[0] / lengths[kept]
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


def _grow(
    rows: np.ndarray, target: np.ndarray, most: int, degree: int, threshold: float
) -> list[Term]:
    """Add the best pair of hinges, step by step, keeping an orthonormal basis of the terms."""
    size, width = rows.shape
    columns = np.ascontiguousarray((rows - rows.mean(axis=0)).T)
    descending = np.argsort(columns, axis=1, kind="stable")[:, ::-1].copy()
    end_span = int(3 - np.log2(RUN_CHANCE / width))
    basis, residual = np.zeros((size, most + 1)), target - target.mean()
    basis[:, 0] = size**-0.5
    total = residual @ residual
    terms: list[Term] = [()]
    searches: list[tuple[Term, int, tuple]] = []

    def offer_as_parent(term: Term, values: np.ndarray) -> None:
        count = np.count_nonzero(values)
        min_span = max(int(-np.log2(-np.log1p(-RUN_CHANCE) / (width * count)) / 2.5), 1)
        # A product has few rows near its edge, so its knots keep further from the ends.
        margin = max(min(end_span * (3 if term else 1), size // 2 - 1), 1)
        for column in sorted(set(range(width)) - {hinge.column for hinge in term}):
            search = (values, columns[column], descending[column], min_span, margin)
            searches.append((term, column, search))

    offer_as_parent((), np.ones(size))
    for _ in range((most - 1) // 2):
        found = [best_knot(basis, len(terms), residual, *search[2]) for search in searches]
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
            if new @ new > NEW_SHARE * (values @ values):
                basis[:, len(terms)] = new = new / np.linalg.norm(new)
                residual = residual - new * (new @ residual)
                terms.append(term)
                if len(term) < degree:
                    offer_as_parent(term, values)
        if residual @ residual <= threshold * total:
            break
    return terms


def _prune(design: np.ndarray, target: np.ndarray, penalty: float) -> tuple[list[int], float]:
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
        charge = len(kept) + penalty * (len(kept) - 1) / 2
        gcv = error / size / (1 - charge / size) ** 2 if charge < size else np.inf
        if gcv <= lowest:
            best, lowest = kept.copy(), float(gcv)
        if len(kept) == 1:
            return best, lowest
        del kept[1 + np.argmin((coefficients**2 / (inverse**2).sum(axis=1))[1:])]
