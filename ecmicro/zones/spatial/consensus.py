"""The default method: contiguity-constrained consensus clustering over bootstrapped years."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2

from ecmicro.core.errors import InputError
from ecmicro.core.neighbours import adjacency
from ecmicro.core.parallel import map_parallel
from ecmicro.zones.problem import Problem
from ecmicro.zones.spatial.annealing import Rules
from ecmicro.zones.spatial.chunks import AREAS, HOUSEHOLDS, WEIGHT, ChunkMap
from ecmicro.zones.spatial.search import improve, recombine, search


class Effort(NamedTuple):
    """How many resamples are zoned, and how many of those are bred for how long."""

    resamples: int
    population: int
    generations: int


# Small maps get more effort, since it costs them a second and they are the least stable.
FULL_EFFORT, LARGE_EFFORT, QUICK_EFFORT = Effort(24, 12, 14), Effort(20, 4, 3), Effort(12, 2, 2)
FULL_EFFORT_AREAS = 2_000
ROUNDS = 5

# Costs are multiples of the misfit of a typical area, so they suit clean and noisy data alike.
BORDER_COST, DISAGREEMENT_COST, OUTLIER_DISTANCE = 0.45, 0.3, 25.0
# A piece must explain this share of all misfit, and at least so many areas' worth of it. A stated
# cap says that small pieces are acceptable.
PIECE_SHARE, SMALLEST_PIECE, SMALLEST_PIECE_UNDER_A_CAP = 0.005, 6.0, 1.0
SMALLEST_ZONE_SHARE = 0.1
# Of a chi-squared variable with one or two degrees of freedom, roughly.
MEDIAN_OVER_MEAN = 0.62
NEGLIGIBLE = 1e-9


def cluster_spatial(problem: Problem) -> np.ndarray:
    """Zone each resample of the years, then find the zoning that fits and agrees with them best."""
    seasons = problem.territory.seasons
    features = problem.features(seasons.typical)
    chunks = _chunk_map(problem, features, _typical_misfit(problem, features, problem.weights))
    # Measured again, so that the outlying areas, now down-weighted, do not inflate it.
    misfit = _typical_misfit(problem, features, chunks.amounts[:, WEIGHT])
    # Where profiles vary in few directions, k-means fits their noise too, and borders come cheap.
    misfit = max(misfit, _nugget(problem, features))
    rules = _rules(problem, chunks, misfit)
    effort = LARGE_EFFORT if len(features) > FULL_EFFORT_AREAS else FULL_EFFORT
    effort = QUICK_EFFORT if problem.quick else effort
    breeder, *generators = problem.generators(1 + effort.resamples)

    def zone_resample(rng: np.random.Generator) -> np.ndarray:
        profiles = np.ascontiguousarray(problem.features(seasons.resampled(rng)))
        return search(chunks._replace(profiles=profiles), rules, ROUNDS, rng)

    resampled = map_parallel(zone_resample, generators)
    consensus = _consensus_embedding(resampled, rules.n_zones) * np.sqrt(DISAGREEMENT_COST * misfit)
    chunks = chunks._replace(profiles=np.ascontiguousarray(np.hstack([features, consensus])))
    starts = map_parallel(lambda zones: improve(chunks, zones, rules, 0, breeder), resampled)
    starts.sort(key=lambda start: start[1])
    zones = _bred(chunks, starts[: effort.population], rules, effort.generations, breeder)
    _require_floors(zones, chunks, rules)
    # Land without any data has no zone of its own, so it is left to its neighbours.
    pieces = problem.territory.neighbours.pieces(zones)
    informed = np.bincount(pieces, problem.territory.has_data) > 0
    return np.where(informed[pieces], zones, -1)


def _bred(
    chunks: ChunkMap,
    population: list[tuple[np.ndarray, float]],
    rules: Rules,
    generations: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the cheapest zoning once each has, in every generation, been crossed with another."""
    size = len(population)
    for _ in range(generations):
        mates = (np.arange(size) + rng.integers(1, size, size)) % size
        jobs = [
            (population[i][0], population[mate][0], rules, own)
            for i, (mate, own) in enumerate(zip(mates, rng.spawn(size), strict=True))
        ]
        offspring = map_parallel(lambda job: recombine(chunks, *job), jobs)
        pairs = zip(population, offspring, strict=True)
        population = [min(pair, key=lambda each: each[1]) for pair in pairs]
    return min(population, key=lambda each: each[1])[0]


def _typical_misfit(problem: Problem, features: np.ndarray, weights: np.ndarray) -> float:
    """Return the mean squared distance that k-means leaves, which no connected zoning beats."""
    rng = np.random.default_rng(problem.settings.seed)
    rows = np.flatnonzero(problem.territory.has_data)
    rows = rows[:: len(rows) // 5_000 + 1]
    sample, weights = features[rows], weights[rows] + NEGLIGIBLE
    misfits = []
    for _ in range(4):
        # An empty cluster only makes this start a poor one.
        with warnings.catch_warnings(action="ignore"):
            count = min(problem.settings.n_zones, len(np.unique(sample, axis=0)))
            centres, labels = kmeans2(sample, count, minit="++", rng=rng)
        misfits.append(np.average(np.square(sample - centres[labels]).sum(axis=1), weights=weights))
    return max(float(min(misfits)), 1e-4)


def _nugget(problem: Problem, features: np.ndarray) -> float:
    """Return a robust estimate of the variance that an area does not share with its neighbours."""
    pairs = problem.territory.neighbours.contacts
    here, there = pairs[problem.territory.has_data[pairs].all(axis=1)].T
    semivariances = np.square(features[here] - features[there]).sum(axis=1) / 2
    if not len(here):
        return 0.0
    # Noise in many directions has a median close to its mean, which then is the better estimate.
    return float(min(np.median(semivariances) / MEDIAN_OVER_MEAN, semivariances.mean()))


def _chunk_map(problem: Problem, features: np.ndarray, misfit: float) -> ChunkMap:
    territory = problem.territory
    has_data, seasons = territory.has_data, territory.seasons
    spread = seasons.typical[has_data].var(axis=0).mean() + NEGLIGIBLE**2
    # An area is down-weighted where its years disagree, or where it has only a few months.
    reliability = 1 / (1 + seasons.noise / spread)
    # So is a spatial outlier, which resembles none of its neighbours and must not seed a zone.
    pairs = territory.neighbours.contacts
    pairs = pairs[has_data[pairs].all(axis=1)]
    nearest = np.full(len(features), np.inf)
    distance = np.square(features[pairs[:, 0]] - features[pairs[:, 1]]).sum(axis=1)
    np.minimum.at(nearest, pairs.ravel(), distance.repeat(2))
    nearest[np.isinf(nearest)] = 0
    reliability /= np.maximum(1, nearest / (OUTLIER_DISTANCE * misfit))
    weights = problem.weights * reliability
    weights = np.maximum(weights / (weights[has_data].mean() or 1), NEGLIGIBLE)
    households = np.zeros(len(features))
    if problem.settings.min_households:
        households = territory.require_households("A floor on households")
    graph = adjacency(len(features), territory.neighbours.contacts)
    return ChunkMap(
        graph.indptr.astype(np.int32),
        graph.indices.astype(np.int32),
        graph.data,
        features,
        np.column_stack([weights, has_data, households]),
    )


def _rules(problem: Problem, chunks: ChunkMap, misfit: float) -> Rules:
    settings = problem.settings
    areas, households = chunks.amounts[:, [AREAS, HOUSEHOLDS]].sum(axis=0)
    even_share = areas // settings.n_zones
    min_areas = settings.min_areas or min(max(2, int(SMALLEST_ZONE_SHARE * even_share)), even_share)
    floors = {"areas": (min_areas, areas), "households": (settings.min_households or 0, households)}
    for name, (floor, total) in floors.items():
        if floor * settings.n_zones > total:
            raise InputError(
                f"{settings.n_zones} zones of at least {floor:,.0f} {name} need more than the "
                f"{total:,.0f} that there are. Lower the floor or ask for fewer zones."
            )
    # On a finer map of the same land, misfit grows with the areas but borders with their root.
    fineness = max(1.0, areas / 1_000)
    smallest_piece = SMALLEST_PIECE_UNDER_A_CAP if settings.max_pieces else SMALLEST_PIECE
    return Rules(
        n_zones=int(settings.n_zones),
        most_pieces=int(settings.piece_cap + problem.territory.neighbours.land_masses.max()),
        border_cost=float(settings.compactness * BORDER_COST * misfit * fineness**0.25),
        piece_cost=float(misfit * max(PIECE_SHARE * areas, smallest_piece)),
        min_areas=float(max(min_areas, 1)),
        min_households=float(settings.min_households or 0),
        shortfall_cost=float(areas * (1 + settings.compactness)),
    )


def _consensus_embedding(resampled: list[np.ndarray], n_zones: int) -> np.ndarray:
    """Embed the co-association matrix: squared distance grows as resamples separate two areas."""
    columns = (np.array(resampled) + n_zones * np.arange(len(resampled))[:, None]).T
    size, width = len(columns), n_zones * len(resampled)
    member = sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), np.arange(size + 1) * len(resampled)),
        (size, width),
    )
    sizes = member.sum(axis=0)
    _, axes = np.linalg.eigh((member.T @ member).toarray() - np.outer(sizes, sizes) / size)
    return member @ axes[:, -2 * n_zones :] / np.sqrt(len(resampled))


def _require_floors(zones: np.ndarray, chunks: ChunkMap, rules: Rules) -> None:
    for column, floor in ((AREAS, rules.min_areas), (HOUSEHOLDS, rules.min_households)):
        if np.bincount(zones, chunks.amounts[:, column]).min() < floor * (1 - NEGLIGIBLE):
            name = "areas" if column == AREAS else "households"
            raise InputError(
                f"No connected zoning was found with {floor:,.0f} {name} in every zone. Lower the "
                "floor, allow more pieces or ask for fewer zones."
            )
