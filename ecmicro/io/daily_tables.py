"""A table of load or weather, brought to one row for each place and local day."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from ecmicro.errors import InputError, quote_some
from ecmicro.findings import finding_if_any
from ecmicro.io import daily_columns
from ecmicro.io.columns import key, require_roles
from ecmicro.io.hours import local_days
from ecmicro.io.tables import Table

ROLES = ("date", "year", "month", "day", "hour", *daily_columns.KNOWN)
# The share of its steps that a day needs.
FEWEST_STEPS = 0.9
# Past this share, rows that disagree are different series and not corrections.
MOST_CONFLICTS = 0.2


@dataclass(frozen=True)
class DailyOptions:
    """How to read the tables of one study.

    Attributes
    ----------
    features, ignore
        The only columns to use, if any are named, and columns not to use.
    offered
        The keys of all columns met so far, by which a misspelt name is found.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    timezone: str | None = None
    hour_ending: bool = False
    temperature_unit: str | None = None
    offered: set[str] = field(default_factory=set)

    def require_all_met(self) -> None:
        """Refuse a column that was named but is in no file."""
        require_roles(self.columns, ROLES)
        named = [*self.features, *self.ignore, *self.columns.values()]
        if absent := [name for name in named if key(name) not in self.offered]:
            raise InputError(f"No file has a column {quote_some(absent)}. Check its spelling.")


def daily_rows(
    table: Table,
    places: pd.Series,
    options: DailyOptions,
    *,
    targets: pd.DataFrame | None = None,
    summed: Sequence[str] = (),
    taken: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the targets and features, indexed by ``place`` and ``date``.

    Parameters
    ----------
    places
        The place of each row to read. Other rows are passed over.
    summed
        The targets that add up over a day, as energy does. All others are averaged.
    taken
        Columns that are not features.
    """
    keys = {key(column) for column in table.frame}
    options.offered.update(keys)
    chosen = {role: name for role, name in options.columns.items() if key(name) in keys}
    part = replace(table, frame=table.frame.loc[places.index], findings=table.findings)
    needed = pd.DataFrame({c: part.text(c).ne("") for c in part.frame}).any(axis=1).to_numpy()
    times, used = local_days(part, places, needed, chosen, options.timezone, options.hour_ending)
    if times.date.nunique() < 1.5 * times.date.dt.to_period("M").nunique() > 3:
        raise InputError(f"{table.source} has one row a month. For that, use ecmicro impact.")
    columns = _feature_columns(part, [*taken, *used], chosen, options)
    all_year = times.date.dt.month.nunique() == 12
    values = daily_columns.feature_values(part, columns, chosen, options.temperature_unit, all_year)
    if targets is not None:
        values = targets.loc[values.index].join(values.drop(columns=[*targets], errors="ignore"))
    rows = _without_repeats(part, times, values.loc[times.index])
    return _by_day(part, times.loc[rows], values.loc[rows], [*summed, "precip_mm"])


def _feature_columns(
    table: Table, taken: Sequence[str], chosen: Mapping[str, str], options: DailyOptions
) -> list[str]:
    asked = {key(name) for name in options.features}
    asked |= {key(name) for role, name in chosen.items() if role in daily_columns.KNOWN}
    unwanted = {key(name) for name in (*taken, *options.ignore, *chosen.values())} - asked
    free = [c for c in table.frame if key(c) not in unwanted and c not in taken]
    if options.features:
        return [column for column in free if key(column) in asked]
    # The models make their own calendar.
    free = [c for c in free if key(c) in asked or not re.fullmatch(daily_columns.CALENDAR, key(c))]
    alike = [c for c in free if key(c) not in asked and re.fullmatch(daily_columns.DEMAND, key(c))]
    table.findings += finding_if_any(
        "demand_as_feature",
        [f"{table.source}: {column}" for column in alike],
        "Columns look like measures or effects of demand, which a future day would not have.",
        "They were not used. To use one, list the features with --feature.",
    )
    return [column for column in free if column not in alike]


def _without_repeats(table: Table, times: pd.DataFrame, values: pd.DataFrame) -> pd.Index:
    """Return the rows to keep: of those for one time, the last of the fullest."""
    when = times[["place", "date", "moment"]].loc[
        values.notna().sum(axis=1).sort_values(kind="stable").index
    ]
    repeated = when.duplicated(keep="last")
    whole = pd.concat([when, values.loc[when.index]], axis=1, ignore_index=True)
    differing = repeated & ~whole.duplicated(keep="last")

    def spelled(rows: pd.Series) -> list[str]:
        dates = when.date[rows].sort_index().dt.strftime("%Y-%m-%d")
        return [f"{table.source}, row {row}: {date}" for row, date in dates.items()]

    if differing.sum() > max(1, MOST_CONFLICTS * len(when)):
        labels = [c for c in table.frame if 1 < table.text(c).nunique() <= len(when) / 20]
        apart = [c for c in labels if when.assign(by=table.text(c)).duplicated().mean() < 0.05]
        raise InputError(
            f"{table.source}: most dates have several rows with different values. Name the column "
            f"that tells places apart with --by {apart[0] if apart else 'COLUMN'} (by in a study "
            "file), or the time of day with --column hour=NAME."
        )
    table.findings += finding_if_any(
        "duplicate_dates",
        spelled(repeated & ~differing),
        "Rows repeat a date with the same values.",
        "Each was counted once.",
    ) + finding_if_any(
        "conflicting_dates",
        spelled(differing),
        "A date is given twice, with different values.",
        "The fuller row was used, or else the later one.",
    )
    return when.index[~repeated].sort_values()


def _by_day(
    table: Table, times: pd.DataFrame, values: pd.DataFrame, summed: Sequence[str]
) -> pd.DataFrame:
    day = [times.place, times.date]
    groups, steps = values.groupby(day), times.steps.groupby(day).max()
    days = groups.mean()
    if steps.max() == 1:
        return days
    counts = groups.count()
    # Weather is often given less often than load, so each column is held to its own usual count.
    share = (counts.where(counts > 0).div(steps, axis=0)).median().clip(upper=1)
    whole = counts.div(steps, axis=0) >= FEWEST_STEPS * share
    for name in days.columns.intersection(summed):
        days[name] *= steps * share[name]
    for name, extreme in (("tmax_c", "max"), ("tmin_c", "min")):
        if source := next((c for c in (name, "tmean_c") if c in values), None):
            days[name], whole[name] = groups[source].agg(extreme), whole[source]
    partial = days.index[(~whole & days.notna()).iloc[:, :1].any(axis=1)]
    table.findings += finding_if_any(
        "incomplete_days",
        [f"{table.source}: {date:%Y-%m-%d}" for _, date in partial],
        f"Days have under {FEWEST_STEPS:.0%} of their hours.",
        "They were read as missing.",
    )
    return days.where(whole)
