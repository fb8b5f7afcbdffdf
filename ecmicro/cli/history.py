"""What the commands that read monthly use with its weather share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ecmicro.cli import common
from ecmicro.cli.common import option

if TYPE_CHECKING:
    import pandas as pd

    from ecmicro.findings import Finding
    from ecmicro.report.content import Section

SUMMARY_FILES = ("report.html", "findings.csv")

By = Annotated[str | None, option("--by", "COL", "The column that tells regions apart.")]
Covariates = Annotated[
    list[str] | None,
    option("--covariate", "COL", "A column to hold as observed; income and population by default."),
]
PerHousehold = Annotated[
    bool | None,
    typer.Option(
        "--per-household/--total",
        help="Whether the target is an average; by default its name decides.",
        show_default=False,
    ),
]
Columns = Annotated[
    list[str] | None,
    option(
        "--column",
        "ROLE=NAME",
        "The column for month, year, temperature, precipitation, households, lon or lat.",
    ),
]
TemperatureUnit = Annotated[
    str | None, option("--temperature-unit", "UNIT", "C, F or K, if the header does not say.")
]
PrecipitationUnit = Annotated[
    str | None, option("--precipitation-unit", "UNIT", "mm or in, if the header does not say.")
]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The sheet to read.")]
Models = Annotated[
    list[str] | None,
    option("--regressor", "NAME", "A candidate, in place of the usual eight. Repeatable."),
]


def write_results(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    section: Section,
    subtitle: str,
    findings: Sequence[Finding],
) -> None:
    """Write the tables, the findings, and a report of one section."""
    from ecmicro.findings import findings_table
    from ecmicro.io.output import write_csv
    from ecmicro.report.content import Section
    from ecmicro.report.page import write_report
    from ecmicro.report.sections.data import findings_listing

    for name, table in {**tables, "findings.csv": findings_table(findings)}.items():
        write_csv(table, folder / name)
    data = [Section("The data", blocks=[findings_listing(findings)])] if findings else []
    write_report(folder / "report.html", section.title, subtitle, [section, *data])


def show_results(out: Path, section: Section, findings: Sequence[Finding]) -> None:
    """Print the conclusions and the findings, and where to read on."""
    common.show_points(section.conclusions)
    common.show_findings(findings)
    print(f"\nReport: {out / 'report.html'}")
