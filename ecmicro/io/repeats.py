"""Rows that repeat a bill or a cell, and the other columns, which may say why they do."""

import re

import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.io.columns import advice, key
from ecmicro.io.tables import Table

# Fewer repeats than this show no system.
FEWEST_REPEATS = 3
# No billing system corrects more than this share of its rows, unless the file is issued again;
# and then the total moves by less than this share.
MOST_CORRECTED_SHARE = 0.25
MEASURE = (
    r"amount|amt|charge|cost|price|revenue|tax|balance|dollar|usd|demand|reading|kwh?$|therm|days"
    r"|average|avg|total"
)
ANNOTATION = (
    r"note|comment|remark|reason|memo|user|operator|batch|file|extract|source|updated|modified"
    r"|version|revis|status|quarter|date|time(stamp)?$"
)


def is_measure(table: Table, column: str) -> bool:
    """Say whether a column holds quantities, which change with a correction and explain nothing."""
    cells = table.text(column).drop_duplicates().head(200)
    cells = cells[cells.ne("")]
    if not len(cells) or not cells.str.fullmatch(r"[-+($€£ ]*[\d.,]+[-)$€£ ]*").all():
        return False
    is_named = re.search(MEASURE, key(column)) is not None
    is_float = pd.api.types.is_float_dtype(table.frame[column])
    return is_named or bool(cells.str.contains(r"\.\d*[1-9]" if is_float else r"[.,]").any())


def is_annotation(column: str) -> bool:
    """Say whether a column is about the row's own history, as a note or a batch number is."""
    return re.search(ANNOTATION, key(column)) is not None


def unexplained_repeats(
    where: str, count: int, what: str, columns: list[str], *, totals: bool
) -> InputError:
    """Return the error for rows that could be parts of one figure, or versions of it."""
    opening = f"{where}: {count:,} rows repeat {what}"
    if not columns:
        return InputError(
            f"{opening}, with other values, and no column says why. If they are parts, such as "
            "periods or fuels, export the column that tells them apart. If they are corrections, "
            "put them in a later file."
        )
    name = columns[0] if len(columns) == 1 else "NAME"
    choices = {
        "part": "if they are parts that add up",
        "segment": "if they are different customers" * totals,
        "account_id": "if they are single accounts" * totals,
        "direction": "if they are imports and exports",
        "class": "with --class to choose among them",
        "ignore": "if the later one replaces the earlier",
    }
    ways = "; ".join(f"{advice(role, name)} {when}" for role, when in choices.items() if when)
    return InputError(
        f"{opening}, and differ in {quote_some(columns, 6)}, whose meaning is not known. "
        f"Say {ways}."
    )


def require_corrections(
    files: str, count: float, rows: float, earlier: float, later: float
) -> None:
    """Refuse a later file that replaces many ``rows`` by use of quite another size."""
    many = count >= max(FEWEST_REPEATS, MOST_CORRECTED_SHARE * (rows - count))
    if many and abs(later - earlier) > MOST_CORRECTED_SHARE * abs(earlier):
        raise InputError(
            f"{files} give very different use for the same {count:,.0f} rows, and no column says "
            "why. If they hold other fuels, classes or periods, add a column that says so. If one "
            "corrects the other, give only that one."
        )
