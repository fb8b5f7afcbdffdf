"""From standardised fields to each station's predictors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecmicro.core.crs import great_circle_km
from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.names import as_names
from ecmicro.downscaling.indices import index_pattern, leading_patterns, parse_index
from ecmicro.downscaling.predictors import Fields, nearest_cells

Anomalies = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Recipe:
    """Which predictors to build from each field.

    Attributes
    ----------
    cells
        The nearest cells, each on its own.
    radius_km
        Also the mean within this distance.
    components
        Also this many principal components of all cells.
    indices
        Such as ``NAO``; see `parse_index`.
    lags
        For daily data, also these many days before and after. Fronts and the hours of observation
        do not keep to calendar days.
    """

    cells: int = 16
    radius_km: float | None = None
    components: int = 0
    indices: Sequence[str] = ()
    lags: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "indices", tuple(as_names(self.indices)))
        if min(self.cells, self.components, self.lags, self.radius_km or 0) < 0:
            raise InputError("Cells, components, lags and the radius cannot be negative.")
        if not (self.cells or self.radius_km or self.components or self.indices):
            raise InputError(
                "There are no predictors. Ask for cells, a radius, components or an index."
            )


@dataclass(frozen=True, eq=False)
class Features:
    """A recipe laid out for some stations, with its patterns learnt.

    Attributes
    ----------
    cells, circles
        By field, a list of positions for each station.
    patterns
        By field, its cells by the components and indices that all stations share.
    """

    cells: dict[str, list[np.ndarray]]
    circles: dict[str, list[np.ndarray]]
    patterns: dict[str, pd.DataFrame]
    lags: int

    @classmethod
    def learn(
        cls,
        recipe: Recipe,
        fields: Fields,
        anomalies: Anomalies,
        spreads: Mapping[str, np.ndarray],
        stations: pd.DataFrame,
    ) -> Features:
        """Lay out the recipe. ``anomalies`` are of the training times alone."""
        if absent := [text for text in recipe.indices if parse_index(text).field not in fields]:
            raise InputError(
                f"The index {absent[0]} needs {parse_index(absent[0]).field!r}, and the predictors "
                f"are {quote_some(fields, 12)}."
            )
        cells, circles, patterns = {}, {}, {}
        for name, field in fields.items():
            nearest = nearest_cells(name, field, stations, max(recipe.cells, 1))
            cells[name] = [
                near[: recipe.cells] if field.lonlat is not None else near for near in nearest
            ]
            shared = {
                text: index_pattern(text, anomalies[name], spreads[name], field.lonlat)
                for text in recipe.indices
                if parse_index(text).field == name
            }
            if field.lonlat is not None and recipe.components:
                area = np.sqrt(np.cos(np.radians(field.lonlat.lat.to_numpy())).clip(0))
                modes = leading_patterns(anomalies[name].to_numpy(), area, recipe.components)
                shared |= {f"{name} PC{number}": mode for number, mode in enumerate(modes.T, 1)}
            patterns[name] = pd.DataFrame(shared, range(field.values.shape[1]), dtype=float)
            if field.lonlat is not None and recipe.radius_km and "lon" in stations:
                places = stations[["lon", "lat"]].to_numpy()
                distances = (great_circle_km(field.lonlat.to_numpy(), p[None]) for p in places)
                circles[name] = [
                    np.flatnonzero(km <= max(recipe.radius_km, km.min())) for km in distances
                ]
        daily = next(iter(fields.values())).is_daily
        return cls(cells, circles, patterns, recipe.lags if daily else 0)

    def of(self, station: int, anomalies: Anomalies) -> pd.DataFrame:
        """Return times by the predictors of the station at this position."""
        columns, names = [], []
        for name, nearest in self.cells.items():
            values = anomalies[name].to_numpy()
            columns += [values[:, nearest[station]], values @ self.patterns[name].to_numpy()]
            several = len(nearest[station]) > 1
            names += [
                f"{name} cell {n + 1}" if several else name for n in range(len(nearest[station]))
            ]
            names += list(self.patterns[name])
            if name in self.circles:
                columns.append(values[:, self.circles[name][station]].mean(axis=1, keepdims=True))
                names.append(f"{name} mean")
        times, today = anomalies[name].index, np.hstack(columns)
        parts, labels = [today], list(names)
        for lag in (lag for lag in range(-self.lags, self.lags + 1) if lag):
            # At the edge of a season or a gap, the day stands in for its neighbour.
            other = times.get_indexer(times + lag)
            parts.append(today[np.where(other < 0, np.arange(len(times)), other)])
            labels += [f"{label}, day {lag:+}" for label in names]
        return pd.DataFrame(np.hstack(parts), times, labels)
