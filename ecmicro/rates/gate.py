"""The one privacy gate of a rate design: which bills its figures are made of.

Tables that are each safe can leak together, since prices and totals tie them into equations. So no
table hides anything on its own account. The gate withholds accounts until every group that any
table separates passes the rule, and all figures, prices too, come from the bills that are left.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ecmicro.bills.calendarisation import Calendar, by_month
from ecmicro.bills.ledger import IN_PANEL, MASKED, OUTSIDE, POOLED, READ
from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, severity_of
from ecmicro.core.parallel import stream_anywhere
from ecmicro.core.privacy import MOST_SHARE_OF_A_POOL, Privacy
from ecmicro.io.ids import match_ids
from ecmicro.panel.panel import FLAGS, Panel
from ecmicro.rates.billing import Dimensions, Grouping, Services, Tally
from ecmicro.rates.customers import Customers, Part

Groupings = Callable[[Services, Privacy], Iterable[Grouping]]
BILLED, NOT_BILLED = "billed", "in the panel but not billed"
LINES = WITHHELD, OTHER_SCHEDULES, NO_ZONE, NEGATIVE = (
    "withheld for privacy", "other rate schedules", "no zone", "negative use, not credited",
)  # fmt: skip


class Scope(NamedTuple):
    """Which bills are priced, before any account is withheld.

    Attributes
    ----------
    on_schedule, zoned
        By kind, and by area.
    masked
        Areas by the calendar's months: what a panel of the same bills hides. None without a panel.
    like_panel
        Whether the days of those cells are left out here too.
    """

    on_schedule: np.ndarray
    zoned: np.ndarray
    calendar: Calendar
    masked: np.ndarray | None
    like_panel: bool


class Withheld(NamedTuple):
    """A part's accounts that are left out: all, and those that are only there to hide the rest."""

    accounts: np.ndarray = np.zeros(0, np.int64)
    cover: np.ndarray = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Gate:
    """All bills, and in each of their parts the accounts that are ``withheld``."""

    everyone: Customers
    dimensions: Dimensions
    privacy: Privacy
    scope: Scope
    withheld: Sequence[Withheld]
    panel: Panel | None

    @classmethod
    def of(
        cls,
        everyone: Customers,
        dimensions: Dimensions,
        privacy: Privacy,
        on_schedule: np.ndarray,
        zoned: np.ndarray,
        panel: Panel | None,
    ) -> Gate:
        """Start with all bills on the schedule. ``panel`` is published beside the figures."""
        calendar, masked, like_panel = Calendar.of(*everyone.days), None, False
        if panel is not None and panel.ledger is not None and not privacy.is_off:
            ids = match_ids(everyone.area_ids, panel.area_ids).reindex(everyone.area_ids)
            flags = panel.flag_codes.reindex(ids.fillna(""), fill_value=FLAGS.index("masked"))
            masked = flags.reindex(columns=calendar.months).eq(FLAGS.index("masked")).to_numpy()
            # What the panel's ledger pools or withholds must not follow from these totals.
            like_panel = everyone.period is not None or MASKED not in set(panel.ledger.line)
        nobody = [Withheld()] * len(everyone.parts)
        scope = Scope(on_schedule, zoned, calendar, masked, like_panel)
        return cls(everyone, dimensions, privacy, scope, nobody, None if masked is None else panel)

    @property
    def customers(self) -> Customers:
        """Those whose bills may be shown."""
        pairs = zip(self.everyone.parts, self.withheld, strict=True)
        return replace(self.everyone, parts=[partial(_loaded, self.scope, *pair) for pair in pairs])

    def passing(self, *groupings: Groupings) -> Gate:
        """Withhold accounts until these groups all pass. Return this very gate if they do now."""
        gate = self
        while not gate.privacy.is_off:
            if (checked := gate._screened(groupings)) is gate and gate.panel is not None:
                checked = gate._reconciled()
            if checked is gate:
                break
            gate = checked
        return gate

    def _each(self, work: Callable[..., Any]) -> list[Any]:
        """Return ``work(dimensions, scope, part, withheld)`` for each part of all bills."""
        jobs = zip((load() for load in self.everyone.parts), self.withheld, strict=True)
        return list(stream_anywhere(partial(_unpacked, work, self.dimensions, self.scope), jobs))

    def _without(self, accounts: Iterable[np.ndarray], as_cover: bool = False) -> Gate:
        withheld = [
            Withheld(
                np.union1d(old.accounts, new), np.union1d(old.cover, new) if as_cover else old.cover
            )
            for old, new in zip(self.withheld, accounts, strict=True)
        ]
        return replace(self, withheld=withheld)

    def _screened(self, groupings: Sequence[Groupings]) -> Gate:
        """Withhold, once, the groups that are too small and the accounts that dominate one."""
        found = [each for each in self._each(partial(_tallies, groupings, self.privacy)) if each]
        if not found:
            raise InputError(
                f"No figure can be shown: privacy needs {self.privacy}, in a zone and on each line "
                "of the tariff. Add bills, or set the rule with --min-accounts and --max-share."
            )
        ceilings = [
            pairs[0][0].ceiling(*reduce(Tally.__add__, (tally for _, tally in pairs)).exposure)
            for pairs in zip(*found, strict=True)
        ]
        if all(np.isinf(each).all() for each in ceilings):
            return self
        return self._without(self._each(partial(_offenders, groupings, self.privacy, ceilings)))

    def _reconciled(self) -> Gate:
        """Make safe what is left when these figures are subtracted from the panel's."""
        only_panel, for_cause, *others, only_here, by_area, in_neither = self._total(_differences)

        def failing(tally: Tally) -> np.ndarray:
            return np.isfinite(self.privacy.ceiling(*tally.exposure))

        def exposed(pool: Tally, hidden: np.ndarray) -> np.ndarray:
            return failing(pool) | (hidden > MOST_SHARE_OF_A_POOL * pool.totals[..., 0])

        if not self.scope.like_panel:
            largest = np.zeros(only_here.accounts.shape)
            np.maximum.at(
                largest, self.dimensions.zones.of_area, by_area.totals[..., 0] * failing(by_area)
            )
            if exposed(only_here, largest).any() or in_neither.accounts.any():
                nobody = [Withheld()] * len(self.withheld)
                return replace(self, scope=self.scope._replace(like_panel=True), withheld=nobody)
        hidden = [
            for_cause.totals[..., 0],
            *(each.totals[..., 0] * failing(each) for each in others),
        ]
        if not (zones := exposed(only_panel, np.max(hidden, axis=0))).any():
            return self
        # The panel is published already, so more accounts join those that it would give away.
        short = np.maximum(self.privacy.min_accounts - only_panel.accounts, only_panel.accounts / 3)
        wanted, chosen = (np.ceil(short) * zones).max(axis=1), []
        for homes in self._each(_homes):
            taken = homes[homes.groupby("zone").cumcount() < wanted[homes.zone]]
            wanted -= np.bincount(taken.zone, minlength=len(wanted))
            chosen.append(taken.account.to_numpy())
        # Of a zone with nobody left, these figures add nothing to the panel's.
        return self._without(chosen, as_cover=True) if any(map(len, chosen)) else self

    def _total(self, work: Callable[..., list[Tally]]) -> list[Tally]:
        return [reduce(Tally.__add__, each) for each in zip(*self._each(work), strict=True)]

    def accounting(self, billed: float) -> tuple[pd.DataFrame, list[Finding]]:
        """Return the ledger, which ties with the ``billed`` use, and report what is left out."""
        *tallies, priced = self._total(_left_out)
        lines = {
            name: (tally.totals[0, 1], tally.accounts[0], tally.largest[0, 0])
            for name, tally in zip(LINES, tallies, strict=True)
        }
        notices = {
            WITHHELD: (
                "Accounts are in a group too small to show, or would stand out in a total.",
                "They, or their masked months, are left out of every figure and of the revenue.",
            ),
            OTHER_SCHEDULES: ("Accounts are on other rate schedules.", "They were not priced."),
            NO_ZONE: ("Accounts are in areas that have no zone.", "They were not priced."),
            NEGATIVE: ("Accounts have bills of negative use.", "It was not charged or credited."),
        }
        findings = [
            Finding(
                "rates_" + name.split(",")[0].replace(" ", "_"),
                int(np.ceil(accounts)),
                *notices[name],
                severity=severity_of(accounts / priced.accounts[0], abs(usage) / (billed or 1)),
            )
            for name, (usage, accounts, _) in lines.items()
            if accounts
        ]
        if (ledger := self.everyone.ledger) is None:
            return pd.DataFrame(), findings
        if self.panel is None:
            # The withheld are small groups side by side, so their line is shown only in a pool.
            usage, accounts, largest = lines[WITHHELD]
            lines[WITHHELD] = usage, min(accounts, 0.5), largest
            return ledger.table(
                (BILLED, billed), lines | {OUTSIDE: self.everyone.outside}, self.privacy
            ), findings
        return _beside(self.panel.ledger, ledger.read[0], billed), findings


def _beside(panels: pd.DataFrame, read: float, billed: float) -> pd.DataFrame:
    """Return a ledger that says nothing but what the panel's does and what was billed."""
    lines = panels.set_index("line").usage
    if not np.isclose(lines[READ], read):
        rows = [(READ, np.nan), (BILLED, billed), (POOLED, np.nan)]
    else:
        standing = lines.index.isin([IN_PANEL, MASKED, OUTSIDE])
        rest = lines[standing].sum() - billed
        rows = [(READ, lines[READ]), (BILLED, billed), *lines[~standing].drop(READ).items()]
        rows += [(NOT_BILLED, rest)] * bool(abs(rest) > 1e-9 * abs(read))
    return pd.DataFrame(rows, columns=["line", "usage"])


def _unpacked(work: Callable[..., Any], dimensions: Dimensions, scope: Scope, job: tuple) -> Any:
    return work(dimensions, scope, *job)


def _pieces(scope: Scope, part: Part) -> tuple[Part, np.ndarray]:
    """Cut the bills that touch a masked cell at the ends of months, and mark the pieces in one."""
    if scope.masked is None or not scope.masked.any():
        return part, np.zeros(len(part.bills), bool)
    bills, month = by_month(part.bills, scope.calendar, scope.masked)
    return Part(bills), scope.masked[bills["area"], month]


def _is_among(bills: np.ndarray, accounts: np.ndarray) -> np.ndarray:
    return np.isin(bills["account"].astype(np.int64), accounts)


def _is_priced(scope: Scope, bills: np.ndarray, withheld: Withheld) -> np.ndarray:
    in_scope = scope.on_schedule[bills["kind"]] & scope.zoned[bills["area"]]
    return in_scope & ~_is_among(bills, withheld.accounts)


def _priced(scope: Scope, part: Part, withheld: Withheld) -> Part:
    if len(withheld.accounts) or not (scope.on_schedule.all() and scope.zoned.all()):
        part = part.where(_is_priced(scope, part.bills, withheld))
    if scope.like_panel and len(part.bills):
        part, masked = _pieces(scope, part)
        part = part.where(~masked)
    return part


def _loaded(scope: Scope, load: Callable[[], Part], withheld: Withheld) -> Part:
    return _priced(scope, load(), withheld)


def _tallies(
    groupings: Sequence[Groupings], privacy: Privacy, dimensions: Dimensions, *job: Any
) -> list[tuple[Privacy, Tally]]:
    if not len((part := _priced(*job)).bills):
        return []
    rows = Services(part, dimensions)
    return [
        (each.rule, rows.tally(each.group, each.size, each.value, among=each.among))
        for of in groupings
        for each in of(rows, privacy)
    ]


def _offenders(
    groupings: Sequence[Groupings],
    privacy: Privacy,
    ceilings: list[np.ndarray],
    dimensions: Dimensions,
    *job: Any,
) -> np.ndarray:
    if not len((part := _priced(*job)).bills):
        return np.zeros(0, np.int64)
    rows = Services(part, dimensions)
    pairs = zip((each for of in groupings for each in of(rows, privacy)), ceilings, strict=True)
    # The later groups may well pass once the accounts of the first that fails are gone.
    return next(rows.accounts_over(*pair) for pair in pairs if np.isfinite(pair[1]).any())


def _homes(dimensions: Dimensions, *job: Any) -> pd.DataFrame:
    bills = _priced(*job).bills
    zone = dimensions.zones.of_area[bills["area"]]
    return pd.DataFrame({"account": bills["account"].astype(int), "zone": zone}).drop_duplicates()


def _differences(
    dimensions: Dimensions, scope: Scope, part: Part, withheld: Withheld
) -> list[Tally]:
    """Tally, by season, the use that is in the panel or in the rates, but not in both.

    In order: by zone, all that only the panel has, and of that what is withheld for cause, is on
    other schedules and is negative; what only rates have, by zone and by area; what neither has.
    """
    part, masked = _pieces(scope, part)
    rows, bills, zones = Services(part, dimensions), part.bills, len(dimensions.zones.labels)
    priced = _is_priced(scope, bills, withheld)
    billed = rows.net_daily.clip(0) * priced
    unbilled = np.abs(rows.net_daily - billed)

    def tally(daily: np.ndarray, group: np.ndarray = rows.zone, size: int = zones) -> Tally:
        seasons = rows.by_service(daily * rows.days)
        return Tally.stacked([rows.tally(group, size, each, among=each > 0) for each in seasons])

    for_cause = _is_among(bills, withheld.accounts) & ~_is_among(bills, withheld.cover)
    reasons = True, for_cause, ~scope.on_schedule[bills["kind"]], priced
    return [
        *(tally(unbilled * ~masked * scope.zoned[bills["area"]] * reason) for reason in reasons),
        tally(billed * masked),
        tally(billed * masked, rows.area, len(dimensions.zones.of_area)),
        _whole(rows, unbilled * masked * ~priced),
    ]


def _left_out(dimensions: Dimensions, scope: Scope, part: Part, withheld: Withheld) -> list[Tally]:
    """Tally the `LINES`, and all that is on the schedule."""
    part, masked = _pieces(scope, part)
    rows, on_schedule = Services(part, dimensions), scope.on_schedule[part.bills["kind"]]
    priced = _is_priced(scope, part.bills, withheld) & ~(masked & scope.like_panel)
    zoned, negative = scope.zoned[part.bills["area"]], priced & (rows.net_daily < 0)
    marks = on_schedule & zoned & ~priced, ~on_schedule, on_schedule & ~zoned, negative, on_schedule
    return [_whole(rows, rows.net_daily * marked, marked) for marked in marks]


def _whole(rows: Services, daily: np.ndarray, marked: np.ndarray | None = None) -> Tally:
    """Tally some use in one group: its size, and its net total."""
    usage = daily * (rows.end - rows.start)
    among = rows.by_service((usage != 0 if marked is None else marked).astype(float)) > 0
    sizes = rows.by_service(np.abs(usage)), rows.by_service(usage)
    return rows.tally(rows.zone * 0, 1, *sizes, among=among)
