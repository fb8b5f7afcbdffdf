"""Accounting for all energy read: what was used, and what was excluded for which reason."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ecmicro.bills.cancel_rebill import EVENTS, REASONS, Reconciled, Rules, extra_days
from ecmicro.bills.reading import RawBills
from ecmicro.bills.repeats import Repeats
from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.core.privacy import Privacy
from ecmicro.io.columns import advice

READ, POOLED = "read", "small lines, pooled"
IN_PANEL, MASKED, OUTSIDE = "in the panel", "masked for privacy", "outside the period"
NOTICES = {
    "cancelled": ("Rows cancel a bill, or were cancelled.", "They were left out."),
    "replaced by a rebill": (
        "Bills were issued again for the same dates.",
        "The later one was used.",
    ),
    "counted in a total or its parts": (
        "Bills are given both as a total and in parts.",
        "Their use was counted once.",
    ),
    "parts": (
        "Bills are given in several rows, for periods, tiers, meters, premises or exports.",
        "They were added up.",
    ),
    "overlapped by a later bill": (
        "Bills of one meter overlap.",
        "The later row has the shared days.",
    ),
    "bills of no days": ("Bills start and end on the same day.", "They were left out."),
    "no area": ("Bills have no area, or lie in none of the polygons.", "They were left out."),
    "solar accounts": ("Bills are of accounts with rooftop solar.", "They were left out."),
    "gaps": (
        "Accounts have days between two bills that neither covers.",
        "They count as no household on those days.",
    ),
    "merged_estimates": (
        "Bills rest on an estimated read.",
        "Each was merged with the next actual one.",
    ),
    "open_estimates": (
        "Estimated bills have no actual read after them.",
        "They were used as they are.",
    ),
    "negative": ("Bills have negative use, as with net metering.", "They were used."),
}


def rules_for(
    raw: RawBills, sample: np.ndarray, end_inclusive: bool | None
) -> tuple[Rules, list[Finding]]:
    """Return how to settle the bills. One part shows whether each file's end dates are billed."""
    kinds = raw.kinds.assign(part=pd.factorize(pd.concat([pd.Series([""]), raw.kinds.part]))[0][1:])
    names = ["factor", "wanted", "part", "tier", "is_total", "may_be_total", "solar"]
    records = kinds[names].assign(is_export=kinds.exported.ne("")).to_records(index=False)
    extra = np.full(len(raw.sources), bool(end_inclusive), np.int32)
    rules = Rules(raw.area_of, np.asarray(records), extra, raw.days, raw.without_solar)
    extra = extra_days(sample, rules) if end_inclusive is None else extra
    findings = finding_if_any(
        "inclusive_end_dates",
        [
            name
            for name, day in zip(raw.sources, extra, strict=True)
            if day and end_inclusive is None
        ],
        "In some files a bill starts the day after the one before it ends.",
        "Their end dates were read as billed days.",
    )
    return rules._replace(extra_day=extra), findings


@dataclass
class Ledger:
    """The running totals over the parts. `Reconciled` describes them."""

    read: np.ndarray = field(default_factory=lambda: np.zeros(2))
    repeats: Repeats = field(default_factory=Repeats.none)
    lines: np.ndarray = field(default_factory=lambda: np.zeros((len(REASONS), 4)))
    events: np.ndarray = field(default_factory=lambda: np.zeros(len(EVENTS), int))

    def add(self, part: Reconciled) -> None:
        self.read += part.read
        self.repeats += part.repeats
        self.lines[:, :3] += part.lines[:, :3]
        self.lines[:, 3] = np.maximum(self.lines[:, 3], part.lines[:, 3])
        self.events += part.events

    def audit(self, raw: RawBills) -> list[Finding]:
        """Report what was done to the bills, or refuse if rows were replaced for no reason."""
        usage, rows = self.read
        self.repeats.require_rebills(raw.unknown, raw.sources, rows, usage)
        counts = dict(zip(REASONS + EVENTS, [*self.lines[:, 1], *self.events], strict=True))
        if raw.without_solar and not counts["solar accounts"]:
            raise InputError(
                f"{raw.sources[0]}: no account has exports, negative bills or a solar flag, so "
                f"--without-solar cannot apply. Name a flag with {advice('solar', 'NAME')}."
            )
        energy = dict(zip(REASONS, np.abs(self.lines[:, 0]) / (abs(usage) or 1), strict=True))
        return [
            Finding(
                "bills_" + name.removeprefix("bills ").replace(" ", "_"),
                int(counts[name]),
                *notice,
                raw.part_columns if name == "parts" else (),
                severity_of(counts[name] / rows, energy.get(name, 0)),
            )
            for name, notice in NOTICES.items()
            if counts[name]
        ]

    def table(
        self,
        used: tuple[str, float],
        more: Mapping[str, tuple[float, float, float]],
        privacy: Privacy,
    ) -> pd.DataFrame:
        """Return ``line, usage``. The first line is all that was read, and the others add up to it.

        Lines that would show too few accounts are pooled. If even the pool would, it is left empty,
        and so is the first line.

        Parameters
        ----------
        more
            Further exclusions: the energy, at least how many accounts, and at most the largest's.
        """
        lines = dict(zip(REASONS, self.lines[:, [0, 2, 3]].tolist(), strict=True)) | dict(more)
        shown = pd.DataFrame(lines, ["usage", "accounts", "largest"]).T.query("accounts > 0")
        pooled = privacy.pool(shown.accounts, shown.usage, shown.largest, overlapping=True)
        if pooled is None:
            rows = [(READ, np.nan), used, (POOLED, np.nan)]
        else:
            rows = [(READ, self.read[0]), used, *shown.usage[~pooled].items()]
            rows += [(POOLED, shown.usage[pooled].sum())] if pooled.any() else []
        return pd.DataFrame(rows, columns=["line", "usage"])
