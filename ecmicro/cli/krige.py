"""The krige command."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ecmicro.cli import common
from ecmicro.cli.common import option
from ecmicro.errors import InputError, count_of

if TYPE_CHECKING:
    import pandas as pd

    from ecmicro.io.points import Points


def krige(
    points: Annotated[
        Path,
        typer.Argument(
            metavar="POINTS", help="A table with lon, lat or x, y; or a file of shapes."
        ),
    ],
    value: Annotated[str, option("--value", "COL", "The column to predict.")],
    at: Annotated[Path, option("--at", "TARGETS", "Where to predict, laid out like POINTS.")],
    out: Annotated[
        Path,
        option(
            "--out",
            "FILE",
            "The targets with mean, sd, lower and upper: a table, .gpkg, .geojson or, of a grid, "
            ".tif.",
        ),
    ],
    drift: Annotated[
        str, option("--drift", "TREND", "constant (the default), linear or quadratic in x and y.")
    ] = "constant",
    covariates: Annotated[
        list[str] | None,
        option("--covariate", "COL", "An external drift that both files have. Repeatable."),
    ] = None,
    crs: Annotated[
        str | None, option("--crs", "CRS", "The system of x, y. Without one, any plane unit.")
    ] = None,
    log: Annotated[
        bool, typer.Option("--log", help="Krige log10 of the value, and report in its own unit.")
    ] = False,
    blocks: Annotated[
        bool, typer.Option("--blocks", help="Predict the average over each polygon of TARGETS.")
    ] = False,
    covariance: Annotated[
        str,
        option(
            "--covariance",
            "FAMILY",
            "auto (the default), exponential, matern, gaussian or spherical.",
        ),
    ] = "auto",
    engine: Annotated[
        str, option("--engine", "NAME", "likelihood (the default), or classical for PyKrige.")
    ] = "likelihood",
    plot: Annotated[
        Path | None, option("--plot", "IMAGE", "Also draw the variogram, as PNG, SVG or PDF.")
    ] = None,
    columns: Annotated[
        list[str] | None, option("--column", "ROLE=NAME", "The column for lon, lat, x or y.")
    ] = None,
    decimal: common.Decimal = None,
) -> None:
    """Predict a value at new places, with its uncertainty.

    \b
    Example:
      ecmicro krige zips.csv --value hec --log --at sites.csv --out predicted.csv
    """
    with common.progress("Reading the points") as step, ExitStack() as stack:
        from ecmicro.findings import finding_if_any
        from ecmicro.geostat.kriging import fit_kriging
        from ecmicro.geostat.lognormal import from_log10
        from ecmicro.io.formats import IMAGE_FORMATS
        from ecmicro.io.output import Output, replacing_files
        from ecmicro.io.point_output import FORMATS, is_in_crs, target_writer
        from ecmicro.io.points import SHAPE_SUFFIXES, read_points

        are_shapes = {points.suffix.lower(), at.suffix.lower()} <= set(SHAPE_SUFFIXES)
        if are_shapes and (columns or decimal):
            raise InputError("--column and --decimal have no effect on shapes. Leave them out.")
        outputs = {"--out": Output(out, FORMATS), "--plot": Output(plot, IMAGE_FORMATS)}
        fresh = stack.enter_context(replacing_files(outputs, [points, at]))
        names, roles = covariates or (), common.roles(columns)
        known = read_points(
            points, value, covariates=names, crs=crs, columns=roles, decimal=decimal
        )
        targets = read_points(
            at, covariates=names, crs=crs, columns=roles, decimal=decimal, like=known
        )
        if blocks and not targets.has_polygons:
            raise InputError(f"{targets.source}: --blocks needs polygons, as in a GeoPackage.")
        if crs and not (is_in_crs(known, crs) or is_in_crs(targets, crs)):
            raise InputError(
                f"--crs has no effect, since neither file's coordinates are in {crs}: they are "
                "degrees, or name another system. Leave it out."
            )
        write = target_writer(targets, fresh["--out"], crs)

        step("Fitting the covariance")
        values = _log10(known) if log else known.values
        model = fit_kriging(known.places, values, covariance=covariance, drift=drift, engine=engine)
        step(f"Predicting {count_of(len(targets.rows), 'target')}")
        predicted = (
            model.predict_blocks(targets.places, log10=log)
            if blocks
            else model.predict(targets.places)
        )
        if log:
            predicted = from_log10(predicted)
        step("Writing")
        write(predicted.drop(columns="geometry", errors="ignore"))
        if plot:
            model.plot().savefig(fresh["--plot"], dpi=150)

    print(f"{model}\nWrote {count_of(len(predicted), 'target')} to {out}.")
    unpredicted = finding_if_any(
        "incomplete_target",
        targets.row_names(predicted["mean"].isna()),
        "Targets lack a coordinate or a covariate.",
        "Their predictions are empty.",
    )
    common.show_findings([*known.findings, *model.findings, *targets.findings, *unpredicted])


def _log10(known: Points) -> pd.Series:
    import numpy as np

    if unfit := known.row_names(known.values <= 0):
        raise InputError(
            f"{unfit[0]}: --log needs values above zero, and {len(unfit):,} are not. Empty those "
            "cells if zero stands for missing, or leave out --log."
        )
    return np.log10(known.values)
