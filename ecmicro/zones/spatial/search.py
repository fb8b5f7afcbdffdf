"""Multilevel simulated annealing: anneal a coarsened graph, refine level by level, and repeat."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ecmicro.zones.scores import zone_means
from ecmicro.zones.spatial.annealing import Rules, anneal
from ecmicro.zones.spatial.chunks import AREAS, WEIGHT, ChunkMap, contract, merge_similar

SWEEPS = 15
MOST_SWEEPS = 120
COLD_SWEEPS = 3
MUTATED_SHARE = 0.5
# The first temperature of a map, as a share of the cost per node, and how far it then falls.
HEAT, COOLING = 0.4, 8
# The outline of the zones is settled on a map of about this size, whatever the number of areas.
OUTLINE_NODES = 1_200


@dataclass(frozen=True)
class Pyramid:
    """Maps from the finest to the coarsest, and each node's node on the next one."""

    maps: list[ChunkMap]
    parents: list[np.ndarray]
    top_zones: np.ndarray


def search(chunks: ChunkMap, rules: Rules, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """Return a zoning, found from a random start."""
    undivided = np.zeros(len(chunks.amounts), np.int32)
    fine = _pyramid(chunks, undivided, max(OUTLINE_NODES, 8 * _fewest_nodes(rules)), rules, rng)
    coarse = _pyramid(fine.maps[-1], fine.top_zones, _fewest_nodes(rules), rules, rng)
    zones, _ = _descend(coarse, _grown_from_seeds(coarse.maps[-1], rules, rng), rules, rng)
    zones, _ = improve(fine.maps[-1], zones, rules, rounds, rng)
    return _descend(fine, zones, rules, rng)[0] if fine.parents else zones


def improve(
    chunks: ChunkMap, zones: np.ndarray, rules: Rules, rounds: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return a zoning that costs no more than ``zones``, and its cost.

    Each round cuts the zones into new chunks, so that whole lobes can change sides in one move.
    Every other round also merges two zones and founds a new one.
    """
    zones = zones.copy()
    cost = anneal(chunks, zones, rules, np.zeros(COLD_SWEEPS), 0)
    for count in range(rounds):
        pyramid = _pyramid(chunks, zones, _fewest_nodes(rules), rules, rng)
        start = pyramid.top_zones.copy()
        if count % 2 == 0 and count < rounds - 1:
            _merge_and_split(pyramid.maps[-1], start, rules, rng)
        trial, trial_cost = _descend(pyramid, start, rules, rng)
        if trial_cost < cost - 1e-9:
            zones, cost = trial, trial_cost
    return zones, cost


def recombine(
    chunks: ChunkMap, zones: np.ndarray, other: np.ndarray, rules: Rules, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return an offspring of two zonings, and its cost.

    No chunk crosses a border of either, so each stretch of land on which they differ can change
    sides in one move. The operator is that of Sanders and Schulz (2012) for graph partitioning.
    """
    pyramid = _pyramid(chunks, zones * rules.n_zones + other, _fewest_nodes(rules), rules, rng)
    start = pyramid.top_zones // rules.n_zones
    if rng.random() < MUTATED_SHARE:
        _merge_and_split(pyramid.maps[-1], start, rules, rng)
    return improve(chunks, _descend(pyramid, start, rules, rng)[0], rules, 1, rng)


def _merge_and_split(
    chunks: ChunkMap, zones: np.ndarray, rules: Rules, rng: np.random.Generator
) -> None:
    """Merge two adjoining zones that are alike, and restart one of them where the fit is poor."""
    weights = chunks.amounts[:, WEIGHT]
    totals, means = np.bincount(zones, weights), zone_means(chunks.profiles, zones, weights)
    here, there = zones.repeat(np.diff(chunks.starts)), zones[chunks.neighbours]
    first, second = np.divmod(
        np.unique((here * rules.n_zones + there)[here < there]), rules.n_zones
    )
    if not len(first):
        return
    loss = np.square(means[first] - means[second]).sum(axis=1) / (
        1 / totals[first] + 1 / totals[second]
    )
    pair = np.argmin(loss * rng.lognormal(0, 0.7, len(loss)))
    misfit = weights * np.square(chunks.profiles - means[zones]).sum(axis=1)
    zones[zones == second[pair]] = first[pair]
    misfit[np.bincount(zones)[zones] == 1] = -1
    zones[np.argmax(misfit * rng.exponential(size=len(zones)))] = second[pair]


def _fewest_nodes(rules: Rules) -> int:
    return max(4 * rules.n_zones, 2 * rules.most_pieces)


def _pyramid(
    chunks: ChunkMap, zones: np.ndarray, top_size: int, rules: Rules, rng: np.random.Generator
) -> Pyramid:
    """Coarsen the map to about ``top_size`` nodes, never merging across a zone's boundary."""
    maps, parents = [chunks], []
    while len(zones) > top_size:
        parent = merge_similar(maps[-1], zones, rng.permutation(len(zones)), rules.border_cost)
        size = parent.max() + 1
        coarser = contract(maps[-1], parent)
        if size > 0.95 * len(zones) or np.count_nonzero(coarser.amounts[:, AREAS]) < rules.n_zones:
            break
        coarser_zones = np.empty(size, np.int32)
        coarser_zones[parent] = zones
        zones = coarser_zones
        maps.append(coarser)
        parents.append(parent)
    return Pyramid(maps, parents, zones)


def _descend(
    pyramid: Pyramid, zones: np.ndarray, rules: Rules, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    unfloored = rules._replace(shortfall_cost=0.0)
    for level, chunks in reversed(list(enumerate(pyramid.maps))):
        heat = HEAT * anneal(chunks, zones, unfloored, np.zeros(0), 0) / len(zones)
        # Sweeps of a coarse map are cheap, and its moves matter most.
        sweeps = min(int(SWEEPS * np.sqrt(len(pyramid.maps[0].amounts) / len(zones))), MOST_SWEEPS)
        cooling = heat * float(COOLING) ** -np.linspace(0, 1, sweeps)
        temperatures = np.concatenate([cooling, np.zeros(COLD_SWEEPS)])
        cost = anneal(chunks, zones, rules, temperatures, int(rng.integers(1 << 31)))
        if level:
            zones = zones[pyramid.parents[level - 1]]
    return zones, cost


def _grown_from_seeds(chunks: ChunkMap, rules: Rules, rng: np.random.Generator) -> np.ndarray:
    """Give each node the zone of the nearest of a few random nodes: one piece for each."""
    size, areas = len(chunks.amounts), chunks.amounts[:, AREAS]
    seeds = rng.choice(size, rules.n_zones, replace=False, p=areas / areas.sum())
    graph = sparse.csr_array((chunks.borders, chunks.neighbours, chunks.starts), shape=(size, size))
    *_, nearest = csgraph.dijkstra(
        graph, indices=seeds, unweighted=True, min_only=True, return_predecessors=True
    )
    zone_of = np.zeros(size, np.int32)
    zone_of[seeds] = np.arange(rules.n_zones)
    return np.where(nearest >= 0, zone_of[nearest.clip(0)], np.int32(0))
