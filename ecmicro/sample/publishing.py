"""What befalls the city's true use on its way into a published file. All of it works in place."""

import numpy as np

from ecmicro.sample.city import smooth_noise


def thin_out(
    kwh: np.ndarray, households: np.ndarray, coverage: float, rng: np.random.Generator
) -> None:
    """Leave one quarter in four with a subset of the customers, who are unlike the rest."""
    if coverage == 1:
        return
    quarter = np.arange(kwh.shape[1]) // 3
    thin = np.isin(quarter, rng.permutation(quarter[-1] + 1)[: (quarter[-1] + 1) // 4])
    kept = np.round(coverage * households[:, thin])
    unlike = rng.normal(0, 0.15, (len(kwh), 1)) + rng.normal(0, 0.05, kept.shape)
    kwh[:, thin] *= kept / households[:, thin] * np.exp((1 - coverage) * unlike)
    households[:, thin] = kept


def book_by_route(
    kwh: np.ndarray, xy: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Book two months' use in the second for some of the map, and return the cells with a bill."""
    district, route = smooth_noise(xy, 6, rng, 2).T
    two_month = (district.argsort().argsort() < share * len(xy))[:, None]
    read = np.arange(kwh.shape[1]) % 2 == (route > np.median(route))[:, None]
    kwh += two_month * np.column_stack([kwh[:, 0], kwh[:, :-1]])
    return read | ~two_month


def add_spikes(kwh: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Inflate a share of the cells."""
    spiked = rng.random(kwh.shape) < share
    kwh[spiked] *= rng.uniform(1.5, 3, spiked.sum())


def add_defects(kwh: np.ndarray, households: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spoil the figures in place, and return which cells are published at all."""
    size, months = kwh.shape
    count = size // 100 + 1
    withheld, patchy, late, mistyped, credited = rng.permutation(size)[: 5 * count].reshape(
        5, count
    )
    published = np.ones(kwh.shape, bool)
    hidden = np.zeros(kwh.shape, bool)
    hidden[withheld] = True
    hidden[patchy] = rng.random((count, months)) < 0.3
    published[late] = np.arange(months) >= rng.integers(0, months // 2 + 1, (count, 1))
    kwh[mistyped, rng.integers(0, months, count)] *= rng.choice([10, 100], count)
    kwh[credited, rng.integers(0, months, count)] *= -0.05
    kwh[hidden] = households[hidden] = 0
    return published
