"""Stratified kriging: a model for each zone."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import finding_if_any
from ecmicro.core.parallel import stream_anywhere
from ecmicro.core.statistics import normal_table
from ecmicro.geostat.coordinates import Layout, geometry_of, index_of, values_of, with_geometry
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import KrigingModel, fit_kriging

FEWEST_FOR_COVARIANCE = 50
"""With fewer places, a zone's own range and nugget are mostly chance."""

FEWEST_FOR_LEVEL = 10


class ZoneKriging:
    """Krige each zone from its own points, with its own covariance and drift.

    A small zone borrows the global model instead. That one is fitted to all points, with a level
    for each zone, so that steps between zones do not pass for variance within them. A zone too
    small even for a level, and a point of no known zone, takes that of the nearest point.

    The parameters are those of `fit_kriging`.

    Attributes
    ----------
    models_
        The `KrigingModel` of each zone that has its own.
    summary_
        For each zone: its ``places``, whether it ``borrows``, and its ``covariance``.
    findings_
        What was noticed in the points.
    """

    def __init__(
        self,
        covariance: Covariance | str = "auto",
        *,
        drift: str = "constant",
        anisotropic: bool | None = None,
    ) -> None:
        self.covariance = covariance
        self.drift = drift
        self.anisotropic = anisotropic

    def __repr__(self) -> str:
        if not hasattr(self, "summary_"):
            return f"ZoneKriging({self.covariance!r}, drift={self.drift!r})"
        lines = [f"Kriging in {count_of(len(self.summary_), 'zone')}"]
        for zone, places, borrows, covariance in self.summary_.itertuples():
            borrowed = " (global)" if borrows else ""
            lines.append(f"  {zone}: {count_of(places, 'place')}, {covariance}{borrowed}")
        return "\n".join(lines)

    def fit(self, points: Any, values: ArrayLike, zones: ArrayLike) -> ZoneKriging:
        """Fit to points and values as `fit_kriging` takes them, with a zone label for each."""
        self.__dict__.pop("global_model_", None)
        self.layout_ = Layout.of(points)
        table, numbers = np.hstack(self.layout_.read(points)), values_of(values, points)
        complete = np.isfinite(table).all(axis=1) & np.isfinite(numbers)
        labels = _labels(zones, points)[complete]
        self._table, self._values = table[complete], numbers[complete]
        codes, names = pd.factorize(labels, sort=True)
        if not len(names):
            raise InputError("No point has a zone, a place, a value and every covariate.")
        self._zones = pd.Index(names, name="zone")
        places = pd.DataFrame({"zone": codes, "x": self._table[:, 0], "y": self._table[:, 1]})
        counts = np.bincount(places[codes >= 0].drop_duplicates()["zone"])

        self._levels = np.flatnonzero(counts >= min(FEWEST_FOR_LEVEL, counts.max()))
        anchors = np.isin(codes, self._levels)
        self._anchors, self._anchor_codes = KDTree(self._table[anchors, :2]), codes[anchors]
        self._codes = codes
        borrows = counts < FEWEST_FOR_COVARIANCE
        own = np.flatnonzero(~borrows)
        members = [(self._table[codes == code], self._values[codes == code]) for code in own]
        fits = stream_anywhere(lambda rows: self._fit(*rows), members, len(own))
        self.models_ = dict(zip(self._zones[own], fits, strict=True))
        covariances = [self.model_of(zone).covariance for zone in self._zones]
        self.summary_ = pd.DataFrame(
            {"places": counts, "borrows": borrows, "covariance": covariances}, self._zones
        )
        self.findings_ = finding_if_any(
            "small_zone",
            self._zones[borrows],
            f"Zones have fewer than {FEWEST_FOR_COVARIANCE} places with a value.",
            "Kriged with the global covariance.",
        )
        return self

    def predict(self, points: Any, zones: ArrayLike) -> pd.DataFrame:
        """Return ``mean, sd, lower, upper`` of a new observation at points in the given zones."""
        table = np.hstack(self.layout_.read(points))
        codes = self._zones.get_indexer(_labels(zones, points))
        moments = np.full((len(table), 2), np.nan)
        borrowing = np.isfinite(table).all(axis=1)
        for zone, model in self.models_.items():
            inside = codes == self._zones.get_loc(zone)
            moments[inside] = model.predict(table[inside])[["mean", "sd"]]
            borrowing &= ~inside
        if borrowing.any():
            with_levels = self._with_levels(table[borrowing], codes[borrowing])
            moments[borrowing] = self.global_model_.predict(with_levels)[["mean", "sd"]]
        predicted = normal_table(moments[:, 0], moments[:, 1], index_of(points))
        return with_geometry(predicted, geometry_of(points))

    def model_of(self, zone: object) -> KrigingModel:
        """Return the model that predicts a zone. Its coordinates are those of ``layout_``."""
        return self.models_.get(zone) or self.global_model_

    @cached_property
    def global_model_(self) -> KrigingModel:
        """The model of all points with a level for each zone, fitted when first needed."""
        return self._fit(self._with_levels(self._table, self._codes), self._values)

    def _fit(self, table: np.ndarray, values: np.ndarray) -> KrigingModel:
        return fit_kriging(
            table,
            values,
            covariance=self.covariance,
            drift=self.drift,
            anisotropic=self.anisotropic,
        )

    def _with_levels(self, table: np.ndarray, codes: np.ndarray) -> np.ndarray:
        nearest = self._anchor_codes[self._anchors.query(table[:, :2])[1]]
        level = np.where(np.isin(codes, self._levels), codes, nearest)
        return np.column_stack([table, level[:, None] == self._levels[1:]])


def _labels(zones: ArrayLike, points: Any) -> np.ndarray:
    """Return a zone label for each point; a Series is joined on its index."""
    index = index_of(points)
    if isinstance(zones, pd.Series) and index is not None and not zones.index.equals(index):
        zones = zones.astype(object).reindex(index)
    if np.shape(zones) != (len(points),):
        raise InputError(f"There are {len(points):,} points but {np.size(zones):,} zone labels.")
    return np.asarray(zones, object)
