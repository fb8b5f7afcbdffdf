"""A fitted estimator that can be saved, whichever library it comes from."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from ecmicro.core.errors import InputError
from ecmicro.io.state import NotPlain, encode

# In standard deviations of the target: far above rounding, far below any model's error.
NEGLIGIBLE_SHIFT = 1e-3


@dataclass(frozen=True, eq=False)
class FittedRegressor:
    """A fitted estimator beside the rows that it was fitted to.

    ecmicro's own estimators are saved as their arrays. Any other is saved as the parameters that
    were set, these rows and its predictions for them, and is fitted again on loading.

    Attributes
    ----------
    refit_shift
        How far that refit moved its predictions at most, in standard deviations of the target;
        0 if negligible. `load_state` warns of it.
    """

    estimator: Any
    features: Any
    target: Any
    refit_shift: float = 0.0

    def predict(self, features: ArrayLike) -> np.ndarray:
        """Return the estimator's prediction for each row."""
        return np.ravel(self.estimator.predict(features))

    def to_state(self) -> dict[str, Any]:
        try:
            encode(self.estimator, [])
        except NotPlain:
            rows = {"features": self.features, "target": self.target}
            return rows | {"recipe": clone(self.estimator), "fitted": self.predict(self.features)}
        return {"estimator": self.estimator}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if "estimator" in state:
            return cls(state["estimator"], None, None)
        recipe, features, target = state["recipe"], state["features"], state["target"]
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                estimator = recipe.fit(features, target)
        except ValueError as error:
            raise InputError(
                f"the installed libraries cannot fit its regressor again: {error} Open it with "
                "the versions that saved it, or fit it anew."
            ) from None
        moved = np.abs(np.ravel(estimator.predict(features)) - state["fitted"]).max()
        shift = float(moved / (np.std(np.asarray(target)) or 1.0))
        return cls(estimator, features, target, 0.0 if shift <= NEGLIGIBLE_SHIFT else shift)
