"""The options for drawing zones, keeping given ones, and testing them."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from ecmicro.core.options import Files, Names, Option, Options

_SPATIAL = ("method", "spatial")
_OF_THE_SEARCH = (
    Option(
        "count",
        int | Literal["auto"],
        "The number of zones, or auto.",
        "K",
        3,
        flag="--zones",
        keyword="n_zones",
        choices=("auto",),
    ),
    Option(
        "method",
        str,
        "How to draw them.",
        default="spatial",
        choices=("spatial", "kmeans", "ward", "dtw", "softdtw", "kshape"),
    ),
    Option("max_pieces", int, "The most patches on the map; 3 per zone by default.", when=_SPATIAL),
    Option("min_areas", int, "The fewest areas in a zone.", at_least=1, when=_SPATIAL),
    Option("min_households", float, "The fewest in a zone.", at_least=0, when=_SPATIAL, off=0),
    Option("compactness", float, "For spatial: the cost of boundaries.", "C", 1, when=_SPATIAL),
    Option(
        "weighted",
        bool,
        "Count each area by its households.",
        default=False,
        when=(*_SPATIAL, "kmeans"),
    ),
    Option(
        "normalise",
        str,
        "For kmeans: how to scale each series; sum by default.",
        choices=("sum", "mean", "profile"),
        when=("method", "kmeans"),
    ),
    Option(
        "variables",
        Names,
        "A column, such as elevation, to join the clustering.",
        "COLUMN",
        flag="--variable",
        when=(*_SPATIAL, "kmeans", "ward"),
    ),
    Option(
        "adjust_for",
        Names,
        "A column, such as the share of homes with solar, whose effect is removed first.",
        "COLUMN",
        when=(*_SPATIAL, "ward", "dtw", "softdtw", "kshape"),
    ),
    Option("variable_share", float, default=0.25, flag=False, needs=("variables",)),
)
DRAWING = Options("zones", *(replace(each, excludes=("existing",)) for each in _OF_THE_SEARCH))
ZONES = Options(
    "zones",
    Option("neighbours", Path, "Pairs of ids, or a GAL file, in place of the areas that touch."),
    Option(
        "existing",
        str,
        "Keep these zones, and place only the areas that have none.",
        "CSV",
        flag="--zone-table",
    ),
    Option("snap_to", str, "Keep larger units whole: a column of the areas, or polygons.", "UNITS"),
)
ZONE_TABLE = Options("zones", Option("zone_table", Path, "Each area's zone.", "CSV", key=False))
COMPARISON = Options(
    "zones",
    Option("compare", str, "Zones to compare with: a column of the areas, or a table.", "COLUMN"),
)
CLIMATE = Options(
    "climate",
    Option("stations", Files, "Weather stations to test the zones against."),
    Option(
        "columns", Names, "A column to test the zones against.", "COLUMN", flag="--climate-column"
    ),
)
