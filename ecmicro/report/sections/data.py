"""The data, what was noticed in it, and what the study left out."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ecmicro.core.errors import count_of
from ecmicro.core.findings import Finding, by_severity, findings_table, major
from ecmicro.panel.panel import FLAGS, Panel
from ecmicro.report.content import Block, Listing, Picture, Section, listing


def data_section(panel: Panel, findings: Sequence[Finding]) -> Section:
    """Show the panel over time, and every finding."""
    flags = panel.flag_codes.to_numpy()
    published = (flags != FLAGS.index("missing")).sum()
    errors = int(np.isin(flags, [FLAGS.index("gross_error"), FLAGS.index("spike")]).sum())
    conclusion = (
        f"Of {published:,} area-months in the data, {(flags == 0).sum() / published:.1%} "
        "were usable; "
        f"{count_of(errors, 'outlying value')} and any withheld or empty ones were set aside."
    )
    blocks: list[Block] = [
        Picture(
            panel.plot(),
            f"Use in the {count_of(len(panel.area_ids), 'area')} of the usage data.",
        ),
        findings_listing(findings) if findings else "Nothing unusual was noticed in the inputs.",
    ]
    if panel.ledger is not None:
        blocks.append(ledger_listing(panel.ledger, panel.unit))
    return Section("The data", [conclusion], blocks, [*map(str, major(findings))])


def findings_section(findings: Sequence[Finding]) -> Section:
    """Show the findings of an analysis that has no panel."""
    return Section("The data", (), [findings_listing(findings)], [*map(str, major(findings))])


def findings_listing(findings: Sequence[Finding]) -> Listing:
    """Tabulate findings, each with its first examples."""
    examples = ["; ".join(finding.examples[:2]) for finding in by_severity(findings)]
    table = findings_table(findings).assign(examples=examples)
    columns = {
        "severity": ("Severity", str.capitalize),
        "message": ("What was noticed", "{}"),
        "count": ("Count", "{:,}"),
        "action": ("What was done", "{}"),
        "examples": ("For example", "{}"),
    }
    return listing(table, columns, "Findings in the inputs. findings.csv has more examples.")


def ledger_listing(ledger: pd.DataFrame, unit: str) -> Listing:
    """Tabulate where the bills' energy went."""
    columns = {"line": ("Line", str.capitalize), "usage": (unit, "{:,.0f}")}
    caption = "The ledger: the other lines add up to the first. A dash is withheld for privacy."
    return listing(ledger, columns, caption)


def skipped_section(skipped: Mapping[str, str]) -> Section:
    """Say which stages did not run, and what would enable each."""
    table = pd.DataFrame(skipped.items(), columns=["stage", "remedy"])
    columns = {"stage": ("Stage", "{}"), "remedy": ("Why, and what would enable it", "{}")}
    return Section("What was skipped", blocks=[listing(table, columns, "Stages that did not run.")])
