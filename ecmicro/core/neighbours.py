"""Which areas touch, how detached land is tied in, and the patches that zones fall into."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

if TYPE_CHECKING:
    import geopandas as gpd

# Shapes of which more than this share touch nothing do not tile the land, as parcels do not.
MOST_ISLANDS_SHARE = 0.25
LONGEST_LINK = 4.0


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A graph on areas, which are numbered by position.

    Attributes
    ----------
    centres
        ``x, y`` in km.
    contacts
        Pairs that touch, one row each, the lower number first.
    """

    centres: np.ndarray
    contacts: np.ndarray

    def __len__(self) -> int:
        return len(self.centres)

    @cached_property
    def land_masses(self) -> np.ndarray:
        """Each area's land mass: the areas that it can reach through contacts share a number."""
        return components(len(self), self.contacts)

    @cached_property
    def ferries(self) -> np.ndarray:
        """The shortest set of pairs that ties all land masses together."""
        return _ferries(self.centres, self.land_masses)

    @cached_property
    def pairs(self) -> np.ndarray:
        """Contacts and ferries: a connected graph."""
        return np.vstack([self.contacts, self.ferries])

    def pieces(self, labels: np.ndarray) -> np.ndarray:
        """Number the connected patches of equal labels."""
        first, second = labels[self.contacts.T]
        return components(len(self), self.contacts[first == second])

    def count_pieces(self, labels: np.ndarray) -> int:
        """Count the patches. Detached land is not held against a zone: each mass has one free."""
        return max(int(self.pieces(labels).max() + 1 - self.land_masses.max()), len(set(labels)))

    def share_cut(self, labels: np.ndarray) -> float:
        """Return the share of touching pairs that a boundary separates."""
        first, second = labels[self.contacts.T]
        return float(np.mean(first != second)) if len(first) else 0.0

    def spread(self, labels: np.ndarray) -> np.ndarray:
        """Give each area labelled -1 the commonest label around it, working inwards."""
        labels = labels.copy()
        for pairs in (self.contacts, None):
            if labels.min() >= 0:
                break
            graph = adjacency(len(self), self.pairs if pairs is None else pairs)
            frontier = np.flatnonzero(labels < 0)
            while len(frontier):
                around = graph[frontier].tocoo()
                known = labels[around.col] >= 0
                votes = sparse.coo_array(
                    (np.ones(known.sum()), (around.row[known], labels[around.col[known]])),
                    shape=(len(frontier), labels.max() + 1),
                ).toarray()
                reached = frontier[votes.any(axis=1)]
                labels[reached] = votes[votes.any(axis=1)].argmax(axis=1)
                beyond = np.unique(graph[reached].indices)
                frontier = beyond[labels[beyond] < 0]
        return labels

    def select(self, kept: np.ndarray) -> Neighbours:
        """Return the graph on the areas where ``kept`` is true."""
        renumbered = np.cumsum(kept) - 1
        return Neighbours(
            self.centres[kept], renumbered[self.contacts[kept[self.contacts].all(axis=1)]]
        )


def find_neighbours(areas: gpd.GeoDataFrame, centres: np.ndarray) -> Neighbours:
    """Join polygons that touch, even at a corner; join points to the points around them."""
    if areas.geom_type.str.contains("Polygon").mean() > 1 - MOST_ISLANDS_SHARE:
        contacts = _touching(areas)
        if len(np.unique(contacts)) > (1 - MOST_ISLANDS_SHARE) * len(areas):
            return Neighbours(centres, contacts)
    return Neighbours(centres, _without_long_links(centres, _triangulation(centres)))


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return each pair of different areas once, the lower number first, in order."""
    low, high = np.minimum(first, second).astype(np.int64), np.maximum(first, second)
    packed = np.unique((low << 32 | high)[low != high])
    return np.column_stack([packed >> 32, packed & 0xFFFFFFFF])


def adjacency(size: int, pairs: np.ndarray) -> sparse.csr_array:
    """Return the symmetric matrix with a one for each pair."""
    rows, columns = np.vstack([pairs, pairs[:, ::-1]]).T
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(size, size))


def components(size: int, pairs: np.ndarray) -> np.ndarray:
    """Number the connected parts of a graph."""
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1]


def _touching(areas: gpd.GeoDataFrame) -> np.ndarray:
    from libpysal.graph import Graph

    graph = Graph.build_fuzzy_contiguity(areas.geometry.reset_index(drop=True))
    return distinct_pairs(*graph.sparse.nonzero())


def _triangulation(centres: np.ndarray) -> np.ndarray:
    """Return the Delaunay pairs, with areas at one spot joined to the first of them."""
    from libpysal.graph import Graph

    # Whole metres hide the rounding that a change of coordinate system leaves behind.
    spots, first, spot_of = np.unique(
        centres.round(3), axis=0, return_index=True, return_inverse=True
    )
    if len(spots) < 4 or np.linalg.matrix_rank(spots - spots.mean(axis=0), tol=1e-6) < 2:
        heads, tails = np.arange(len(spots) - 1), np.arange(1, len(spots))
    else:
        with warnings.catch_warnings(action="ignore"):
            graph = Graph.build_triangulation(spots, clip=None, kernel="boxcar")
        heads, tails = graph.sparse.nonzero()
    return distinct_pairs(
        np.concatenate([first[heads], np.arange(len(centres))]),
        np.concatenate([first[tails], first[spot_of]]),
    )


def _without_long_links(centres: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Drop links across bays and empty land: far longer than to either end's third neighbour."""
    spots = np.unique(centres.round(3), axis=0)
    usual = KDTree(spots).query(centres, [min(4, len(spots))])[0][:, 0] + 1e-3
    return pairs[_lengths(centres, pairs) <= LONGEST_LINK * usual[pairs].max(axis=1, initial=0)]


def _ferries(centres: np.ndarray, masses: np.ndarray) -> np.ndarray:
    if not masses.any():
        return np.empty((0, 2), np.int64)
    pairs = _triangulation(centres)
    pairs = pairs[masses[pairs[:, 0]] != masses[pairs[:, 1]]]
    pairs = pairs[np.argsort(_lengths(centres, pairs), kind="stable")]
    ends, shortest = np.unique(np.sort(masses[pairs], axis=1), axis=0, return_index=True)
    # A pair's rank by length gives the same tree as its length, and says which pair it was.
    ranks = sparse.coo_array((shortest + 1.0, tuple(ends.T)), shape=(masses.max() + 1,) * 2)
    return pairs[csgraph.minimum_spanning_tree(ranks).data.astype(int) - 1]


def _lengths(centres: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(centres[pairs[:, 0]] - centres[pairs[:, 1]], axis=1)
