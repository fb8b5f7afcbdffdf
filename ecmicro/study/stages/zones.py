"""From the input files to zones, and the zones against outside knowledge."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.io.areas import join_attributes, read_areas, read_shapes
from ecmicro.io.formats import write_geopackage
from ecmicro.io.pairs import read_neighbour_pairs, read_zone_table
from ecmicro.panel.panel import Panel
from ecmicro.panel.reading import read_usage
from ecmicro.report.sections.zones import (
    comparison_section,
    evidence_section,
    reliability_section,
    zones_section,
)
from ecmicro.study.workspace import Skipped, Stage, Workspace
from ecmicro.zones.evidence import climate_evidence
from ecmicro.zones.existing import assign_zones, compare_zones
from ecmicro.zones.regionalisation import Solution, find_zones, zoning_of
from ecmicro.zones.snapping import Snapping, snap_zones
from ecmicro.zones.territory import match_territory


def _load(work: Workspace, panel: Panel | None = None) -> None:
    """Read the areas and, unless it is at hand, the panel."""
    study = work.study
    files = work.files(study.usage.files)
    areas = read_areas(work.input(study.areas.file), **study.areas.options("file"))
    if work.path(study.areas.file).suffix.lower() == ".shp":
        work.input(study.areas.file[:-3] + "*")
    for table in study.attributes:
        areas = join_attributes(areas, work.input(table.file), **table.options("file"))
    options = study.usage.options("files", "degree_days") | study.privacy.options()
    if study.usage.degree_days and not panel:
        from ecmicro.weather.reading import read_weather

        options["weather"] = read_weather(work.files([study.usage.degree_days]), areas=areas)
    panel = panel or read_usage(files, areas=areas, progress=work.progress, **options)
    work.results.update(panel=panel, areas=areas)


def _read(work: Workspace) -> Panel | None:
    _load(work)
    panel = work.results["panel"]
    work.write_table("panel.csv", panel.to_frame())
    if panel.ledger is None:
        return None
    work.write_table("ledger.csv", panel.ledger)
    # Bills are slow to read again, and area totals are not.
    return panel


def _find(
    work: Workspace, drawing: Solution | None = None
) -> tuple[Solution | None, Snapping | None]:
    """Put the zoning among the results, searching for it unless an earlier drawing is at hand."""
    wanted, panel, areas = work.study.zones, work.results["panel"], work.results["areas"]
    options = wanted.options("neighbours", "existing", "snap_to", "compare")
    if "count" in options:
        options["n_zones"] = options.pop("count")
    graph = read_neighbour_pairs(work.input(wanted.neighbours)) if wanted.neighbours else None
    shared: dict[str, Any] = {"neighbours": graph, "seed": work.study.seed}
    if drawing:
        zoning = zoning_of(match_territory(panel, areas, graph), drawing)
    elif wanted.existing is None:
        zoning = find_zones(panel, areas, **options, **shared)
        assert zoning.settings
        drawing = Solution(
            zoning.zones.to_numpy(), zoning.confidence.to_numpy(), zoning.settings, zoning.curve
        )
    elif options:
        raise InputError(
            "Existing zones are kept as they are, so options for drawing zones cannot go with them."
        )
    else:
        zoning = assign_zones(panel, areas, zones_in(work, wanted.existing), **shared)
    snapping = None
    if units := wanted.snap_to:
        snapping = snap_zones(
            zoning, read_shapes(work.input(units)) if _is_file(work, units) else units
        )
    work.results["zoning"] = snapping.zoning if snapping else zoning
    return drawing, snapping


def _zone(work: Workspace) -> Solution | None:
    drawing, snapping = _find(work)
    zoning = work.zoning
    work.findings += zoning.findings
    work.write_table("zones.csv", zoning.to_frame())
    work.write_table("zone_summary.csv", zoning.summary.reset_index())
    work.write_table("annual_cycles.csv", zoning.cycles.stack().rename("pct").reset_index())
    if zoning.curve:
        work.write_table("zone_counts.csv", zoning.curve.table)
    write_geopackage(zoning.areas, work.out / "zones.gpkg")
    work.sections.append(zones_section(zoning, snapping))
    return drawing


def _judge(work: Workspace) -> None:
    zoning, trade_off = work.zoning, None
    if zoning.settings and zoning.settings.method == "spatial" and len(zoning.labels) > 1:
        # Floors that the whole period meets can be out of reach in half of it, or in fewer pieces.
        with suppress(InputError):
            trade_off = work.results["trade_off"] = zoning.trade_off()
            work.write_table("piece_trade_off.csv", trade_off.table)
    work.sections.append(reliability_section(zoning, trade_off))


def _compare(work: Workspace) -> None:
    if work.study.zones.compare is None:
        raise Skipped(
            "Name a column or a table of existing zones as `compare` under [zones], or "
            "with --compare."
        )
    comparison = compare_zones(work.zoning, zones_in(work, work.study.zones.compare))
    work.results["comparison"] = comparison
    work.write_table("zone_comparison.csv", comparison.table.reset_index())
    work.write_table("zone_crosstab.csv", comparison.crosstab.reset_index())
    work.sections.append(comparison_section(comparison))


def _test_climate(work: Workspace) -> None:
    climate = work.study.climate
    if not climate.stations and not climate.columns:
        raise Skipped(
            "Give weather `stations`, or `columns` such as elevation, under [climate], or "
            "use --stations."
        )
    stations = work.input(climate.stations) if climate.stations else None
    evidence = climate_evidence(work.zoning, stations=stations, columns=climate.columns)
    work.results["climate"] = evidence
    work.write_table("climate_evidence.csv", evidence.table)
    work.sections.append(evidence_section(evidence))


def _is_file(work: Workspace, name: str) -> bool:
    """Tell the name of a file from that of a column of the areas."""
    areas: gpd.GeoDataFrame = work.results["areas"]
    return name not in areas and (work.path(name).exists() or len(Path(name).suffix) > 3)


def zones_in(work: Workspace, name: str) -> pd.Series | str:
    """Return the zones in a file, or else the name itself, as that of a column of the areas."""
    return read_zone_table(work.input(name)) if _is_file(work, name) else name


ZONE_FILES = ("zones.csv", "zones.gpkg", "zone_summary.csv", "annual_cycles.csv", "zone_counts.csv")
COMPARISON_FILES = ("zone_comparison.csv", "zone_crosstab.csv")
STAGES = [
    Stage(
        "inputs",
        "Reading the inputs",
        _read,
        ("panel.csv", "ledger.csv"),
        ("usage", "privacy", "areas", "attributes"),
        after=(),
        restore=_load,
        required=True,
    ),
    Stage(
        "zones",
        "Drawing the zones",
        _zone,
        ZONE_FILES,
        ("zones", "-zones.compare"),
        after=("inputs",),
        restore=_find,
        required=True,
    ),
    Stage("reliability", "Judging the zones on other years", _judge, ("piece_trade_off.csv",)),
    Stage(
        "compare", "Comparing with existing zones", _compare, COMPARISON_FILES, ("zones.compare",)
    ),
    Stage(
        "climate",
        "Testing the zones against climate",
        _test_climate,
        ("climate_evidence.csv",),
        ("climate",),
    ),
]
