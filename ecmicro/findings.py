"""Records of what was noticed in the input, and what was done about it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice

import pandas as pd

MOST_EXAMPLES = 5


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
    """

    code: str
    count: int
    message: str
    action: str
    examples: tuple[str, ...] = ()


def finding_if_any(
    code: str, cases: Collection[object], message: str, action: str
) -> list[Finding]:
    """Return one finding that counts and samples ``cases``, or none when there are no cases."""
    if not len(cases):
        return []
    examples = tuple(str(case) for case in islice(cases, MOST_EXAMPLES))
    return [Finding(code, len(cases), message, action, examples)]


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Add up findings that say the same thing, as those of many similar files do."""
    merged: dict[tuple[str, str, str], Finding] = {}
    for new in findings:
        key = (new.code, new.message, new.action)
        old = merged.get(key, Finding(new.code, 0, new.message, new.action))
        examples = tuple(dict.fromkeys(old.examples + new.examples))[:MOST_EXAMPLES]
        merged[key] = Finding(new.code, old.count + new.count, new.message, new.action, examples)
    return list(merged.values())


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """Return the findings as rows of ``code, count, message, action, examples``."""
    rows = [(f.code, f.count, f.message, f.action, "; ".join(f.examples)) for f in findings]
    return pd.DataFrame(rows, columns=["code", "count", "message", "action", "examples"])
