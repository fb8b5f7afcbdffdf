"""Rows that repeat a bill or a cell, and the other columns, which may say why they do."""

import re

import pandas as pd

from ecmicro.errors import InputError, quote_some
from ecmicro.io.columns import key
from ecmicro.io.tables import Table

# Fewer repeats than this show no system.
FEWEST_REPEATS = 3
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
    groups = f"--column segment={name} if they are different customers, " * totals
    return InputError(
        f"{opening}, and differ in {quote_some(columns, 6)}, whose meaning is not known. Say "
        f"--column part={name} if they are parts that add up, {groups}--column class={name} with "
        f"--class to choose among them, or --column ignore={name} if the later one replaces the "
        "earlier."
    )
