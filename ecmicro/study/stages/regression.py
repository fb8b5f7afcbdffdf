"""Use against income and other covariates."""

from ecmicro.errors import InputError
from ecmicro.report.sections.regression import regression_section
from ecmicro.study.workspace import Skipped, Stage, Workspace
from ecmicro.zonal.design import chosen_covariates
from ecmicro.zonal.regression import regress


def require_covariates(work: Workspace) -> list[str]:
    """Return the covariates, or skip the stage that needs them."""
    if not (covariates := chosen_covariates(work.zoning, work.study.models.covariates)):
        raise Skipped(
            "The areas have no income. Join a table of it under [[attributes]] or with "
            "--attributes, or name other `covariates` under [models]."
        )
    return covariates


def _regress(work: Workspace) -> None:
    covariates = require_covariates(work)
    try:
        ordinary = regress(work.zoning, covariates)
        has_counts = ordinary.data.households.gt(0).mean() > 0.5
        weighted = regress(work.zoning, covariates, weighted=True) if has_counts else None
    except InputError as error:
        if work.study.models.covariates:
            raise
        raise Skipped(str(error)) from None
    work.results["regression"] = ordinary
    work.findings += ordinary.findings
    work.write_table("regression.csv", ordinary.table)
    if weighted:
        work.write_table("regression_weighted.csv", weighted.table)
    work.sections.append(regression_section(ordinary, weighted))


STAGES = [
    Stage(
        "regression",
        "Regressing use on income",
        _regress,
        ("regression.csv", "regression_weighted.csv"),
        ("models",),
    )
]
