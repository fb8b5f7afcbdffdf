"""Calendar months as people and spreadsheets write them."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecmicro.core.errors import InputError

MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
YEARS = range(1800, 2301)
SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
SERIAL_DAYS = range(25_569, 73_051)  # 1970 to 2099
STRAY_ROWS, STRAY_SHARE = 3, 0.005
TIME_OF_DAY = r"(t|,?\s+)\d{1,2}:\d\d.*$"


class Reading(NamedTuple):
    """One way to read a date. ``day_first`` is None where the spelling fixes the order."""

    year: int
    month: int
    day: int | None = None
    day_first: bool | None = None


def month_of_year(text: str) -> int | None:
    """Read a month on its own: ``3``, ``03``, ``Mar`` or ``March``."""
    text = unicodedata.normalize("NFKC", text).strip(". ").lower().removesuffix(".0")
    if re.fullmatch(r"m?[0-9]{1,2}", text):
        number = int(text.lstrip("m"))
        return number if 1 <= number <= 12 else None
    named = [i for i, name in enumerate(MONTH_NAMES, 1) if len(text) >= 3 and name.startswith(text)]
    return named[0] if named else None


def looks_like_date(cell: str) -> bool:
    """Say whether a cell names a month or a day. A bare serial number does not count."""
    return len(cell) < 40 and not re.fullmatch(r"[0-9]{5}(\.0*)?", cell) and bool(readings(cell))


def readings(text: str) -> list[Reading]:
    """Return every valid way to read the text as a month or a day.

    >>> readings("Jul-05")
    [Reading(year=2005, month=7, day=None, day_first=None)]
    >>> len(readings("01/02/2024"))
    2
    """
    text = unicodedata.normalize("NFKC", text).strip().lower()
    text = re.sub(r"(?<=^[0-9]{6})\.0$|(?<=\d)(st|nd|rd|th)\b", "", re.sub(TIME_OF_DAY, "", text))
    if re.fullmatch(r"[0-9]{5}(\.[0-9]*)?", text):
        if int(text[:5]) not in SERIAL_DAYS:
            return []
        day = SPREADSHEET_EPOCH + datetime.timedelta(int(text[:5]))
        return [Reading(day.year, day.month, day.day)]
    if not re.fullmatch(r"[a-z0-9][a-z0-9\s/_.,'’-]{2,38}", text):
        return []
    if re.fullmatch(r"[0-9]{6}|[0-9]{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    words = [word for word in re.findall(r"[a-z]+", text) if word != "m"]
    numbers = re.findall(r"[0-9]+", text)
    found = _named(words, numbers) if words else _numeric(numbers)
    return [reading for reading in found if _exists(reading)]


def to_months(texts: Sequence[str], source: str) -> list[int | None]:
    """Read the distinct cells of one column as months since January 1970; None if unreadable.

    The order of day and month is settled for the column as a whole.
    """
    options = [readings(text) for text in texts]
    day_first = _day_comes_first(texts, options, source)
    chosen = [
        next((r for r in found if r.day_first in (None, day_first)), None) for found in options
    ]
    return [None if r is None else (r.year - 1970) * 12 + r.month - 1 for r in chosen]


def main_span(counts: np.ndarray) -> tuple[int, int]:
    """Return the first and the last position of the months that are no stray dates.

    A stray is a mistyped or placeholder date: a few rows, in months at either end that an empty
    month parts from the rest and that hold far fewer rows than a usual one.

    >>> main_span(np.array([1, 0, 0, 30, 30, 0, 2, 0, 30, 3, 0, 1]))
    (3, 9)
    """
    filled = np.flatnonzero(counts)
    runs = np.split(filled, np.flatnonzero(np.diff(filled) > 1) + 1)
    # The month of the middle row, so that many stray months do not make themselves usual.
    ordered = np.sort(counts[filled])
    usual = ordered[np.searchsorted(ordered.cumsum(), counts.sum() / 2)]
    few = max(STRAY_ROWS, STRAY_SHARE * counts.sum())
    sound = [run for run in runs if counts[run].sum() > few or 2 * counts[run].max() >= usual]
    return int(sound[0][0]), int(sound[-1][-1])


def year_number(text: str) -> int | None:
    """Read a year on its own, also where a spreadsheet formatted it as ``2,015`` or ``2015.0``."""
    digits = re.sub(r"[.,]0{1,2}$|[\s,.]", "", unicodedata.normalize("NFKC", text))
    year = _full_year(digits) if re.fullmatch(r"[0-9]+", digits) else 0
    return year if year in YEARS else None


def _full_year(digits: str) -> int:
    """Read a year of two or four digits. Any other length gives a year that does not exist."""
    if len(digits) == 2:
        return int(digits) + (1900 if int(digits) >= 69 else 2000)
    return int(digits) if len(digits) == 4 else 0


def _named(words: list[str], numbers: list[str]) -> list[Reading]:
    month = month_of_year(words[0])
    if len(words) > 1 or month is None or not 1 <= len(numbers) <= 2:
        return []
    if len(numbers) == 1:
        return [Reading(_full_year(numbers[0].zfill(2)), month)]
    year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return [Reading(_full_year(year), month, int(day))]


def _numeric(numbers: list[str]) -> list[Reading]:
    if len(numbers) == 2:
        year, month = sorted(numbers, key=len, reverse=True)
        return [Reading(int(year), int(month))] if len(year) == 4 and len(month) <= 2 else []
    if len(numbers) != 3:
        return []
    first, second, third = map(int, numbers)
    if len(numbers[0]) == 4:
        return [Reading(first, second, third)]
    full = _full_year(numbers[2])
    return [Reading(full, second, first, True), Reading(full, first, second, False)]


def _exists(reading: Reading) -> bool:
    if reading.year not in YEARS:
        return False
    try:
        datetime.date(reading.year, reading.month, 1 if reading.day is None else reading.day)
    except (ValueError, OverflowError):
        return False
    return True


def _day_comes_first(texts: Sequence[str], options: list[list[Reading]], source: str) -> bool:
    open_order = [
        (text, found)
        for text, found in zip(texts, options, strict=True)
        if found and found[0].day_first is not None
    ]
    forced = {found[0].day_first: text for text, found in open_order if len(found) == 1}
    if len(forced) == 2:
        raise InputError(
            f"{source}: {forced[True]!r} puts the day first and {forced[False]!r} the month. "
            "Write dates as YYYY-MM-DD."
        )
    if forced:
        return True in forced
    firsts, seconds = ({found[side].day for _, found in open_order} for side in (0, 1))
    if all(found[0].day == found[1].day for _, found in open_order):
        return False
    # In monthly data the month moves on while the day stays, most often on the first.
    if (len(firsts) == 1) != (len(seconds) == 1):
        return len(firsts) == 1
    if {1} in (firsts, seconds):
        return firsts == {1}
    example = next(text for text, found in open_order if found[0].day != found[1].day)
    raise InputError(
        f"{source}: {example!r} could put the day or the month first. Write dates as YYYY-MM-DD."
    )
