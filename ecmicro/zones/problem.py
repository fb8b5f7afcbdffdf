"""The clustering problem that every method is given, and the partition that it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from scipy.ndimage import convolve1d

from ecmicro.core.errors import InputError
from ecmicro.core.statistics import nanmedian
from ecmicro.io.attributes import numeric_attribute
from ecmicro.zones.profiles import relative_use
from ecmicro.zones.territory import Territory

MethodName = Literal["spatial", "kmeans", "ward", "dtw", "softdtw", "kshape"]
Normalisation = Literal["sum", "mean", "profile"]
MOST_ZONES = 200
PIECES_PER_ZONE = 3
# On a map this fine an area is a few hundred homes, and its extremes are winsorised.
FINE_MAP_AREAS, WINSORISED_SHARE = 2_000, 0.02
# The summer excess in kWh joins the profiles with up to this share of their variance: none where
# its correlation with the relative excess is at the first figure, and all of it from the second.
EXCESS_SHARE, EXCESS_CORRELATION = 0.25, (0.95, 0.97)


@dataclass(frozen=True)
class Settings:
    """The options of `ecmicro.find_zones`, which describes them."""

    n_zones: int = 3
    method: MethodName = "spatial"
    max_pieces: int | None = None
    min_areas: int | None = None
    min_households: float | None = None
    compactness: float = 1.0
    weighted: bool = False
    normalise: Normalisation | None = None
    variables: Sequence[str] = ()
    variable_share: float = 0.25
    seed: int = 0
    adjust_for: Sequence[str] = ()

    def __post_init__(self) -> None:
        for value, allowed in ((self.method, MethodName), (self.normalise or "sum", Normalisation)):
            if value not in get_args(allowed):
                raise InputError(f"{value!r} is not one of {', '.join(get_args(allowed))}.")
        if not 1 <= self.n_zones <= MOST_ZONES:
            raise InputError(
                f"The number of zones must be from 1 to {MOST_ZONES}, not {self.n_zones}."
            )
        if self.max_pieces is not None and self.max_pieces < self.n_zones:
            raise InputError(
                f"{self.n_zones} zones cannot lie in {self.max_pieces} pieces: each needs one."
            )
        if not (0 <= self.compactness < np.inf and 0 <= self.variable_share < 1 and self.seed >= 0):
            raise InputError(
                "compactness and seed cannot be negative, and variable_share lies from "
                "0 to under 1."
            )

    @property
    def piece_cap(self) -> int:
        return self.max_pieces or PIECES_PER_ZONE * self.n_zones


@dataclass(frozen=True, eq=False)
class Problem:
    """A territory to divide.

    Attributes
    ----------
    quick
        Whether the zones are only to be scored, so that less effort will do.
    """

    territory: Territory
    settings: Settings
    quick: bool = False

    def __post_init__(self) -> None:
        available = int(self.territory.has_data.sum())
        if self.settings.n_zones > available:
            raise InputError(
                f"{self.settings.n_zones} zones are more than the {available} areas that have both "
                "usable data and a location. Ask for fewer zones."
            )

    @cached_property
    def weights(self) -> np.ndarray:
        """How much each area counts: 1, or in proportion to its households; 0 without data."""
        has_data = self.territory.has_data
        if not self.settings.weighted:
            return has_data.astype(float)
        households = self.territory.require_households("Weighting") * has_data
        return households / households[has_data].mean()

    def generators(self, count: int) -> list[np.random.Generator]:
        """Return one random generator for each resample."""
        return np.random.default_rng(self.settings.seed).spawn(count)

    def features(self, profiles: np.ndarray) -> np.ndarray:
        """Return what the default method clusters, from the areas' profiles or a resample."""
        territory, has_data = self.territory, self.territory.has_data
        if territory.panel.read_cycles is not None and profiles.shape[1] == 12:
            # Longer bills resolve nothing finer than this, and what is left is the meter route's.
            profiles = convolve1d(profiles, [0.25, 0.5, 0.25], axis=1, mode="wrap")
        if has_data.sum() > FINE_MAP_AREAS:
            tail = min(WINSORISED_SHARE, 0.1 / self.settings.n_zones)
            profiles = profiles.clip(*np.quantile(profiles[has_data], [tail, 1 - tail], axis=0))
        if share := self._excess_share:
            excess = self._scaled(self._summer_excess(profiles) * self._daily_use)
            profiles = np.hstack([self._scaled(profiles) * np.sqrt(1 / share - 1), excess])
        return self.with_variables(profiles)

    def with_variables(self, shapes: np.ndarray) -> np.ndarray:
        """Centre the areas' shapes, scale their variance to 1, and add the further variables."""
        about = self._scaled(shapes)
        if not self.settings.variables:
            return about
        share = self.settings.variable_share
        each = np.sqrt(share / len(self.settings.variables))
        return np.hstack([about * np.sqrt(1 - share), self._variables * each])

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        about = values - values[self.territory.has_data].mean(axis=0)
        return about / (np.sqrt(np.square(about[self.territory.has_data]).sum(axis=1).mean()) or 1)

    def _summer_excess(self, profiles: np.ndarray) -> np.ndarray:
        """Return a column with summer's use above the year's mean, as a share of the level."""
        use, summer = relative_use(profiles), self.territory.summer_months
        return use[:, np.subtract(summer, 1)].mean(1, keepdims=True) - use.mean(1, keepdims=True)

    @cached_property
    def _daily_use(self) -> np.ndarray:
        level = 10 ** nanmedian(self.territory.panel.log_daily, axis=1)
        return np.nan_to_num(level, nan=np.nanmedian(level))[:, None]

    @cached_property
    def _excess_share(self) -> float:
        """Where income or solar, and not climate, moves the excess in kWh, it is left out."""
        territory, typical = self.territory, self.territory.seasons.typical
        if not territory.panel.has_hec or territory.adjust_for or typical.shape[1] < 12:
            return 0.0
        relative = self._summer_excess(typical)
        products = self._scaled(relative) * self._scaled(relative * self._daily_use)
        correlation = products[territory.has_data].mean()
        return float(np.interp(correlation, EXCESS_CORRELATION, [0, EXCESS_SHARE]))

    @cached_property
    def _variables(self) -> np.ndarray:
        columns = [
            numeric_attribute(self.territory.areas, name) for name in self.settings.variables
        ]
        return np.column_stack([((c - c.mean()) / (c.std() or 1)).fillna(0) for c in columns])
