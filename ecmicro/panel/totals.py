"""From the rows of all files of area totals to one for each area and month.

A row is left out only for a reason that the data gives, and each reason is reported.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.io.columns import key
from ecmicro.io.dates import main_span
from ecmicro.io.energy_columns import UsageOptions
from ecmicro.io.ids import match_keys, respelled_finding
from ecmicro.io.labels import TOTAL, split_class
from ecmicro.io.repeats import (
    FEWEST_REPEATS,
    is_annotation,
    is_measure,
    require_corrections,
    unexplained_repeats,
)
from ecmicro.io.selection import select
from ecmicro.io.usage import CELL, MOST_CONFLICTS_SHARE, VALUES, UsageRows

ALL_AREAS = (
    r"all(zips?|zipcodes?|areas?|tracts?|counties|regions?|customers|residential|territory)?"
    r"|.*totals?(all.*)?|(state|system|company|city|county)wide"
    r"|system|overall|sum"
)
# These hold customers that no area has.
REMAINDERS = r"other|unknown|masked|suppress|withheld|pobox|misc|unassigned|remain|rest|none|nozip"
# Published totals are rounded.
SUM_TOLERANCE = 1e-3
FEWEST_SUMMED = 3


class Totals(NamedTuple):
    """One row for each area and month, with `CELL`, `VALUES`, ``merged``, ``flag`` and ``revised``.

    ``table`` is the position of the table that a row came from.
    """

    rows: pd.DataFrame
    unit: str
    findings: list[Finding]


def combine(tables: list[UsageRows], options: UsageOptions) -> Totals:
    """Choose the class and the fuel, settle revisions, and add up the parts of each cell."""
    rows, unit, findings = _selected(tables, options)
    rows, respelled = _one_spelling_per_area(rows)
    rows, strays = _without_stray_months(rows, tables)
    rows = _latest(rows, tables)
    rows, added = _added_up(rows, tables)
    rows, summaries = _without_all_areas(rows)
    rows, regions = _without_regions(rows)
    return Totals(rows, unit, [*findings, *respelled, *strays, *added, *summaries, *regions])


def _selected(tables: list[UsageRows], options: UsageOptions) -> Totals:
    """Stack the wanted rows in one unit, with a code for their ``segment`` and their ``part``."""
    firsts = np.cumsum([0, *(len(each.kinds) for each in tables)])
    frames = [t.rows.assign(kind=t.rows.kind + firsts[n], table=n) for n, t in enumerate(tables)]
    ids, flags = (
        pd.api.types.union_categoricals([f[c] for f in frames]) for c in ("area_id", "flag")
    )
    rows = pd.concat([frame.drop(columns=["area_id", "flag"]) for frame in frames])
    rows = rows.assign(area_id=ids, flag=flags).rename_axis("number").reset_index()
    found = [kind for each in tables for kind in each.kinds]
    counts = np.bincount(rows.kind, minlength=len(found))
    kinds, unit, findings = select(found, counts, options, tables[0].table.source, totals=True)
    rows = rows[kinds.wanted.to_numpy()[rows.kind]]
    # A file without a class holds the same customers as one whose class was chosen.
    classes = kinds.customer_class.map(lambda label: split_class(label)[1], na_action="ignore")
    groups = kinds[["schedule", "heating", "programme", "segment"]].map(key)
    groups["class"] = classes.fillna("") if classes[kinds.wanted].nunique() > 1 else ""
    is_sum = groups.map(lambda label: re.fullmatch(TOTAL, label) is not None)
    of_kind = pd.DataFrame({
        "segment": groups.groupby(list(groups)).ngroup(),
        "part": pd.factorize(kinds.part)[0],
        "sums_segments": is_sum.sum(axis=1),
        "sums_parts": kinds.is_total,
    })  # fmt: skip
    kind = rows.kind.to_numpy()
    energy = rows[["usage", "hec"]].mul(kinds.factor.to_numpy()[kind], axis=0)
    energy = energy.mask(
        pd.Series(kinds.exported.ne("").to_numpy()[kind], rows.index), -energy.abs(), axis=0
    )
    labelled = {name: codes.to_numpy()[kind] for name, codes in of_kind.items()}
    return Totals(rows.assign(usage=energy.usage, hec=energy.hec, **labelled), unit, findings)


def _one_spelling_per_area(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Give each id its fullest spelling, where one file lost the leading zeros of another."""
    area = rows.area_id.cat.remove_unused_categories()
    ids = area.cat.categories
    keys = pd.Series(match_keys(ids), ids)
    shared = keys[keys.duplicated(keep=False)]
    rivals = rows.loc[area.isin(shared.index), [*CELL, "table", "kind"]].astype({"area_id": str})
    rivals = rivals.drop_duplicates().assign(area_id=lambda table: table.area_id.map(shared))
    # Two spellings side by side in one month are two areas.
    shared = shared[~shared.isin(rivals.area_id[rivals.duplicated()])]
    fullest = {k: max(sorted(group), key=len) for k, group in shared.groupby(shared).groups.items()}
    spellings = ids.to_series()
    spellings[shared.index] = [fullest[each] for each in shared]
    codes, distinct = pd.factorize(spellings, sort=True)
    respelled = pd.Categorical.from_codes(codes[area.cat.codes], distinct)
    return rows.assign(area_id=respelled), respelled_finding(spellings)


def _without_stray_months(
    rows: pd.DataFrame, tables: list[UsageRows]
) -> tuple[pd.DataFrame, list[Finding]]:
    months = rows.month - rows.month.min()
    within = months.between(*main_span(np.bincount(months)))
    return rows[within], finding_if_any(
        "stray_date",
        [f"{row_name(row, tables)}: {month_name(row.month)}" for row in rows[~within].itertuples()],
        "A few rows are dated far from all others, so their dates are probably mistyped.",
        "They were left out.",
        "major",
    )


def row_name(row: pd.Series, tables: list[UsageRows]) -> str:
    """Say where a row stands in the files."""
    return f"{tables[row.table].table.source}, row {row.number}"


def month_name(month: int) -> str:
    """Spell a month that is counted from January 1970."""
    return str(np.datetime64(int(month), "M"))


def _cell_codes(rows: pd.DataFrame, *labels: str) -> pd.Series:
    """Return one number for each area, month and combination of these labels."""
    codes = rows.area_id.cat.codes.astype(np.int64)
    for values in (rows.month - rows.month.min(), *(rows[name] for name in labels)):
        codes = codes * (values.max() + 1) + values
    return codes


def _latest(rows: pd.DataFrame, tables: list[UsageRows]) -> pd.DataFrame:
    """Keep the last of the rows that say the same of one cell, and mark it if they conflict."""
    cell = _cell_codes(rows, "segment", "part")
    repeated = cell.duplicated(keep=False)
    if not repeated.any():
        return rows.assign(revised=False)
    # An empty cell is no revision: wide files leave the months that they do not cover blank.
    filled = rows[["usage", "hec"]].notna().any(axis=1)
    rivals = (
        rows[repeated]
        .assign(cell=cell, filled=filled)
        .sort_values(["cell", "filled"], kind="stable")
    )
    is_last = ~rivals.cell.duplicated(keep="last")
    earlier, later = rivals[~is_last], rivals.iloc[np.flatnonzero(~is_last) + 1]
    old, new = earlier[VALUES].to_numpy(), later[VALUES].to_numpy()
    differ = (~np.isclose(old, new, rtol=1e-9) & np.isfinite(old + new)).any(axis=1)
    both = earlier.filled.to_numpy()
    _require_revisions(earlier[both], later[both], differ[both], tables, len(rows))
    return rows.assign(revised=cell.isin(earlier.cell[differ])).drop(earlier.index)


def _require_revisions(
    earlier: pd.DataFrame,
    later: pd.DataFrame,
    differ: np.ndarray,
    tables: list[UsageRows],
    size: int,
) -> None:
    """Refuse pairs of rows for one cell that may be parts of it, and not versions."""

    def texts(rows: pd.DataFrame, column: str) -> np.ndarray:
        cells = np.full(len(rows), None)
        for number, at in rows.groupby("table").indices.items():
            table = tables[number].table
            if name := next((c for c in table.frame if key(c) == key(column)), None):
                cells[at] = table.text(name).to_numpy()[rows.position.to_numpy()[at]]
        return cells

    def told_apart(column: str) -> np.ndarray:
        old, new = texts(earlier, column), texts(later, column)
        return (old != new) & pd.notna(old) & pd.notna(new)

    involved = [tables[number] for number in sorted({*earlier.table, *later.table})]
    same_table = earlier.table.to_numpy() == later.table.to_numpy()
    # Files that overlap repeat their rows, whatever else they say of themselves.
    doubtful = differ | same_table
    for column in {c for each in involved for c in each.columns.labels.of("ignore")}:
        doubtful &= ~told_apart(column)
    unknown = {
        column: told_apart(column) & doubtful
        for each in involved
        for column in each.table.frame
        if column not in each.columns.known
        and column != "flag"
        and not is_measure(each.table, column)
    }
    conflicts = (differ & same_table & doubtful).sum()
    many = conflicts > max(FEWEST_REPEATS - 1, MOST_CONFLICTS_SHARE * size)
    names = [
        c
        for c, at in unknown.items()
        if at.sum() >= FEWEST_REPEATS and (many or not is_annotation(c))
    ]
    if names or many:
        marked = unknown[names[0]] if names else differ & same_table & doubtful
        first = later[marked].iloc[0]
        what = f"an area and month, such as {first.area_id!r} in {month_name(first.month)}"
        raise unexplained_repeats(
            row_name(first, tables), int(marked.sum()), what, names, totals=True
        )
    across = doubtful & ~same_table
    before, after = (rows.usage.fillna(rows.hec)[across].sum() for rows in (earlier, later))
    require_corrections(
        quote_some(t.table.source for t in involved), across.sum(), size, before, after
    )


def _added_up(rows: pd.DataFrame, tables: list[UsageRows]) -> tuple[pd.DataFrame, list[Finding]]:
    """Add up the parts of the same customers' use, and then the groups of customers."""
    if rows.segment.nunique() == rows.part.nunique() == 1:
        return rows, []
    findings = []
    for level, cell in (("parts", ("segment",)), ("segments", ())):
        # Where a row already sums up the others, it stands for them.
        sums = rows[f"sums_{level}"].where(rows[["usage", "hec"]].notna().any(axis=1), False)
        rows = rows[sums == sums.groupby(_cell_codes(rows, *cell)).transform("max")]
        codes = _cell_codes(rows, *cell)
        if not (shared := codes.duplicated(keep=False)).any():
            continue
        summed = (_sum_of_parts if level == "parts" else _sum_of_segments)(
            rows[shared], codes[shared]
        )
        marks = rows[shared].groupby(codes)[["merged", "revised"]].any()
        kept = (
            rows[shared]
            .groupby(codes)
            .first()
            .assign(**dict(summed.items()), **dict(marks.items()))
        )
        rows = pd.concat([rows[~shared], kept], ignore_index=True)
        findings += _added_finding(level, int(shared.sum()), len(codes), tables)
    return rows, findings


def _sum_of_parts(rows: pd.DataFrame, cell: pd.Series) -> pd.DataFrame:
    households = rows.households.groupby(cell).max()
    usage = rows.usage.fillna(rows.hec * rows.households)
    sums = pd.DataFrame({"usage": usage, "hec": rows.hec}).groupby(cell).sum(min_count=1)
    masked = rows.flag.eq("masked").groupby(cell).all()
    flag = rows.flag.where(rows.flag.ne("masked") | cell.map(masked)).groupby(cell).first()
    return sums.assign(households=households, flag=flag)


def _sum_of_segments(rows: pd.DataFrame, cell: pd.Series) -> pd.DataFrame:
    usage = rows.usage.fillna(rows.hec * rows.households)
    if usage.isna().all():
        raise InputError("Averages of several classes cannot be added up without their counts.")
    # A group that lacks its use or its count would bias use per household.
    usable = usage.notna() & rows.flag.ne("masked")
    usable &= rows.households.notna() | rows.households.isna().groupby(cell).transform("all")
    values = pd.DataFrame({"usage": usage, "households": rows.households}).where(usable, axis=0)
    flag = rows.flag.where(rows.flag.eq("masked") & ~usable.groupby(cell).transform("any"))
    return values.groupby(cell).sum(min_count=1).assign(hec=np.nan, flag=flag.groupby(cell).first())


def _added_finding(level: str, count: int, size: int, tables: list[UsageRows]) -> list[Finding]:
    roles = (
        ("direction", "part")
        if level == "parts"
        else ("class", "schedule", "heating", "programme", "segment", "solar")
    )
    names = [column for each in tables for column in each.columns.labels.of(*roles)]
    names = names or [column for each in tables for column in each.columns.usage]
    message, action = {
        "parts": (
            "An area's use in a month is given in parts, such as periods, tiers or exports.",
            "They were added up, and the largest count was taken for all of them.",
        ),
        "segments": (
            "An area's use in a month is given by group of customers.",
            "Their use and their counts were added up.",
        ),
    }[level]
    examples = tuple(dict.fromkeys(names))
    return [
        Finding(f"{level}_added_up", count, message, action, examples, severity_of(count / size))
    ]


def _without_all_areas(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Drop an area that is the sum of the others, as its name or its figures show."""
    ids = rows.area_id.cat.categories
    sums = [name for name in ids[~ids.str.isdigit()] if re.fullmatch(ALL_AREAS, key(name))]
    named = rows[~rows.area_id.isin(sums)]
    if named.area_id.nunique() > FEWEST_SUMMED and named.usage.notna().any():
        largest = named.usage.groupby(named.area_id, observed=True).sum().idxmax()
        own = named.usage[named.area_id.eq(largest)].set_axis(
            named.month[named.area_id.eq(largest)]
        )
        ratio = (own / (named.usage.groupby(named.month).sum() - own)).dropna()
        # Where cells are withheld the total is more than those shown, so then its name must be odd.
        is_odd = not largest.isdigit() and ids.str.isdigit().sum() == len(ids) - len(sums) - 1
        fits = ratio > 1 - SUM_TOLERANCE if is_odd else (ratio - 1).abs() < SUM_TOLERANCE
        sums += [largest] * bool(len(fits) and fits.mean() > 0.8)
    if len(sums) == len(ids):
        return rows, []
    rows = rows[~rows.area_id.isin(sums)]
    return rows.assign(area_id=rows.area_id.cat.remove_unused_categories()), finding_if_any(
        "total_of_areas",
        sums,
        "Rows hold the total of all areas.",
        "They were not read as an area.",
    )


def _without_regions(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Drop names among numeric codes. They sum up areas, and would give away a masked one."""
    ids = rows.area_id.cat.categories
    names = [i for i in ids[ids.str.contains(r"[^\W\d_]{3}")] if not re.search(REMAINDERS, key(i))]
    if not names or 2 * ids.str.isdigit().sum() <= len(ids):
        return rows, []
    rows = rows[~rows.area_id.isin(names)]
    return rows.assign(area_id=rows.area_id.cat.remove_unused_categories()), finding_if_any(
        "named_regions",
        names,
        "Among areas with numeric codes some have names, as subtotals do.",
        "They were not read as areas.",
        "major",
    )
