"""Simulated annealing that moves chunks between zones, within the cap on pieces."""

from typing import NamedTuple

import numpy as np

from ecmicro.core.kernels import kernel
from ecmicro.zones.spatial.chunks import AREAS, HOUSEHOLDS, WEIGHT, ChunkMap, squared_distance

# A detour longer than this is not looked for, which bounds the cost of a move.
LONGEST_SEARCH = 48
FOUNDING_SHARE = 0.15
PRICE_STEP = 1.25


class Rules(NamedTuple):
    """What a zoning pays for, in units of squared distance between profiles, and its limits.

    Attributes
    ----------
    most_pieces
        Counts the pieces on every land mass.
    shortfall_cost
        The cost of a zone that lacks the whole of a floor.
    """

    n_zones: int
    most_pieces: int
    border_cost: float
    piece_cost: float
    min_areas: float
    min_households: float
    shortfall_cost: float


@kernel(fastmath=True, error_model="numpy")
def anneal(
    chunks: ChunkMap, zones: np.ndarray, rules: Rules, temperatures: np.ndarray, seed: int
) -> float:
    """Improve ``zones`` in place with one sweep per temperature, and return their cost.

    The cost is the weighted squared distance of profiles from their zone's mean, plus the borders,
    the pieces and any breach of the floors or the cap.
    """
    starts, neighbours, borders, profiles, amounts = chunks
    size = len(zones)
    means = np.zeros((rules.n_zones, profiles.shape[1]))
    totals = np.zeros((rules.n_zones, amounts.shape[1]))
    members = np.zeros(rules.n_zones, np.int32)
    for node in range(size):
        _shift(profiles, amounts, node, 1.0, means, totals, zones[node])
        members[zones[node]] += 1
    queue, visited = np.zeros(size, np.int32), np.zeros(size, np.int64)
    piece, parent = np.zeros(size, np.int32), np.zeros(2 * size + 1, np.int32)
    met = np.zeros(2 * size + 1, np.int64)
    pieces = next_piece = _number_pieces(starts, neighbours, zones, piece, parent, queue)
    state, stamp = np.uint64(seed) * np.uint64(2654435761) + np.uint64(88172645463325252), 0
    price = rules.piece_cost
    for temperature in temperatures:
        if next_piece > size:
            next_piece = _number_pieces(starts, neighbours, zones, piece, parent, queue)
        # While all pieces are in use their price rises, so that a poor one makes way for a better.
        price = price * PRICE_STEP if pieces >= rules.most_pieces else price / PRICE_STEP
        price = min(max(price, rules.piece_cost), rules.shortfall_cost / 4)
        if temperature == 0 and pieces <= rules.most_pieces:
            price = rules.piece_cost
        for node in range(size):
            old, degree = zones[node], starts[node + 1] - starts[node]
            if members[old] == 1:
                continue
            state = _next_state(state)
            draw = _uniform(state)
            if draw < FOUNDING_SHARE or degree == 0:
                if amounts[node, AREAS] == 0:
                    continue
                new = int(state & np.uint64(0xFFFF)) % rules.n_zones
            else:
                new, turn = old, int(state & np.uint64(0xFFFF)) % degree
                for step in range(degree):
                    new = zones[neighbours[starts[node] + (turn + step) % degree]]
                    if new != old:
                        break
            if new == old:
                continue

            stamp += 1
            change, staying, joined = 0.0, 0, 0
            for edge in range(starts[node], starts[node + 1]):
                other = neighbours[edge]
                if zones[other] == old:
                    change += rules.border_cost * borders[edge]
                    staying += 1
                elif zones[other] == new:
                    change -= rules.border_cost * borders[edge]
                    root = _root(parent, piece[other])
                    joined += met[root] != stamp
                    met[root] = stamp
            more_pieces = 1 - joined - (staying == 0)
            if more_pieces > 0 and pieces + more_pieces > rules.most_pieces:
                continue
            weight, leaving, entering = (
                amounts[node, WEIGHT],
                totals[old, WEIGHT],
                totals[new, WEIGHT],
            )
            change += price * more_pieces
            change += (
                weight
                * entering
                / (entering + weight)
                * squared_distance(profiles, node, means, new)
            )
            change -= (
                weight
                * leaving
                / max(leaving - weight, 1e-12)
                * squared_distance(profiles, node, means, old)
            )
            areas, households = amounts[node, AREAS], amounts[node, HOUSEHOLDS]
            change += _shortfall(rules, totals, old, -areas, -households) - _shortfall(
                rules, totals, old, 0.0, 0.0
            )
            change += _shortfall(rules, totals, new, areas, households) - _shortfall(
                rules, totals, new, 0.0, 0.0
            )
            if change >= 0:
                state = _next_state(state)
                if change >= 20 * temperature or _uniform(state) > np.exp(-change / temperature):
                    continue
            if staying > 1 and _would_split(
                starts, neighbours, zones, node, staying, queue, visited, stamp
            ):
                continue

            piece[node] = parent[next_piece] = next_piece
            next_piece += 1
            for edge in range(starts[node], starts[node + 1]):
                if zones[neighbours[edge]] == new:
                    root = _root(parent, piece[neighbours[edge]])
                    parent[_root(parent, piece[node])] = root
            _shift(profiles, amounts, node, -1.0, means, totals, old)
            _shift(profiles, amounts, node, 1.0, means, totals, new)
            zones[node] = new
            members[old] -= 1
            members[new] += 1
            pieces += more_pieces

    cost = rules.piece_cost * pieces + rules.shortfall_cost * max(pieces - rules.most_pieces, 0)
    for zone in range(rules.n_zones):
        cost += _shortfall(rules, totals, zone, 0.0, 0.0)
    for node in range(size):
        cost += amounts[node, WEIGHT] * squared_distance(profiles, node, means, zones[node])
        for edge in range(starts[node], starts[node + 1]):
            if zones[neighbours[edge]] != zones[node]:
                cost += rules.border_cost * borders[edge] / 2
    return cost


@kernel(inline="always")
def _next_state(state: np.uint64) -> np.uint64:
    """Step a xorshift generator, which unlike Numba's own is not shared between calls."""
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    return state ^ (state << np.uint64(17))


@kernel(inline="always")
def _uniform(state: np.uint64) -> float:
    return float(state >> np.uint64(11)) * 2.0**-53


@kernel(inline="always")
def _root(parent: np.ndarray, piece: int) -> int:
    while parent[piece] != piece:
        parent[piece] = parent[parent[piece]]
        piece = parent[piece]
    return piece


@kernel(fastmath=True, error_model="numpy")
def _shortfall(
    rules: Rules, totals: np.ndarray, zone: int, areas: float, households: float
) -> float:
    """Return the cost of a zone's distance from the floors, were it to gain this much."""
    lacking = max(0.0, 1 - (totals[zone, AREAS] + areas) / rules.min_areas)
    if rules.min_households > 0:
        lacking += max(0.0, 1 - (totals[zone, HOUSEHOLDS] + households) / rules.min_households)
    return rules.shortfall_cost * (lacking + (lacking > 1e-9))


@kernel(fastmath=True, error_model="numpy")
def _shift(
    profiles: np.ndarray,
    amounts: np.ndarray,
    node: int,
    sign: float,
    means: np.ndarray,
    totals: np.ndarray,
    zone: int,
) -> None:
    """Add a node to a zone's totals and mean, or with a negative sign take it out."""
    for column in range(amounts.shape[1]):
        totals[zone, column] += sign * amounts[node, column]
    share = sign * amounts[node, WEIGHT] / max(totals[zone, WEIGHT], 1e-12)
    for column in range(profiles.shape[1]):
        means[zone, column] += share * (profiles[node, column] - means[zone, column])


@kernel()
def _number_pieces(
    starts: np.ndarray,
    neighbours: np.ndarray,
    zones: np.ndarray,
    piece: np.ndarray,
    parent: np.ndarray,
    queue: np.ndarray,
) -> int:
    piece.fill(-1)
    count = 0
    for origin in range(len(zones)):
        if piece[origin] >= 0:
            continue
        piece[origin] = parent[count] = count
        queue[0], waiting = origin, 1
        while waiting:
            waiting -= 1
            node = queue[waiting]
            for edge in range(starts[node], starts[node + 1]):
                other = neighbours[edge]
                if piece[other] < 0 and zones[other] == zones[node]:
                    piece[other], queue[waiting] = count, other
                    waiting += 1
        count += 1
    return count


@kernel()
def _would_split(
    starts: np.ndarray,
    neighbours: np.ndarray,
    zones: np.ndarray,
    node: int,
    staying: int,
    queue: np.ndarray,
    visited: np.ndarray,
    stamp: int,
) -> bool:
    """Say whether the node's neighbours in its own zone may fail to reach each other without it."""
    # A negative stamp marks a neighbour that is still to be reached.
    for edge in range(starts[node], starts[node + 1]):
        if zones[neighbours[edge]] == zones[node]:
            queue[0], visited[neighbours[edge]] = neighbours[edge], -stamp
    visited[node] = visited[queue[0]] = stamp
    head, tail, reached = 0, 1, 1
    while head < tail and head < LONGEST_SEARCH + staying:
        here = queue[head]
        head += 1
        for edge in range(starts[here], starts[here + 1]):
            other = neighbours[edge]
            if visited[other] != stamp and zones[other] == zones[node]:
                reached += visited[other] == -stamp
                if reached == staying:
                    return False
                visited[other], queue[tail] = stamp, other
                tail += 1
    return True
