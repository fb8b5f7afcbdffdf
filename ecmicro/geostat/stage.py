"""The stage that kriges a file of points at a file of targets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.stage import Need, Stage, Workspace
from ecmicro.geostat.options import KRIGING_MODEL, POINTS

if TYPE_CHECKING:
    import pandas as pd

    from ecmicro.io.points import Points


def _read(work: Workspace) -> None:
    from ecmicro.io.point_output import is_in_crs
    from ecmicro.io.points import SHAPE_SUFFIXES, read_points

    given = work.given(POINTS)
    reading = {
        name: given[name] for name in given.keys() & {"covariates", "crs", "columns", "decimal"}
    }
    are_shapes = {given[name].suffix.lower() for name in ("points", "at")} <= set(SHAPE_SUFFIXES)
    if are_shapes and reading.keys() & {"columns", "decimal"}:
        raise InputError("--column and --decimal have no effect on shapes. Leave them out.")
    known = read_points(given["points"], given["value"], **reading)
    targets = read_points(given["at"], like=known, **reading)
    if given.get("blocks") and not targets.has_polygons:
        raise InputError(f"{targets.source}: --blocks needs polygons, as in a GeoPackage.")
    if (crs := given.get("crs")) and not (is_in_crs(known, crs) or is_in_crs(targets, crs)):
        raise InputError(
            f"--crs has no effect, since neither file's coordinates are in {crs}: they are "
            "degrees, or name another system. Leave it out."
        )
    work.results.update(points=known, targets=targets, crs=crs)
    work.findings += [*known.findings, *targets.findings]


def _krige(work: Workspace) -> None:
    from ecmicro.core.findings import finding_if_any
    from ecmicro.geostat.kriging import fit_kriging
    from ecmicro.geostat.lognormal import from_log10

    known, targets, given = work.results["points"], work.results["targets"], work.given(POINTS)
    log = given.get("log", False)
    values = _log10(known) if log else known.values
    model = fit_kriging(known.places, values, **work.given(KRIGING_MODEL))
    work.progress(f"Predicting {count_of(len(targets.rows), 'target')}")
    if given.get("blocks"):
        predicted = model.predict_blocks(targets.places, log10=log)
    else:
        predicted = model.predict(targets.places)
    predicted = from_log10(predicted) if log else predicted
    work.results.update(
        kriging=model, predicted=predicted.drop(columns="geometry", errors="ignore")
    )
    work.findings += model.findings
    work.findings += finding_if_any(
        "incomplete_target",
        targets.row_names(predicted["mean"].isna()),
        "Targets lack a coordinate or a covariate.",
        "Their predictions are empty.",
    )


def _log10(known: Points) -> pd.Series:
    import numpy as np

    if unfit := known.row_names(known.values <= 0):
        raise InputError(
            f"{unfit[0]}: --log needs values above zero, and {len(unfit):,} are not. Empty those "
            "cells if zero stands for missing, or leave out --log."
        )
    return np.log10(known.values)


READ_POINTS = Stage(
    "points", "Reading the points", _read, [POINTS], [Need("points", POINTS["points"])], after=()
)
KRIGE_POINTS = Stage(
    "krige", "Fitting the covariance", _krige, [POINTS, KRIGING_MODEL], after=("points",)
)
