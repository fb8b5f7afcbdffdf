"""How well zones fit, and how alike two zonings are."""

import numpy as np
import pandas as pd
from scipy import sparse


def zone_means(
    values: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the mean row of each zone, for zones counted from 0."""
    weights = np.ones(len(codes)) if weights is None else weights
    members = sparse.csr_array((weights, (codes, np.arange(len(codes)))))
    return members @ values / np.maximum(members.sum(axis=1), 1e-300)[:, None]


def explained(values: np.ndarray, labels: np.ndarray) -> float:
    """Return the share of the variance of the rows that lies between zones."""
    values = values.reshape(len(values), -1)
    codes = pd.factorize(labels)[0]
    total = np.square(values - values.mean(axis=0)).sum()
    within = np.square(values - zone_means(values, codes)[codes]).sum()
    return float(1 - within / total) if total > 1e-20 else 0.0


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Return the adjusted Rand index: 1 for the same zones, about 0 for unrelated ones."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(first, second))


def matched_to(
    reference: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Rename ``labels`` one to one so that most areas keep their ``reference`` zone.

    Both count from 0. A zone without a counterpart becomes -1.
    """
    from scipy.optimize import linear_sum_assignment

    weights = np.ones(len(labels)) if weights is None else weights
    overlap = sparse.coo_array((weights, (labels, reference))).toarray()
    ours, theirs = linear_sum_assignment(overlap, maximize=True)
    names = np.full(len(overlap), -1)
    names[ours] = theirs
    return names[labels]
