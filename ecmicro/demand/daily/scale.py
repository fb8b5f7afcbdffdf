"""The scale on which demand is modelled."""

from typing import NamedTuple, Self

import numpy as np


class Scale(NamedTuple):
    """A Box-Cox transform about the mean, standardised. Power 0 is the log, 1 the identity."""

    mean: float
    unit: float
    spread: float
    power: float

    @classmethod
    def of(cls, demand: np.ndarray, power: float) -> Self:
        unit = float(np.abs(demand).mean()) or 1.0
        plain = cls(float(demand.mean()), unit, 1.0, power)
        return plain._replace(spread=max(float(plain.forward(demand).std()), 1e-9))

    def forward(self, demand: np.ndarray) -> np.ndarray:
        ratio = 1 + (demand - self.mean) / self.unit
        return ((ratio**self.power - 1) / self.power if self.power else np.log(ratio)) / self.spread

    def back(self, values: np.ndarray) -> np.ndarray:
        return self.mean + self.unit * (self._ratio(values) - 1)

    def slope(self, values: np.ndarray) -> np.ndarray:
        """Return the demand that one more unit of the scale adds."""
        return self.unit * self.spread * self._ratio(values) ** (1 - self.power)

    def expected(self, values: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """Return the mean demand, which curvature lifts above that of the mean on this scale."""
        return (self.back(values - sd) + self.back(values + sd)) / 2

    def _ratio(self, values: np.ndarray) -> np.ndarray:
        if not self.power:
            return np.exp(values * self.spread)
        base = 1 + self.power * self.spread * values
        return base if self.power == 1 else base.clip(0) ** (1 / self.power)
