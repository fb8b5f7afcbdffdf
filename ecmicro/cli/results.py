"""What the commands that write a folder with a report share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ecmicro.cli import common

if TYPE_CHECKING:
    import pandas as pd

    from ecmicro.findings import Finding
    from ecmicro.report.content import Section

SUMMARY_FILES = ("report.html", "findings.csv")


def write_results(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    sections: Sequence[Section],
    subtitle: str,
    findings: Sequence[Finding],
) -> None:
    """Write the tables, the findings, and a report that bears its first section's title."""
    from ecmicro.findings import findings_table
    from ecmicro.io.output import write_csv
    from ecmicro.report.page import write_report
    from ecmicro.report.sections.data import findings_section

    for name, table in {**tables, "findings.csv": findings_table(findings)}.items():
        write_csv(table, folder / name)
    data = [findings_section(findings)] if findings else []
    write_report(folder / "report.html", sections[0].title, subtitle, [*sections, *data])


def show_results(out: Path, sections: Sequence[Section], findings: Sequence[Finding]) -> None:
    """Print the conclusions and the findings, and where to read on."""
    common.show_findings(findings, [line for section in sections for line in section.conclusions])
    print(f"\nReport: {out / 'report.html'}")
