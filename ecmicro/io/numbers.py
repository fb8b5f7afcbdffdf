"""Numbers as people and spreadsheets write them."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# What files hold in place of a number: blanks, spreadsheet errors, agencies' withholding marks.
MISSING = (
    r"(?i)|[-–—.*?x]+|n\.?/?a\.?|n/?d|nan|null|none|nil|missing|no data|not available"
    r"|[+-]?inf(inity)?"
    r"|#[a-z/0!?]+|#+|\(?[dnswx]\)?|nm|suppressed|withheld|redacted|masked|confidential"
    r"|<\s*\d+"
)
CENSUS_NO_VALUE = [-111_111_111.0 * digit for digit in (2, 3, 5, 6, 8, 9)]
CURRENCY = r"[$€£]"
UNIT = r"(?i)\s*(kwh|mwh|gwh|therms?|thm|usd|eur|%|°\s?[cf]?|mm|km|m|ft)$"


def is_missing(cell: str) -> bool:
    """Say whether a cell stands for "no value"."""
    return re.fullmatch(MISSING, cell) is not None


def looks_like_number(cell: str) -> bool:
    """Say whether a cell is a number in any of the spellings that are read."""
    bare = re.sub(UNIT, "", cell)
    return re.fullmatch(r"[-+−($€£ ]*[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?[-+)$€£ ]*", bare) is not None


def plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """Return the cells as floats if all are blank or spelled as Python would, else None."""
    text = pa.array(cells)
    try:
        values = pc.cast(pc.if_else(pc.equal(text, ""), None, text), pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.array(values.to_numpy(zero_copy_only=False))


def bare_digits(cells: pd.Series) -> pd.Series:
    """Strip units, currency, spaces and top-code marks, and move any minus sign to the front."""
    # Most cells have nothing to strip, and these replacements are slow.
    marked = ~cells.str.fullmatch(r"-?[0-9.,]*")
    return cells.mask(marked, _stripped(cells[marked])) if marked.any() else cells


def _stripped(cells: pd.Series) -> pd.Series:
    text = cells.str.normalize("NFKC").str.replace(UNIT, "", regex=True)
    text = text.str.replace(CURRENCY + r"|['’\s]", "", regex=True).str.replace("−", "-")
    # The Census Bureau writes "2,500-" for "2,500 or less" and "250,000+" for "or more".
    if is_bound(cells).any():
        text = text.mask(is_bound(cells), text.str.rstrip("+-"))
    return text.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(
        r"^(.*\d)(?:-|CR)$", r"-\1", regex=True
    )


def is_bound(cells: pd.Series) -> pd.Series:
    """Mark top-codes, and bottom-codes, which unlike a trailing minus are one round figure."""
    lower = cells.str.fullmatch(r"[$]?[\d,.]*00-")
    signed = cells.str.endswith("-") & cells.str.contains(r"\d")
    return cells.str.fullmatch(r"[$]?[\d,.]+\+") | (lower & (cells[signed].nunique() == 1))


def decimal_marks(text: pd.Series, separator: str | None) -> set[str]:
    """Return the decimal marks that the bare digits of a column can only be read with."""
    point, comma = (text.str.fullmatch(_spelling(mark)) for mark in ".,")
    marks = {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
    if marks:
        return marks
    marked = text[text.str.contains("[.,]")]
    # No file writes 45533 beside 150,000 if those zeros are decimals.
    round_figures = marked.str.endswith("000").all() and text.str.fullmatch(r"-?\d{4,}").any()
    if not (round_figures or text.str.fullmatch(r"-?[1-9]\d\d").any()):
        return set()
    # Three fixed decimals would give 987 its decimals too, so beside it 1,234 groups thousands.
    if text.str.contains(",").any():
        return {"."}
    return {","} if separator == ";" and text.str.contains(".", regex=False).any() else set()


def with_decimal(text: pd.Series, decimal: str) -> pd.Series:
    """Read bare digits as floats, with NaN for whatever is not a number in that convention."""
    plain = text.str.replace("," if decimal == "." else ".", "").str.replace(",", ".")
    return plain.where(text.str.fullmatch(_spelling(decimal))).astype(float)


def _spelling(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d\d)*({group}\d{{3}})+)"
    return rf"[+-]?({whole}({point}\d*)?|{point}\d+)([eE][+-]?\d+)?"
