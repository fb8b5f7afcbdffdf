"""Tables of days, hours or parts of hours: each row's local day, and one row for each day."""

import re
import zoneinfo
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.io.columns import find_column, key
from ecmicro.io.dates import looks_like_date
from ecmicro.io.days import DATE, read_days
from ecmicro.io.tables import Table
from ecmicro.io.usage_columns import YEAR

HOUR = (
    r"(local|utc)?(hour|hr|he|heures?|hora|time(ofday)?)(ending|beginning)?(utc|local|[a-z]st)?",
    r"(settlement|trading)?(period|interval|halfhour)",
)
CLOCK = r"(?i)(\d?\d):(\d\d)(?::[\d.]+)?\s*([ap]m)?\s*(z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?"
DAY_MINUTES = 1440
# Clocks change at a weekend in these months, in one hemisphere or the other.
CHANGE_MONTHS = (2, 3, 4, 9, 10, 11)
# Past this share, rows that disagree are different series and not corrections.
MOST_CONFLICTS = 0.2


def local_days(
    table: Table,
    places: pd.Series,
    needed: np.ndarray,
    chosen: Mapping[str, str],
    timezone: str | None = None,
    hour_ending: bool = False,
    utc_zone: str | None = None,
) -> pd.DataFrame:
    """Place the needed rows in time.

    Times in UTC need the ``timezone``, or failing that the ``utc_zone``.

    Returns
    -------
    For each row its ``place`` and ``date``, a ``moment`` that tells it from the day's other rows,
    and the number of ``steps`` in that whole day, which is 23 or 25 hours when clocks change.
    """
    zone = timezone_named(timezone)
    column, hour = time_columns(table, chosen)
    days, clock = read_days(table, needed, {**chosen, "date": column} if column else chosen)
    used = [name for name in (column, hour) if name]
    minutes, offset = _read_clock(clock[needed])
    if hour and minutes.nunique() == 1:
        minutes, offset = _read_hours(table, hour, needed)
    headings = " ".join(table.heading(name) for name in used).lower()
    if re.search(r"utc|gmt", headings):
        offset = offset.fillna(0)
    rows = pd.DataFrame({"place": places, "date": days}, table.frame.index)[needed]
    within_days = minutes.groupby([rows.place, rows.date]).nunique().median() > 1
    # A stamp at the end of its step belongs to the day in which the step ran.
    ends = (
        hour_ending or minutes.max() == DAY_MINUTES or re.search(r"(?<![a-z])end|ending", headings)
    )
    moment = rows.date + pd.to_timedelta(minutes - bool(ends and within_days), "min")
    local = moment
    if offset.notna().all():
        moment = moment - pd.to_timedelta(offset, "min")
        if not zone and utc_zone and within_days and not offset.any():
            zone = zoneinfo.ZoneInfo(utc_zone)
            table.findings += utc_finding(table.source, utc_zone)
        if zone and (within_days or minutes.any()):
            local = moment.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
        elif within_days and not offset.any():
            raise InputError(
                f"{table.source}: times are in UTC, and demand follows the local day. State the "
                "zone, such as --timezone Europe/Paris, or UTC."
            )
    # A day's 25th hour is numbered past midnight, but is that day's.
    rows["date"] = local.dt.normalize().mask(minutes > DAY_MINUTES, rows.date).dt.as_unit("us")
    if not within_days:
        return rows.assign(moment=0, steps=1)
    return _with_steps(rows.assign(moment=moment), zone)


def time_columns(table: Table, chosen: Mapping[str, str]) -> tuple[str | None, str | None]:
    """Return the column of dates and that of hours, as far as the table has them."""
    column = _date_column(table, chosen)
    free = [name for name in table.frame if name != column]
    return column, find_column(table, "hour", HOUR, chosen, among=free)


def _date_column(table: Table, chosen: Mapping[str, str]) -> str | None:
    """Find the dates by name or else by content. None leaves them to year, month and day."""
    if "month" in chosen:
        return None
    top = replace(table, frame=table.frame.head(20))
    dated = [c for c in table.frame if top.text(c).map(looks_like_date).mean() > 0.5]
    if named := find_column(table, "date", DATE, chosen, among=dated):
        return named
    spelled = [c for c in dated if top.text(c).str.contains(r"\d[-/ ]\w|\..*\.").any()]
    if spelled and not any(re.fullmatch(YEAR[0], key(c)) for c in table.frame):
        return spelled[0]
    return find_column(table, "date", DATE[:1])


def _read_clock(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the minutes since midnight, and those ahead of UTC where a cell says."""
    codes, distinct = pd.factorize(cells.astype(str))
    parts = pd.Series(distinct).str.extract(CLOCK)
    hours, minutes, ahead, extra = (parts[k].astype(float) for k in (0, 1, 5, 6))
    half = parts[2].str.lower()
    hours = hours.where(half.isna(), hours % 12 + 12 * half.eq("pm"))
    offset = (60 * ahead + extra.fillna(0)) * np.where(parts[4].eq("-"), -1, 1)
    offset = offset.mask(offset.isna() & parts[3].notna(), 0)
    minutes = (60 * hours + minutes).fillna(0)
    return minutes.iloc[codes].set_axis(cells.index), offset.iloc[codes].set_axis(cells.index)


def _read_hours(table: Table, column: str, needed: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """Read a column of clock times or of numbered hours, half-hours or quarter-hours."""
    cells = table.text(column)[needed]
    if cells.str.contains(":").any():
        return _read_clock(cells)
    numbers = cells.str.extract(r"(\d+)")[0].astype(float).fillna(0)
    if 2000 <= numbers.max() <= 2400 and (numbers % 100 < 60).all():
        return numbers // 100 * 60 + numbers % 100, numbers * np.nan  # As in 0130.
    step = min((60, 30, 15, 5), key=lambda each: abs(each * numbers.max() - DAY_MINUTES))
    return (numbers + 1 - (numbers.min() > 0)) * step - step / 2, numbers * np.nan


def _with_steps(rows: pd.DataFrame, zone: zoneinfo.ZoneInfo | None) -> pd.DataFrame:
    day = [rows.place, rows.date]
    distinct = rows.moment.groupby(day).transform("nunique")
    # Meters change their step over the years, so a day is measured against the days around it.
    counts = rows.moment.groupby(day).nunique()
    # A file can begin and end within a day, so those days do not show how many steps one has.
    place = counts.index.get_level_values(0)
    inner = counts.where(place.duplicated() & place.duplicated(keep="last"))
    usual = inner.groupby(level=0).transform(lambda c: c.rolling(15, 1, center=True).median())
    if usual.isna().any():
        moments = rows[["place", "moment"]].drop_duplicates().sort_values("moment")
        step = moments.groupby("place").moment.diff().median()
        usual = usual.fillna(max(pd.Timedelta(days=1) / step, 1))
    usual = usual.round().reindex(pd.MultiIndex.from_arrays(day)).to_numpy()
    hour, total = usual / 24, rows.moment.groupby(day).transform("size")
    if zone:
        noon = rows.date + pd.Timedelta(hours=12)
        # Clocks change overnight, so the evening before and this evening lie on either side.
        before, after = (
            (noon + pd.Timedelta(hours=h)).dt.tz_localize(zone, "NaT", "shift_forward")
            for h in (-14, 10)
        )
        gained = ((after - before) / pd.Timedelta(hours=1)).fillna(24) - 24
    else:
        likely = rows.date.dt.month.isin(CHANGE_MONTHS) & (rows.date.dt.day_of_week >= 5)
        gained = ((total - usual) / hour).where(likely & ((total - usual).abs() == hour), 0)
    # The hour that a long day has twice is two hours, not a repeat.
    again = rows.duplicated() & (gained > 0) & (total - distinct <= hour)
    moment = rows.moment + pd.to_timedelta(again.astype(int), "s")
    return rows.assign(moment=moment, steps=np.maximum(usual + gained * hour, distinct))


def timezone_named(name: str | None) -> zoneinfo.ZoneInfo | None:
    """Return the time zone that a name stands for, in any letter case."""
    if name is None:
        return None
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        alike = [zone for zone in zoneinfo.available_timezones() if key(zone) == key(name)]
    if len(alike) != 1:
        raise InputError(f"{name!r} is not a time zone. Write one such as America/Los_Angeles.")
    return zoneinfo.ZoneInfo(alike[0])


def utc_finding(source: str, zone: str) -> list[Finding]:
    """Report the days that stand in for local ones, where no time zone was stated."""
    return finding_if_any(
        "weather_in_utc",
        [f"{source}: {zone}"],
        "Weather is timed in UTC, and no time zone was stated.",
        "Days follow the sun at its longitude, or UTC if it has none.",
    )


def without_repeats(table: Table, times: pd.DataFrame, values: pd.DataFrame) -> pd.Index:
    """Return the rows to keep: of those for one time, the last of the fullest."""
    if not times.duplicated(["place", "date", "moment"]).any():
        return times.index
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
        column = apart[0] if apart else "COLUMN"
        how = f"by renaming {column} to station_id."
        if table.option == "--weather-column":
            how = f"with --weather-column station_id={column} (or area_id, or zone)."
        elif table.option:
            how = f"({column}) with --by, or the time of day with --column hour=NAME."
        raise InputError(
            f"{table.source}: most dates have several rows with different values. Name the column "
            f"that tells places apart {how}"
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
