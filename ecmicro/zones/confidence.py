"""The probability that each area's zone is right: the posterior of a hidden Potts model.

An area's profile is its zone's mean plus noise, and neighbours tend to share a zone. A Gibbs
sampler draws the zones, their means and the noise in turn. Unlike repeated searches, it costs a
fraction of one search, and it counts an area's lasting quirks as noise, which no resampling of the
years can.

Besag (1986), On the statistical analysis of dirty pictures, Journal of the Royal Statistical
Society B 48.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ecmicro.core.kernels import kernel
from ecmicro.core.neighbours import adjacency
from ecmicro.zones.scores import zone_means
from ecmicro.zones.territory import Territory

STEPS, BURN_IN, SWEEPS = 40, 20, 5
# A large map says more in each draw, so it needs fewer chains.
MOST_CHAINS, FEWEST_CHAINS, AREAS_OF_ALL_CHAINS = 12, 2, 24_000
# The pull of one neighbour, in log odds, where areas have six. Above the most, borders freeze.
WEAK_PULL, USUAL_PULL, MOST_PULL = 0.2, 0.7, 0.9
# On a small map, a border that is the shortest is less surely the true one. At this many areas the
# most pull is halved.
SMALL_MAP = 40
# Where the pattern is only this many times the noise, the zones may be the noise's own. Chains then
# melt them, under a weak pull: all of them at the lower figure, and none at the higher.
MELTING_STEPS, DOUBTFUL_SIGNAL = 15, (2.0, 3.0)
# Areas differ in how noisy they are, so residuals follow Student's t.
RESIDUAL_DOF = 4
# The most that unlike means count against pairing two zones, in even shares of the areas.
MOST_UNLIKENESS = 6.0


def zone_confidence(
    territory: Territory,
    codes: np.ndarray,
    features: np.ndarray,
    seed: int = 0,
    *,
    drawn: bool = True,
    asked: np.ndarray | None = None,
) -> np.ndarray:
    """Return the probability that each area belongs to its zone; 0 for an area without data.

    Parameters
    ----------
    codes
        Each area's zone, counted from 0.
    features
        What the zones are alike in: a row for each area.
    drawn
        Whether the zones were drawn from these features, so that their means are in doubt too.
        A zone that was given has the mean of the areas that it was given.
    asked
        For each area, the zone whose probability is wanted, if not its own.
    """
    has_data = territory.has_data
    features = _on_spatial_axes(territory, features)
    if not codes.any():
        return has_data.astype(float)
    if not features.size:
        return has_data / (codes.max() + 1)
    asked = codes if asked is None else asked
    centres = zone_means(features, codes, has_data.astype(float))
    kept, total = np.zeros(len(codes)), 0
    for zones, means in _draws(territory, codes, features, np.random.default_rng(seed), drawn):
        kept += (_counterparts(codes, centres, zones, means)[zones] if drawn else zones) == asked
        total += 1
    return has_data * kept / total


def _counterparts(
    codes: np.ndarray, centres: np.ndarray, zones: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """Pair each zone of a draw with one of ours that shares its areas and resembles its mean.

    Where two of ours split one true zone, overlap alone would pick either. But a zone's number
    stands for its seasons, so the one that is on the side of the missing zone takes that one.
    """
    count = len(means)
    overlap = np.bincount(zones * count + codes, minlength=count**2).reshape(count, count)
    spacing = np.partition(cdist(means, means, "sqeuclidean"), 1, axis=1)[:, 1].mean() + 1e-12
    unlikeness = np.minimum(cdist(means, centres, "sqeuclidean") / spacing, MOST_UNLIKENESS)
    return linear_sum_assignment(unlikeness - overlap * count / len(codes))[1]


def _on_spatial_axes(territory: Territory, features: np.ndarray) -> np.ndarray:
    """Rotate the features so that what neighbours share lies on few axes, and the rest is noise."""
    has_data = territory.has_data
    about = (features - features[has_data].mean(axis=0)) * has_data[:, None]
    variances, axes = np.linalg.eigh(about.T @ about)
    about = about @ axes[:, variances > max(1e-9 * variances[-1], 1e-20)]
    if not about.size:
        return about
    shared = about.T @ (adjacency(len(about), territory.neighbours.contacts) @ about)
    about = about @ np.linalg.eigh(shared)[1]
    # An eigenvector's sign is arbitrary, and must not carry rounding into the draws.
    return about * np.copysign(1, np.sum(about**3, axis=0)) / about[has_data].std()


def _precisions(territory: Territory, codes: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return each area's expected precision: low if it fits no zone, or has few months."""
    has_data, axes = territory.has_data, features.shape[1]
    residuals = features - zone_means(features, codes, has_data.astype(float))[codes]
    covariance = residuals[has_data].T @ residuals[has_data] / has_data.sum()
    covariance += (0.05 * np.trace(covariance) / axes + 1e-12) * np.eye(axes)
    distance = np.sum(residuals @ np.linalg.inv(covariance) * residuals, axis=1)
    distance *= axes / (np.median(distance[has_data]) + 1e-12)
    months = territory.seasons.observed.sum(axis=(1, 2))
    coverage = np.minimum(months / np.median(months[has_data]), 1)
    return has_data * coverage * (RESIDUAL_DOF + axes) / (RESIDUAL_DOF + distance)


def _signal_to_noise(territory: Territory, codes: np.ndarray, values: np.ndarray) -> float:
    """Return the standard deviation of the pattern over that between neighbours in a zone."""
    pairs = territory.neighbours.contacts
    here, there = pairs[territory.has_data[pairs].all(axis=1)].T
    steps = (values[here] - values[there])[codes[here] == codes[there]]
    noise = np.square(steps).sum() / (2 * max(len(steps), 1)) + 1e-20
    return float(np.sqrt(max(values[territory.has_data].var() / noise - 1, 0)))


def _draws(
    territory: Territory,
    codes: np.ndarray,
    features: np.ndarray,
    rng: np.random.Generator,
    drawn: bool,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each chain's zones and their means, at each step after the burn-in."""
    size, count = len(codes), int(codes.max()) + 1
    chains = int(np.clip(AREAS_OF_ALL_CHAINS // size, FEWEST_CHAINS, MOST_CHAINS))
    graph = adjacency(size, territory.neighbours.contacts)
    starts, neighbours = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    per_neighbour = 6 / max(graph.nnz / size, 4)
    melted = np.zeros(chains, bool)
    if drawn:
        signal = _signal_to_noise(territory, codes, features[:, -1])
        melted[: round(chains * np.interp(signal, DOUBTFUL_SIGNAL, (1, 0)))] = True
    # A clear pattern can often be divided in another way as well, which a free chain drifts to
    # although the zones are sound. So half of those chains take their means from the zones drawn.
    free = melted | (drawn & (np.arange(chains) % 2 == 0))
    precisions = _precisions(territory, codes, features)
    # The last column makes a zone's sum of these rows end in its total precision.
    weighted = precisions[:, None] * np.column_stack([features, np.ones(size)])
    scatter, dof = weighted[:, :-1].T @ features, max(territory.has_data.sum() - count, 1)
    zones = np.tile(codes.astype(np.int64), (chains, 1))
    most_pull = MOST_PULL * size / (size + SMALL_MAP)
    pull = np.full(chains, min(USUAL_PULL, most_pull))
    prior = np.tile(features[territory.has_data].var(axis=0), (chains, 1, 1))
    for step in range(STEPS):
        members = np.where(free[:, None], zones, codes)
        sums, borders = _tally(starts, neighbours, weighted, members, count)
        means, prior, noise = _draw_means(sums, borders, scatter, dof, prior, rng)
        if step < MELTING_STEPS:
            pull[melted] = np.interp(
                step, (0, MELTING_STEPS), (WEAK_PULL, min(USUAL_PULL, most_pull))
            )
        terms = np.concatenate([means, -np.square(means).sum(axis=2, keepdims=True) / 2], axis=2)
        for chain in range(chains):
            odds = (terms[chain] / noise[chain]) @ weighted.T
            odds = np.exp(np.maximum(odds - odds.max(axis=0), -50), dtype=np.float32)
            uniforms = rng.random((SWEEPS, size), np.float32)
            change = _sweep(
                starts, neighbours, odds, zones[chain], pull[chain] * per_neighbour, uniforms
            )
            pull[chain] = min(max(pull[chain] + min(max(change, -0.2), 0.2), 0), most_pull)
        if step >= BURN_IN:
            yield from zip(zones, means, strict=True)


def _draw_means(
    sums: np.ndarray,
    borders: np.ndarray,
    scatter: np.ndarray,
    dof: int,
    prior: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each chain's zone means, their prior variance on each axis, and the noise variance.

    The prior shrinks the means on the axes where zones do not differ, which would otherwise fit the
    noise. Only the noise in the direction from one zone to the next can misplace an area.
    """
    totals, weights = sums[..., :-1], sums[..., -1:]
    centres = totals / np.maximum(weights, 1e-12)
    covariance = (scatter - np.swapaxes(centres, 1, 2) @ totals) / dof
    covariance += 1e-9 * np.eye(len(scatter))
    variances = np.diagonal(covariance, axis1=1, axis2=2)[:, None]
    spread = 1 / (weights / variances + 1 / prior)
    means = spread * totals / variances + np.sqrt(spread) * rng.standard_normal(totals.shape)
    squares = np.square(means).sum(axis=1, keepdims=True) + 0.02 * variances
    prior = squares / rng.chisquare(means.shape[1] + 1, squares.shape)
    transposed = np.swapaxes(centres, 1, 2)
    along = _distances(centres @ covariance @ transposed) / _distances(centres @ transposed)
    # Zones that meet nowhere still have a direction between them.
    borders = (borders + 1e-6) * (1 - np.eye(means.shape[1]))
    return means, prior, np.sum(along * borders, axis=(1, 2)) / borders.sum(axis=(1, 2))


def _distances(products: np.ndarray) -> np.ndarray:
    """Turn matrices of inner products into ones of squared distances, none quite 0."""
    squares = np.diagonal(products, axis1=1, axis2=2)
    return np.maximum(squares[:, None] + squares[:, :, None] - 2 * products, 1e-12)


@kernel()
def _tally(
    starts: np.ndarray, neighbours: np.ndarray, rows: np.ndarray, zones: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each chain's sums of the rows by zone, and its contacts between each two zones."""
    sums = np.zeros((len(zones), count, rows.shape[1]))
    borders = np.zeros((len(zones), count, count))
    for chain in range(len(zones)):
        for area in range(len(rows)):
            zone = zones[chain, area]
            for column in range(rows.shape[1]):
                sums[chain, zone, column] += rows[area, column]
            for edge in range(starts[area], starts[area + 1]):
                if zones[chain, neighbours[edge]] != zone:
                    borders[chain, zone, zones[chain, neighbours[edge]]] += 1
    return sums, borders


@kernel(fastmath=True, error_model="numpy")
def _sweep(
    starts: np.ndarray,
    neighbours: np.ndarray,
    odds: np.ndarray,
    zones: np.ndarray,
    pull: float,
    uniforms: np.ndarray,
) -> float:
    """Redraw every area's zone in place, once for each row of ``uniforms``.

    ``odds`` is the likelihood, zones by areas. Returns a Newton step towards the pull that
    maximises the pseudo-likelihood of the zones.
    """
    count, size = odds.shape
    sizes, around, chances = np.zeros(count), np.zeros(count, np.int64), np.zeros(count)
    for area in range(size):
        sizes[zones[area]] += 1
    # The Potts prior alone shrinks a small zone to nothing. This holds it at any size of map.
    support = np.sqrt(size / count)
    joining, staying, powers = np.zeros(count), np.zeros(count), np.zeros(32)
    for zone in range(count):
        joining[zone] = np.exp(min(support / (sizes[zone] + 0.5), 50))
        staying[zone] = np.exp(min(support / abs(sizes[zone] - 0.5), 50))
    for number in range(len(powers)):
        powers[number] = np.exp(pull * number)
    score, information = 0.0, 1e-9
    for sweep in range(len(uniforms)):
        for area in range(size):
            old = zones[area]
            for edge in range(starts[area], min(starts[area + 1], starts[area] + len(powers) - 1)):
                around[zones[neighbours[edge]]] += 1
            if sweep == len(uniforms) - 1:
                total, first, second = 0.0, 0.0, 0.0
                for zone in range(count):
                    total += powers[around[zone]]
                    first += powers[around[zone]] * around[zone]
                    second += powers[around[zone]] * around[zone] ** 2
                score += around[old] - first / total
                information += second / total - (first / total) ** 2
            total = 0.0
            for zone in range(count):
                held = staying[zone] if zone == old else joining[zone]
                total += odds[zone, area] * powers[around[zone]] * held
                chances[zone], around[zone] = total, 0
            new = 0
            while new < count - 1 and chances[new] <= uniforms[sweep, area] * total:
                new += 1
            if new != old and sizes[old] > 1:
                zones[area] = new
                sizes[old] -= 1
                sizes[new] += 1
                joining[old], staying[new] = staying[old], joining[new]
                staying[old] = np.exp(min(support / (sizes[old] - 0.5), 50))
                joining[new] = np.exp(min(support / (sizes[new] + 0.5), 50))
    return score / information
