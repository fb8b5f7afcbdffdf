"""The local day of each row of a table of days, hours or parts of hours."""

import re
import zoneinfo
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.io.columns import find_column, key
from ecmicro.io.dates import looks_like_date
from ecmicro.io.days import DATE, read_days
from ecmicro.io.tables import Table
from ecmicro.io.usage_columns import YEAR

HOUR = (r"(local|utc)?(hour|hr|he|heures?|hora|time(ofday)?)(ending|beginning)?(utc|local)?",
        r"(settlement|trading)?(period|interval|halfhour)")  # fmt: skip
CLOCK = r"(?i)(\d?\d):(\d\d)(?::[\d.]+)?\s*([ap]m)?\s*(z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?"
DAY_MINUTES = 1440
# Clocks change at a weekend in these months, in one hemisphere or the other.
CHANGE_MONTHS = (2, 3, 4, 9, 10, 11)


def local_days(
    table: Table,
    places: pd.Series,
    needed: np.ndarray,
    chosen: Mapping[str, str],
    timezone: str | None = None,
    hour_ending: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """Place the needed rows in time, and name the columns that this took.

    Returns
    -------
    For each row its ``place`` and ``date``, a ``moment`` that tells it from the day's other rows,
    and the number of ``steps`` in that whole day, which is 23 or 25 hours when clocks change.
    """
    zone = _zone_named(timezone)
    column = _date_column(table, chosen)
    days, clock = read_days(table, needed, {**chosen, "date": column} if column else chosen)
    free = [name for name in table.frame if name != column]
    hour = find_column(table, "hour", HOUR, chosen, among=free)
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
        if zone and (within_days or minutes.any()):
            local = moment.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
        elif within_days and not offset.any():
            raise InputError(
                f"{table.source}: times are in UTC, and demand follows the local day. State the "
                "zone, such as --timezone Europe/Paris (timezone in a study file), or UTC."
            )
    # A day's 25th hour is numbered past midnight, but is that day's.
    rows["date"] = local.dt.normalize().mask(minutes > DAY_MINUTES, rows.date).dt.as_unit("us")
    if not within_days:
        return rows.assign(moment=0, steps=1), used
    return _with_steps(rows.assign(moment=moment), zone), used


def _date_column(table: Table, chosen: Mapping[str, str]) -> str | None:
    """Find the dates by name or else by content. None leaves them to year, month and day."""
    if "month" in chosen:
        return None
    dated = [c for c in table.frame if table.text(c).head(20).map(looks_like_date).mean() > 0.5]
    if named := find_column(table, "date", DATE, chosen, among=dated):
        return named
    spelled = [c for c in dated if table.text(c).head(20).str.contains(r"\d[-/ ]\w|\..*\.").any()]
    if spelled and not any(re.fullmatch(YEAR[0], key(c)) for c in table.frame):
        return spelled[0]
    return find_column(table, "date", DATE[:1])


def _read_clock(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the minutes since midnight, and those ahead of UTC where a cell says."""
    parts = cells.astype(str).str.extract(CLOCK)
    hours, minutes, ahead, extra = (parts[k].astype(float) for k in (0, 1, 5, 6))
    half = parts[2].str.lower()
    hours = hours.where(half.isna(), hours % 12 + 12 * half.eq("pm"))
    offset = (60 * ahead + extra.fillna(0)) * np.where(parts[4].eq("-"), -1, 1)
    return (60 * hours + minutes).fillna(0), offset.mask(offset.isna() & parts[3].notna(), 0)


def _read_hours(table: Table, column: str, needed: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """Read a column of clock times, or of numbered hours, half-hours or quarter-hours."""
    cells = table.text(column)[needed]
    if cells.str.contains(":").any():
        return _read_clock(cells)
    numbers = cells.str.extract(r"(\d+)")[0].astype(float).fillna(0)
    step = min((60, 30, 15, 5), key=lambda each: abs(each * numbers.max() - DAY_MINUTES))
    return (numbers + 1 - (numbers.min() > 0)) * step - step / 2, numbers * np.nan


def _with_steps(rows: pd.DataFrame, zone: zoneinfo.ZoneInfo | None) -> pd.DataFrame:
    day = [rows.place, rows.date]
    distinct = rows.moment.groupby(day).transform("nunique")
    # Meters change their step over the years, so a day is measured against the days around it.
    counts = rows.moment.groupby(day).nunique()
    usual = counts.groupby(level=0).transform(lambda c: c.rolling(15, 1, center=True).median())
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


def _zone_named(name: str | None) -> zoneinfo.ZoneInfo | None:
    if name is None:
        return None
    known = {key(zone): zone for zone in sorted(zoneinfo.available_timezones())}
    if name not in known.values() and key(name) not in known:
        raise InputError(f"{name!r} is not a time zone. Write one such as America/Los_Angeles.")
    return zoneinfo.ZoneInfo(name if name in known.values() else known[key(name)])
