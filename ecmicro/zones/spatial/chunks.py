"""Graph coarsening: maps whose nodes are chunks of areas, by matching and contraction."""

from typing import NamedTuple

import numpy as np

from ecmicro.core.kernels import kernel

# Columns of `ChunkMap.amounts`.
WEIGHT, AREAS, HOUSEHOLDS = 0, 1, 2
MOST_PER_MERGE = 3


class ChunkMap(NamedTuple):
    """A graph in compressed rows, with what each node holds.

    Attributes
    ----------
    borders
        For each entry of ``neighbours``, the number of pairs of areas that touch across it.
    profiles
        The weighted mean of each chunk's areas.
    amounts
        Each chunk's weight in the fit, its areas with data, and its households.
    """

    starts: np.ndarray
    neighbours: np.ndarray
    borders: np.ndarray
    profiles: np.ndarray
    amounts: np.ndarray


@kernel(fastmath=True, inline="always")
def squared_distance(first: np.ndarray, i: int, second: np.ndarray, j: int) -> float:
    """Return the squared distance between row ``i`` of one array and row ``j`` of another."""
    total = 0.0
    for column in range(first.shape[1]):
        total += (first[i, column] - second[j, column]) ** 2
    return total


@kernel(fastmath=True, error_model="numpy")
def merge_similar(
    chunks: ChunkMap, within: np.ndarray, order: np.ndarray, border_cost: float
) -> np.ndarray:
    """Group each node, in the given order, with the neighbour that costs least to merge with.

    Only nodes with equal ``within`` are grouped. Returns each node's group, numbered from 0.
    """
    starts, neighbours, borders, profiles, amounts = chunks
    group = np.full(len(order), -1, np.int32)
    members = np.zeros(len(order), np.int32)
    count = 0
    for node in order:
        if group[node] >= 0:
            continue
        partner, least = -1, 1e300
        for edge in range(starts[node], starts[node + 1]):
            other = neighbours[edge]
            if within[other] == within[node]:
                ours, theirs = amounts[node, WEIGHT], amounts[other, WEIGHT]
                cost = ours * theirs / (ours + theirs)
                cost *= squared_distance(profiles, node, profiles, other)
                cost -= border_cost * borders[edge]
                if cost < least:
                    partner, least = other, cost
        if partner >= 0 and group[partner] >= 0 and members[group[partner]] < MOST_PER_MERGE:
            group[node] = group[partner]
            members[group[node]] += 1
            continue
        group[node], members[count] = count, 1
        if partner >= 0 and group[partner] < 0:
            group[partner], members[count] = count, 2
        count += 1
    return group


def contract(chunks: ChunkMap, group: np.ndarray) -> ChunkMap:
    """Return the map whose nodes are the groups."""
    return ChunkMap(*_contract(chunks, group, int(group.max()) + 1))


@kernel(fastmath=True, error_model="numpy")
def _contract(chunks: ChunkMap, group: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    starts, neighbours, borders, profiles, amounts = chunks
    new_profiles = np.zeros((count, profiles.shape[1]))
    new_amounts = np.zeros((count, amounts.shape[1]))
    first_member = np.full(count, -1, np.int32)
    next_member = np.full(len(group), -1, np.int32)
    for node in range(len(group)):
        home = group[node]
        next_member[node], first_member[home] = first_member[home], node
        for column in range(amounts.shape[1]):
            new_amounts[home, column] += amounts[node, column]
        share = amounts[node, WEIGHT] / new_amounts[home, WEIGHT]
        for column in range(profiles.shape[1]):
            new_profiles[home, column] += share * (
                profiles[node, column] - new_profiles[home, column]
            )
    new_starts = np.zeros(count + 1, np.int32)
    new_neighbours = np.zeros(len(neighbours), np.int32)
    new_borders = np.zeros(len(neighbours))
    slot = np.full(count, -1, np.int32)
    used = 0
    for home in range(count):
        node = first_member[home]
        while node >= 0:
            for edge in range(starts[node], starts[node + 1]):
                other = group[neighbours[edge]]
                if other != home:
                    if slot[other] < new_starts[home]:
                        slot[other], new_neighbours[used] = used, other
                        used += 1
                    new_borders[slot[other]] += borders[edge]
            node = next_member[node]
        new_starts[home + 1] = used
    return new_starts, new_neighbours[:used], new_borders[:used], new_profiles, new_amounts
