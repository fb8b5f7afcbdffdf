"""Records of what was noticed in the input, and what was done about it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import pandas as pd

MOST_EXAMPLES = 5
MAJOR_SHARE = 0.01

Severity = Literal["major", "minor"]


@dataclass(frozen=True)
class Finding:
    """One kind of oddity in the input.

    Attributes
    ----------
    code
        A stable name for the kind, such as ``gross_error``.
    count
        How many cells, rows or areas it concerns.
    message, action
        What was seen and what was done, each a plain sentence.
    severity
        ``major`` if it touches over 1% of the energy or the accounts, or could change a conclusion.
        Those are printed first, and stand in the report's summary.
    """

    code: str
    count: int
    message: str
    action: str
    examples: tuple[str, ...] = ()
    severity: Severity = "minor"

    def __str__(self) -> str:
        example = f", such as {self.examples[0]}" if self.examples else ""
        return f"{self.message} {self.action} ({self.count:,}{example})"


def severity_of(*shares: float) -> Severity:
    """Rate a finding by the shares of the energy, accounts or rows that it touches."""
    return "major" if any(share > MAJOR_SHARE for share in shares) else "minor"


def finding_if_any(
    code: str, cases: Collection[object], message: str, action: str, severity: Severity = "minor"
) -> list[Finding]:
    """Return one finding that counts and samples ``cases``, or none when there are no cases."""
    if not len(cases):
        return []
    examples = tuple(str(case) for case in islice(cases, MOST_EXAMPLES))
    return [Finding(code, len(cases), message, action, examples, severity)]


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Add up findings that say the same thing, as those of many files do. Major ones come first."""
    merged: dict[tuple[str, str, str], Finding] = {}
    for new in findings:
        key = (new.code, new.message, new.action)
        old = merged.get(key, replace(new, count=0))
        merged[key] = replace(
            old if old.severity == "major" else new,
            count=old.count + new.count,
            examples=tuple(dict.fromkeys(old.examples + new.examples))[:MOST_EXAMPLES],
        )
    return by_severity(merged.values())


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """Put the major findings first, and keep the order otherwise."""
    return sorted(findings, key=lambda finding: finding.severity != "major")


def major(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that must stand beside the conclusions."""
    return [finding for finding in findings if finding.severity == "major"]


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """Tabulate findings, the major ones first.

    Parameters
    ----------
    findings
        Those of any result, such as ``panel.findings``.

    Returns
    -------
    pandas.DataFrame
        ``code, count, message, action, examples, severity``.

    Examples
    --------
    >>> noticed = [Finding("a", 2, "Seen.", "Kept."), Finding("b", 9, "Lost.", "-", (), "major")]
    >>> findings_table(noticed).code.tolist()
    ['b', 'a']
    """
    rows = [
        (f.code, f.count, f.message, f.action, "; ".join(f.examples), f.severity)
        for f in by_severity(findings)
    ]
    columns = ["code", "count", "message", "action", "examples", "severity"]
    return pd.DataFrame(rows, columns=columns)
