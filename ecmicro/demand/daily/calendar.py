"""Holidays: looking them up, and the rules by which they recur."""

import re

import numpy as np
import pandas as pd
from dateutil.easter import easter

from ecmicro.core.errors import InputError

# Days from Easter Sunday: Carnival, Maundy Thursday to Easter Monday, Ascension, Whitsun and
# Corpus Christi.
EASTER_FEASTS = (-48, -47, -3, -2, 0, 1, 39, 49, 50, 60)
NO_RULE = ""


def public_holidays(country: str, dates: pd.DatetimeIndex) -> np.ndarray:
    """Return 1 on the public holidays of a country (``FR``) or of a part of it (``US-CA``).

    >>> public_holidays("FR", pd.date_range("2021-07-13", periods=2)).tolist()
    [0.0, 1.0]
    """
    import holidays

    nation, part = [*re.split(r"[-_ /]+", country.strip().upper(), maxsplit=1), None][:2]
    try:
        if nation not in holidays.list_supported_countries():
            raise NotImplementedError
        found = holidays.country_holidays(nation, subdiv=part, years=dates.year.unique().tolist())
    except NotImplementedError:
        raise InputError(
            f"No holidays are known for {country!r}. Give an ISO code such as FR, BRA or US-CA, or "
            "add a column named holiday."
        ) from None
    return dates.isin(pd.to_datetime(list(found))).astype(float)


def days_from_easter(dates: pd.DatetimeIndex) -> np.ndarray:
    """Return the days since Easter Sunday of the same year, negative before it."""
    years, year = np.unique(dates.year, return_inverse=True)
    sundays = np.array([easter(int(each)).timetuple().tm_yday for each in years])
    return dates.day_of_year.to_numpy() - sundays[year]


def rules_of(dates: pd.DatetimeIndex) -> pd.DataFrame:
    """Return, for each date, the yearly rules that would pick it. The surest kind comes first.

    >>> rules_of(pd.DatetimeIndex(["2021-05-31"])).iloc[0].tolist()
    ['', '05-31', '05 Mon last', '05 Mon 5']
    """
    offset = days_from_easter(dates)
    month = np.array([f"{number:02}" for number in range(13)], object)[dates.month]
    weekday = np.array([" Mon", " Tue", " Wed", " Thu", " Fri", " Sat", " Sun"], object)
    weekday = month + weekday[dates.day_of_week]
    feasts = pd.Series({days: f"Easter {days:+}" for days in EASTER_FEASTS})
    rules = {
        "easter": feasts.reindex(offset, fill_value=NO_RULE).to_numpy(),
        "date": month + np.array([f"-{day:02}" for day in range(32)], object)[dates.day],
        "last": np.where(dates.day + 7 > dates.days_in_month, weekday + " last", NO_RULE),
        "nth": weekday + np.array([" 1", " 2", " 3", " 4", " 5"], object)[(dates.day - 1) // 7],
    }
    return pd.DataFrame(rules, dates, dtype=object)


def recurring_holidays(holiday: pd.Series) -> list[str]:
    """Return the rules that pick a holiday nearly every time, with one rule for each holiday."""
    rules = rules_of(holiday.index)
    record = _by_rule(rules, holiday.gt(0)).agg(["mean", "sum"]).query("mean > 0.7")
    return _without_overlap(record.sort_values("sum", ascending=False, kind="stable").index, rules)


def recurring_dips(dip: pd.Series, least: float, least_alone: float) -> list[str]:
    """Return the rules on whose days demand always dips, as on a holiday that nobody listed.

    Parameters
    ----------
    dip
        How far each ordinary working day fell short of what was expected.
    least, least_alone
        The dip needed every time, and that needed of a date that was seen only once.
    """
    rules = rules_of(dip.index)
    record = _by_rule(rules, dip).agg(["min", "size"])
    once = (record["min"] > least_alone) & record.index.isin(rules["date"])
    record = record[((record["min"] > least) & (record["size"] > 1)) | once]
    return _without_overlap(record.sort_values("size", ascending=False, kind="stable").index, rules)


def picked_by(rules: list[str], dates: pd.DatetimeIndex) -> np.ndarray:
    """Return whether each rule picks each date, as dates by rules."""
    position = pd.Index([*rules], dtype=object).get_indexer(rules_of(dates).to_numpy().ravel())
    return (position.reshape(len(dates), -1, 1) == np.arange(len(rules))).any(axis=1)


def _by_rule(rules: pd.DataFrame, values: pd.Series) -> pd.api.typing.SeriesGroupBy:
    names = rules.to_numpy().ravel(order="F")
    repeated = pd.Series(np.tile(values.to_numpy(), rules.shape[1]), names)
    return repeated[names != NO_RULE].groupby(level=0, sort=False)


def _without_overlap(candidates: pd.Index, rules: pd.DataFrame) -> list[str]:
    """Keep each rule that mostly picks days which no earlier one did."""
    taken, kept = np.zeros(len(rules), bool), []
    for rule, days in zip(candidates, picked_by([*candidates], rules.index).T, strict=True):
        if taken[days].mean() < 0.5:
            kept.append(str(rule))
            taken |= days
    return kept
