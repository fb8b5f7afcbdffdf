"""The stages that draw zones, and test them against outside knowledge."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ecmicro.core.errors import InputError
from ecmicro.core.spelling import about
from ecmicro.core.stage import Need, Stage, Workspace
from ecmicro.zones.options import CLIMATE, COMPARISON, DRAWING, ZONE_TABLE, ZONES

if TYPE_CHECKING:
    import pandas as pd

    from ecmicro.zones.regionalisation import Solution


def _zone(work: Workspace, solution: Solution | None = None) -> Solution | None:
    """Lay zones over the areas, searching for them unless an earlier solution is at hand."""
    from ecmicro.io.areas import read_shapes
    from ecmicro.io.pairs import read_neighbour_pairs
    from ecmicro.zones.existing import assign_zones
    from ecmicro.zones.regionalisation import Solution, find_zones, zoning_of
    from ecmicro.zones.snapping import snap_zones
    from ecmicro.zones.territory import match_territory

    given, panel, areas = work.given(ZONES), work.results["panel"], work.results["areas"]
    graph = read_neighbour_pairs(given["neighbours"]) if "neighbours" in given else None
    shared: dict[str, Any] = {"neighbours": graph, "seed": work.seed}
    if solution:
        zoning = zoning_of(
            match_territory(panel, areas, graph, solution.settings.adjust_for), solution
        )
    elif "existing" in given:
        zoning = assign_zones(panel, areas, zones_in(work, given["existing"]), **shared)
    else:
        options = {DRAWING[name].keyword or name: v for name, v in work.given(DRAWING).items()}
        zoning = find_zones(panel, areas, **options, **shared)
        assert zoning.settings
        solution = Solution(
            zoning.zones.to_numpy(), zoning.confidence.to_numpy(), zoning.settings, zoning.curve
        )
    if units := given.get("snap_to"):
        units = read_shapes(work.input(units)) if _is_file(work, units) else units
        work.results["snapping"] = snapping = snap_zones(zoning, units)
        zoning = snapping.zoning
    work.publish("zoning", zoning)
    work.results.update(zones=zoning.zones, zoned_areas=zoning.territory.areas)
    return solution


def _read_zone_table(work: Workspace) -> None:
    from ecmicro.io.pairs import read_zone_table

    zones = read_zone_table(work.given(ZONE_TABLE)["zone_table"])
    work.results.update(zones=zones, zoned_areas=work.results.get("areas"))


def _judge(work: Workspace) -> None:
    zoning = work.results["zoning"]
    if zoning.settings and zoning.settings.method == "spatial" and len(zoning.labels) > 1:
        # Floors that the whole period meets can be out of reach in half of it, or in fewer pieces.
        with suppress(InputError):
            work.publish("trade_off", zoning.trade_off())


def _test_borders(work: Workspace) -> None:
    from ecmicro.zones.borders import assess_borders

    work.publish("borders", assess_borders(work.results["zoning"]))


def _compare(work: Workspace) -> None:
    from ecmicro.zones.existing import compare_zones

    other = zones_in(work, work.given(COMPARISON)["compare"])
    work.publish("comparison", compare_zones(work.results["zoning"], other))


def _test_climate(work: Workspace) -> None:
    from ecmicro.zones.evidence import climate_evidence

    options = work.given(CLIMATE)
    if existing := work.given(COMPARISON).get("compare"):
        options["compare"] = zones_in(work, existing)
    work.publish("climate", climate_evidence(work.results["zoning"], **options, seed=work.seed))


def _is_file(work: Workspace, name: str) -> bool:
    """Tell the name of a file from that of a column of the areas."""
    if (areas := work.results.get("areas")) is None:
        return True
    return name not in areas and (work.path(name).exists() or len(Path(name).suffix) > 3)


def zones_in(work: Workspace, name: str) -> pd.Series | str:
    """Return the zones in a file, or else the name itself, as that of a column of the areas."""
    from ecmicro.io.pairs import read_zone_table

    with about():
        return read_zone_table(work.input(name)) if _is_file(work, name) else name


# Either of the first two leaves `zones`, each area's label, and `zoned_areas` for later stages.
DRAW_ZONES = Stage(
    "zones",
    "Drawing the zones",
    _zone,
    [DRAWING, ZONES],
    after=("inputs",),
    files=("zones.csv", "zones.gpkg", "zone_summary.csv", "annual_cycles.csv", "zone_counts.csv"),
    restore=_zone,
    required=True,
)
READ_ZONE_TABLE = Stage(
    "zones",
    "Reading the zones",
    _read_zone_table,
    [ZONE_TABLE],
    [Need("each area's zone", ZONE_TABLE["zone_table"])],
    after=("areas",),
    required=True,
)
RELIABILITY = Stage(
    "reliability", "Judging the zones on other years", _judge, files=("piece_trade_off.csv",)
)
BORDERS = Stage("borders", "Testing the borders", _test_borders, files=("borders.csv",))
COMPARE_ZONES = Stage(
    "compare",
    "Comparing with existing zones",
    _compare,
    [COMPARISON],
    [Need("a column or a table of existing zones", COMPARISON["compare"])],
    files=("zone_comparison.csv", "zone_crosstab.csv"),
)
CLIMATE_EVIDENCE = Stage(
    "climate",
    "Testing the zones against climate",
    _test_climate,
    [CLIMATE, COMPARISON],
    [Need("weather stations, or columns such as elevation,", *CLIMATE)],
    files=("climate_evidence.csv",),
)
