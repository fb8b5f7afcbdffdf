"""Area ids: cleaning them, and matching two files that spell them differently."""

import re
from collections.abc import Mapping

import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.io.columns import AREA_ID, find_column, key, missing_column
from ecmicro.io.tables import Table

CENSUS_PREFIX = r"^(\d{3}[0-9A-Z]{2,4}US|ZCTA5? )"
# Each level's column, and the digits that it adds to a GEOID.
CENSUS_LEVELS = {
    r"state(fp|fips)?\d*": 2,
    r"county(fp|fips)?\d*": 3,
    r"(census)?tract(ce)?\d*": 6,
    r"blockgroup|blkgrpce\d*": 1,
}
WHOLE_NUMBER = r"[0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+"
SCIENTIFIC = r"\d([.,]\d+)?[eE]\+\d+"


def id_column(table: Table, chosen: Mapping[str, str] | None = None) -> str:
    """Return the column that holds the area ids."""

    def same(first: str, second: str) -> bool:
        return match_keys(table.text(first)).equals(match_keys(table.text(second)))

    if "area_id" not in (chosen or {}) and (geoid := _census_geoid(table)) is not None:
        table.frame = table.frame.assign(GEOID=geoid)
        return "GEOID"
    column = find_column(table, "area_id", AREA_ID, chosen, same=same)
    if column is None:
        raise missing_column(table, "area_id", "the area (ZIP code, tract, block group)")
    return column


def _census_geoid(table: Table) -> pd.Series | None:
    """Join the state, county, tract and block group that the Census API gives in columns apart."""
    names = {key(column): column for column in table.frame}
    if any(re.fullmatch(r"areaid|geoid\d*|.*(zip|zcta).*", name) for name in names):
        return None
    codes = []
    for pattern, digits in CENSUS_LEVELS.items():
        if (column := next((names[n] for n in names if re.fullmatch(pattern, n)), None)) is None:
            break
        cells = table.text(column).str.replace(r"\.0$", "", regex=True)
        if not cells.str.fullmatch(rf"\d{{1,{digits}}}").all():
            return None
        codes.append(cells.str.zfill(digits))
    return codes[0].str.cat(codes[1:]) if len(codes) > 1 else None


def read_ids(table: Table, column: str, pattern: str | None = None) -> pd.Series:
    """Return a column of ids as a categorical of text, with ``""`` where there is none.

    ``pattern`` is a regular expression for the id within its cell; its first group, if it has one.
    """
    codes, distinct = pd.factorize(table.text(column))
    cells = pd.Series(distinct)
    if pattern is not None:
        ids = _extract(table, column, cells, pattern)
    else:
        # Open-data portals append a place's coordinates to its cell.
        ids = cells.str.replace(r"\s*\(\s*-?\d+\.\d+\s*,\s*-?\d+\.\d+\s*\)$", "", regex=True)
        table.findings += finding_if_any(
            "id_with_coordinates",
            ids[ids != cells],
            "Area ids are followed by coordinates in the same cell.",
            "The id alone was used.",
        )
    ids = ids.str.normalize("NFC").str.replace(r"^'|^=\"(.*)\"$", r"\1", regex=True)
    ids = ids.str.replace(r"^(\d+)\.0$", r"\1", regex=True).str.strip()
    ids = ids.str.replace(CENSUS_PREFIX, "", regex=True)
    plain = ids.str.normalize("NFKC")
    ids = ids.mask(plain.str.fullmatch(WHOLE_NUMBER), plain.str.replace(",", ""))
    if (rounded := ids.str.fullmatch(SCIENTIFIC)).any():
        raise table.cell_error(
            column,
            cells[rounded].iloc[0],
            "is an id that a spreadsheet rounded. Export the file again with ids as text.",
        )
    merged, categories = pd.factorize(ids)
    return pd.Series(pd.Categorical.from_codes(merged[codes], categories), table.frame.index)


def match_keys(ids: pd.Series | pd.Index) -> pd.Index:
    """Reduce ids to what survives a spreadsheet: no Census prefix, leading zeros or case."""
    bare = pd.Index(ids).astype(str).str.replace(CENSUS_PREFIX, "", regex=True)
    return bare.str.replace(r"^0+(\d+)$", r"\1", regex=True).str.lower()


def match_ids(ids: pd.Index, others: pd.Index) -> pd.Series:
    """Map each of ``ids`` that ``others`` also has to its spelling there."""
    exact = ids[ids.isin(others)]
    loose = []
    for rest in (ids.difference(exact, sort=False), others.difference(exact, sort=False)):
        keyed = pd.Series(rest, match_keys(rest))
        loose.append(keyed[~keyed.index.duplicated(keep=False)])
    ours = loose[0][loose[0].index.isin(loose[1].index)]
    theirs = loose[1].loc[ours.index]
    return pd.Series(exact.append(pd.Index(theirs)), exact.append(pd.Index(ours)), dtype=str)


def fullest_spelling(matches: pd.Series) -> pd.Series:
    """For each pair from `match_ids`, return the spelling that has kept its leading zeros."""
    ours = matches.index.to_series()
    return ours.where(ours.str.len() > matches.str.len(), matches)


def respelled_finding(matches: pd.Series) -> list[Finding]:
    """Report the pairs from `match_ids` that matched only loosely."""
    differing = matches[matches.index != matches]
    return finding_if_any(
        "ids_respelled",
        [f"{ours} = {theirs}" for ours, theirs in differing.items()],
        "Ids differ between files in leading zeros or letter case.",
        "They were taken to be the same area.",
    )


def unmatched_error(source: str, ids: pd.Index, other: str, other_ids: pd.Index) -> InputError:
    """Return the error for two files that are not about the same areas."""
    return InputError(
        f"The ids of {source} (such as {quote_some(ids)}) do not match those of {other} (such as "
        f"{quote_some(other_ids)}). Check that both use the same kind of area, or pick the id "
        "with --column area_id=NAME or --id-pattern."
    )


def _extract(table: Table, column: str, cells: pd.Series, pattern: str) -> pd.Series:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"The id pattern {pattern!r} is not a regular expression: {error}."
        ) from None
    ids = []
    for cell in cells:
        match = expression.search(cell)
        if cell and not match:
            raise table.cell_error(column, cell, f"does not contain the id pattern {pattern}.")
        ids.append((match[min(expression.groups, 1)] or "") if match else "")
    return pd.Series(ids, dtype=str)
