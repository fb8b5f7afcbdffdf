"""From a regression's score to precipitation that keeps its dry days and its total."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# Less than this in a day or a month counts as dry.
DRY_MM = 0.1
STEPS = 12


class Amounts(NamedTuple):
    """The score at which it starts to rain, and the mean amount at some scores above that."""

    threshold: float
    scores: np.ndarray
    amounts: np.ndarray

    @classmethod
    def learn(cls, scores: np.ndarray, observed: np.ndarray) -> Amounts:
        """Calibrate on scores of times that the regression did not see."""
        dry = np.mean(observed < DRY_MM)
        threshold = float(np.quantile(scores, dry)) if dry else -np.inf
        order = np.argsort(scores)
        order = order[scores[order] > threshold]
        if not len(order):
            return cls(np.inf, np.zeros(1), np.zeros(1))
        groups = np.array_split(order, np.clip(len(order) // 15, 1, STEPS))
        centres = np.array([scores[group].mean() for group in groups])
        means = np.sort([observed[group].mean() for group in groups]).clip(DRY_MM)
        plain = cls(threshold, centres, means)
        # The rain that fell on days called dry goes to the days called wet.
        return plain._replace(amounts=means * observed.sum() / plain.apply(scores).sum())

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """Return the amount at each score, in a straight line above the wettest known."""
        amounts, middle = np.interp(scores, self.scores, self.amounts), len(self.scores) // 2 - 1
        rise = (self.amounts[-1] - self.amounts[middle]) / (
            self.scores[-1] - self.scores[middle] or 1
        )
        amounts += rise * (scores - self.scores[-1]).clip(0)
        return np.where(scores <= self.threshold, 0.0, amounts)
