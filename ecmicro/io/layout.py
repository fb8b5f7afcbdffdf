"""Telling a grid's header and data from its titles, notes and totals."""

import re
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.io.dates import looks_like_date
from ecmicro.io.delimited import SAMPLE_ROWS
from ecmicro.io.grids import overfull_row
from ecmicro.io.numbers import is_missing, looks_like_number

MOST_HEADER_ROWS = 4
MOST_DATES_IN_A_ROW = 5
TOTAL = r"(?i)(.*\s)?(sub-?)?totals?(\s+(all|for)\b.*)?\s*:?"

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The data rows under their names, and all that the header says of each column."""

    frame: pd.DataFrame
    headings: dict[str, str]
    findings: list[Finding]
    labels: dict[str, str]
    title: str


def find_layout(source: str, grid: pd.DataFrame) -> Layout:
    """Separate the header and the data rows of a grid of text."""
    absent, grid = grid.isna(), grid.fillna("")
    filled = grid.ne("")
    grid = grid.loc[filled.any(axis=1), filled.any(axis=0)]
    if grid.empty:
        raise InputError(f"{source}: the file is empty.")
    rows: list[Row] = grid.head(SAMPLE_ROWS).to_numpy().tolist()
    main = _main_header(source, rows)
    first, last = _header_span(rows, main, grid.index[: len(rows)].tolist())
    parts = _heading_parts(rows, first, main, last)
    names = _unique_names(rows[main], parts)
    body, findings = _without_asides(source, grid.iloc[last + 1 :], rows[main])
    if body.empty:
        raise InputError(f"{source}: there is a header but no rows of data.")
    past_header = absent.loc[grid.index[main], grid.columns]
    if (stray := body.loc[:, past_header].ne("").any(axis=1)).any():
        raise overfull_row(source, stray.idxmax())
    headings = {name: " ".join(words) for name, words in zip(names, parts, strict=True)}
    labels = {name: words[-1] for name, words in zip(names, parts, strict=True) if words}
    title = " ".join(cell for row in rows[:first] for cell in row if cell)
    return Layout(body.set_axis(names, axis=1), headings, findings, labels, title)


def _main_header(source: str, rows: list[Row]) -> int:
    """Find the first of the fullest rows, or the heading above it if it is already data."""
    sizes = [0 if _is_remark(row) else sum(map(bool, row)) for row in rows]
    fullest = sizes.index(max(sizes))
    for position in range(fullest, -1, -1):
        if 2 * sizes[position] >= sizes[fullest] and _is_heading(rows[position]):
            return position
    raise InputError(f"{source}: no header row was found. Put the column names above the data.")


def _is_remark(row: Row) -> bool:
    """Say whether the row is a comment, or a ``key: value`` line of export details."""
    cells = [cell for cell in row if cell]
    if len(cells) > 2:
        return False
    return cells[0].startswith(("#", "sep=", "```")) or cells[0].endswith(":") or ": " in cells[0]


def _is_heading(row: Row) -> bool:
    """Say whether the row holds only names, counting a run of months or years as names."""
    values = [cell for cell in row if looks_like_number(cell) or looks_like_date(cell)]
    if not values or values == [str(month) for month in range(1, 13)]:
        return True
    has_names = len(values) < sum(map(bool, row))
    if has_names and len(values) > MOST_DATES_IN_A_ROW and all(map(looks_like_date, values)):
        return True
    if has_names and row[0] == values[0]:
        return False
    periods = all(looks_like_date(v) or re.fullmatch(r"(19|20)\d\d", v) for v in values)
    return len(values) >= 2 and periods and row[0] != values[0]


def _header_span(rows: list[Row], main: int, numbers: list[int]) -> tuple[int, int]:
    """Widen the header over group names above it, and over labels or units below it."""
    first = last = main
    while (
        first > max(0, main - MOST_HEADER_ROWS + 1)
        and numbers[first - 1] == numbers[first] - 1
        and any(rows[first - 1][1:])
        and not _is_remark(rows[first - 1])
    ):
        first -= 1
    later = rows[main + 1 :]
    if not later or not _is_heading(later[0]):
        return first, last
    holds_values = [
        sum(looks_like_number(cell) or looks_like_date(cell) for cell in column) * 2
        >= max(1, sum(not is_missing(cell) for cell in column))
        for column in zip(*later, strict=True)
    ]
    for row in later[: MOST_HEADER_ROWS - 1]:
        labels = [cell for cell, held in zip(row, holds_values, strict=True) if held and cell]
        if not _is_heading(row) or (all(map(is_missing, labels)) and row[0]):
            break
        last += 1
    return first, last


def _heading_parts(rows: list[Row], first: int, main: int, last: int) -> list[list[str]]:
    """Return each column's header cells from top to bottom."""
    parts: list[list[str]] = [[] for _ in rows[main]]
    for position in range(first, last + 1):
        carried = ""
        for words, cell, name in zip(parts, rows[position], rows[main], strict=True):
            # A group name is a merged cell, which files store in its first column only.
            carried = cell or (carried if position < main and name else "")
            if carried and (position == main or not is_missing(carried)):
                words.append(" ".join(carried.split()))
    return parts


def _unique_names(main: Row, parts: list[list[str]]) -> list[str]:
    repeats = Counter(main)
    seen: Counter[str] = Counter()
    names = []
    for position, (cell, words) in enumerate(zip(main, parts, strict=True), start=1):
        name = " ".join(cell.split() if cell and repeats[cell] == 1 else words)
        name = name or f"column {position}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _without_asides(
    source: str, body: pd.DataFrame, header: Row
) -> tuple[pd.DataFrame, list[Finding]]:
    """Drop footnotes, rows of totals, and headers repeated where files were joined."""
    if body.empty:
        return body, []
    lead = body.iloc[:, 0]
    for position in range(1, min(3, body.shape[1])):
        lead = lead.where(lead.ne(""), body.iloc[:, position])
    aside = lead.str.contains("otal", case=False, regex=False)
    aside[aside] = lead[aside].str.fullmatch(TOTAL)
    suspects = body[lead.str.lower() == next(cell for cell in header if cell).lower()]
    for number, *cells in suspects.itertuples():
        aside[number] = [cell.lower() for cell in cells] == [cell.lower() for cell in header]
    for number, *cells in body.tail(SAMPLE_ROWS)[::-1].itertuples():
        if not aside[number] and not _is_footnote(cells):
            break
        aside[number] = True
    findings = finding_if_any(
        "rows_without_data",
        [f"{source}, row {number}: {text[:40]}" for number, text in lead[aside].items()],
        "Rows hold totals, notes or a repeated header.",
        "They were not read as data.",
    )
    return body[~aside], findings


def _is_footnote(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    if len(cells) == len(row):
        return False
    if _is_remark(row):
        return True
    prose = len(cells[0].split()) > 2 or (len(cells) == 1 and len(row) > 2)
    return prose and not any(map(looks_like_number, cells))
