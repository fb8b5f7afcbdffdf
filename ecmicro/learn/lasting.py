"""A fitted estimator that can be saved, whichever library it comes from."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from ecmicro.errors import InputError
from ecmicro.io.state import NotPlain, encode

# In standard deviations of the target: far above rounding, far below any model's error.
MOST_DRIFT = 1e-3


@dataclass(frozen=True, eq=False)
class Lasting:
    """A fitted estimator beside the rows that it was fitted to.

    ecmicro's own estimators are saved as their arrays. Any other is saved as its public
    parameters, these rows and its predictions for them. Loading fits it again, and refuses it if
    the predictions have moved, so a new release of its library cannot change results in silence.
    """

    estimator: Any
    features: Any
    target: Any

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
        features, target = state["features"], state["target"]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = cls(state["recipe"].fit(features, target), features, target)
        drift = np.abs(model.predict(features) - state["fitted"]).max()
        if not drift <= MOST_DRIFT * np.std(np.asarray(target)) + 1e-9:
            raise InputError(
                f"its predictions differ by up to {drift:.3g} from those that were saved: a "
                "library has changed or the estimator had no random_state. Fit and save it again."
            )
        return model
