"""The zones command: a study's zoning stages, described by options instead of a file."""

from pathlib import Path
from typing import Annotated

import typer

from ecmicro.cli import common
from ecmicro.cli.common import option
from ecmicro.cli.usage import Reading, reads_usage


@reads_usage
def zones(
    files: common.UsageFiles,
    areas: Annotated[
        str, option("--areas", "FILE", "The areas' polygons, or a table with coordinates.")
    ],
    out: common.OutFolder,
    count: Annotated[
        str | None, option("--zones", "K", "The number of zones, or auto; 3 by default.")
    ] = None,
    max_pieces: Annotated[
        int | None,
        option("--max-pieces", "P", "The most patches on the map; 3 per zone by default."),
    ] = None,
    method: Annotated[
        str | None,
        option("--method", "M", "spatial (the default), kmeans, ward, dtw, softdtw or kshape."),
    ] = None,
    compare: Annotated[
        str | None,
        option(
            "--compare",
            "COLUMN",
            "Existing zones to compare with: a column of the areas, or a table.",
        ),
    ] = None,
    attributes: Annotated[
        list[str] | None,
        option(
            "--attributes", "FILE", "A table, such as income, to join to the areas. Repeatable."
        ),
    ] = None,
    min_areas: Annotated[
        int | None, option("--min-areas", "N", "The fewest areas in a zone.")
    ] = None,
    min_households: Annotated[
        float | None, option("--min-households", "N", "The fewest households in a zone.")
    ] = None,
    compactness: Annotated[
        float | None,
        option("--compactness", "C", "For spatial: the cost of boundaries; 1 by default."),
    ] = None,
    weighted: Annotated[
        bool, typer.Option("--weighted", help="Count each area by its households.")
    ] = False,
    normalise: Annotated[
        str | None, option("--normalise", "HOW", "For kmeans: sum (the default), mean or profile.")
    ] = None,
    variables: Annotated[
        list[str] | None,
        option(
            "--variable",
            "COLUMN",
            "A column, such as elevation, to join the clustering. Repeatable.",
        ),
    ] = None,
    neighbours: Annotated[
        str | None,
        option(
            "--neighbours", "FILE", "Pairs of ids, or a GAL file, in place of the areas that touch."
        ),
    ] = None,
    existing: Annotated[
        str | None,
        option("--zone-table", "CSV", "Keep these zones, and place only the areas that have none."),
    ] = None,
    snap_to: Annotated[
        str | None,
        option(
            "--snap-to", "UNITS", "Keep larger units whole: a column of the areas, or polygons."
        ),
    ] = None,
    stations: Annotated[
        str | None, option("--stations", "FILE", "Weather stations to test the zones against.")
    ] = None,
    climate_columns: Annotated[
        list[str] | None,
        option("--climate-column", "COLUMN", "A column to test the zones against. Repeatable."),
    ] = None,
    covariates: Annotated[
        list[str] | None,
        option(
            "--covariate", "COLUMN", "A term of the regression; log_income by default. Repeatable."
        ),
    ] = None,
    seed: common.Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Draw zones, with a report and a map.

    \b
    Example:
      ecmicro zones PGE_*.zip --areas zcta.gpkg --zones 9 --max-pieces 31 --out results
    """
    with common.progress("Starting") as step:
        from ecmicro.study.description import validate_study
        from ecmicro.study.running import ZONING_STAGES, run_stages

        content = {
            "seed": seed,
            "usage": {"files": files, **reading.of_usage},
            "privacy": reading.of_privacy,
            "areas": {"file": areas, **reading.of_areas},
            "attributes": [{"file": name} for name in attributes or ()],
            "zones": {
                "count": count,
                "method": method,
                "max_pieces": max_pieces,
                "min_areas": min_areas,
                "min_households": min_households,
                "compactness": compactness,
                "weighted": weighted or None,
                "normalise": normalise,
                "variables": variables or None,
                "neighbours": neighbours,
                "existing": existing,
                "snap_to": snap_to,
                "compare": compare,
            },
            "climate": {"stations": stations, "columns": climate_columns or []},
            "models": {"covariates": covariates or None},
        }
        study = validate_study(content, "options")
        results = run_stages(study, Path(), out, ZONING_STAGES, step, command="zones")
    common.show_results(results)
