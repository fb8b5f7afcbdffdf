"""What a map colours the areas by: classes, their colours and their names."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from ecmicro.plots.style import zone_colours

if TYPE_CHECKING:
    from ecmicro.zones.zoning import Zoning

NO_VALUE = "#d9dde2"
CLASSES = 6


@dataclass(frozen=True)
class Layer:
    """Each area's class, and each class's colour and name."""

    title: str
    classes: np.ndarray
    colours: list[str]
    names: list[str]


@dataclass(frozen=True)
class ImageLayer:
    """A picture in Web Mercator, as a data URL, with its south-west and north-east ``lat, lon``."""

    title: str
    url: str
    bounds: list[list[float]]
    colours: list[str]
    names: list[str]


def zone_name(zone: object) -> str:
    """Call a numbered zone "Zone 3", and leave a name as it is."""
    return f"Zone {zone}" if str(zone).isdigit() else str(zone)


def zone_layer(zones: pd.Series, title: str = "Zones") -> Layer:
    """Colour areas by zone."""
    colours = zone_colours(zones.dropna())
    classes = pd.Index(list(colours), dtype=object).get_indexer(zones.astype(object))
    return with_no_value(title, classes, list(colours.values()), [zone_name(z) for z in colours])


def confidence_layer(zoning: Zoning) -> Layer:
    """Colour areas by the confidence in their zone: the darker, the lower."""
    classes = np.where(
        zoning.territory.has_data, np.digitize(zoning.confidence, [0.5, 0.7, 0.9]), -1
    )
    colours = ["#54278f", "#8c6bb1", "#c7b8de", "#f1eef6"]
    names = ["under 50%", "50 to 70%", "70 to 90%", "90% or more"]
    return with_no_value("Confidence", classes, colours, names)


def quantile_layer(values: pd.Series, title: str, colour_map: str) -> Layer:
    """Colour areas by a number, in classes of about equally many areas."""
    known = values.dropna()
    edges = np.unique(
        [float(f"{edge:.3g}") for edge in np.quantile(known, np.linspace(0, 1, CLASSES + 1))]
    )
    edges = edges if len(edges) > 1 else edges.repeat(2)
    classes = np.where(values.notna(), np.digitize(values, edges[1:-1]), -1)
    colours = [
        to_hex(c) for c in mpl.colormaps[colour_map](np.linspace(0.08, 0.92, len(edges) - 1))
    ]
    names = [f"{low:,.10g} to {high:,.10g}" for low, high in pairwise(edges)]
    return with_no_value(title, classes, colours, names)


def with_no_value(
    title: str, classes: np.ndarray, colours: list[str], names: list[str], absent: str = "no data"
) -> Layer:
    """Return a layer in which a negative class is grey."""
    if (classes >= 0).all():
        return Layer(title, classes, colours, names)
    return Layer(
        title, np.where(classes < 0, len(names), classes), [*colours, NO_VALUE], [*names, absent]
    )
