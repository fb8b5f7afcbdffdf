"""The workpapers as an Excel workbook, whose revenue proof recalculates."""

from __future__ import annotations

import datetime
import io
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ecmicro.core.privacy import Privacy

# Users' text stays text, whatever it starts with.
OPTIONS = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
SHEETS = {
    "allowances.csv": "Allowances",
    "determinants.csv": "Determinants",
    "bill_impacts.csv": "Bill impacts",
    "bill_impacts_by_area.csv": "Impacts by area",
    "boundary_jumps.csv": "Boundary jumps",
    "phase_in.csv": "Phase-in",
    "climate_allowances.csv": "Climate allowances",
    "climate_bill_impacts.csv": "Climate impacts",
    "zone_lookup.csv": "Zone lookup",
    "rates_ledger.csv": "Ledger",
}
MONEY, PRICE = "#,##0.00", "0.00000###"


class Workpapers(NamedTuple):
    """A rate design's tables by file name, and what the proof's heading says of them."""

    tables: dict[str, pd.DataFrame]
    period: str
    privacy: Privacy
    approximation: str | None


def write_workbook(design: Workpapers, path: Path) -> None:
    """Write the proof with live formulas, and every other table as values."""
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, OPTIONS) as book:
        # A fixed date keeps the file the same for the same inputs.
        book.set_properties(
            {"title": "Rate design workpapers", "created": datetime.datetime(2000, 1, 1)}
        )
        _write_proof(book, design)
        for name in filter(design.tables.__contains__, SHEETS):
            _write_table(book, SHEETS[name], design.tables[name])
    path.write_bytes(content.getvalue())


def _write_proof(book: Any, design: Workpapers) -> None:
    sheet, bold = book.add_worksheet("Revenue proof"), book.add_format({"bold": True})
    money, price = (book.add_format({"num_format": each}) for each in (MONEY, PRICE))
    total = book.add_format({"num_format": MONEY, "bold": True, "top": 1})
    sheet.set_column(0, 0, 32)
    sheet.set_column(1, 1, 10)
    sheet.set_column(2, 4, 20)
    sheet.write(0, 0, f"Revenue proof, {design.period}", bold)
    sheet.write(1, 0, f"Accounts are left out unless their groups have {design.privacy}.")
    if design.approximation:
        sheet.write(2, 0, f"Approximate: {design.approximation}.", bold)
    row, totals = 4, []
    proofs = design.tables["revenue_proof.csv"].groupby("tariff", sort=False)
    for tariff, lines in proofs:
        sheet.write_row(row, 0, [f"{tariff.capitalize()} tariff", "Unit"], _heading(book))
        sheet.write_row(row, 2, ["Quantity", "Price", "Revenue"], _heading(book, "right"))
        first = row + 2
        for line in lines.itertuples():
            row += 1
            sheet.write_string(row, 0, line.line)
            sheet.write_string(row, 1, line.unit)
            sheet.write_number(row, 2, line.quantity, money)
            sheet.write_number(row, 3, line.price, price)
            sheet.write_formula(row, 4, f"=C{row + 1}*D{row + 1}", money, line.revenue)
        row += 1
        sheet.write_row(row, 0, [f"Total {tariff} revenue", "", "", ""], total)
        sheet.write_formula(row, 4, f"=SUM(E{first}:E{row})", total, lines.revenue.sum())
        totals.append(f"E{row + 1}")
        row += 2
    before, after = proofs.revenue.sum()
    share = book.add_format({"num_format": "0.0000%"})
    sheet.write_column(row, 0, ["Difference", "Difference, as a share"], bold)
    sheet.write_formula(row, 4, f"={totals[1]}-{totals[0]}", money, after - before)
    sheet.write_formula(row + 1, 4, f"={totals[1]}/{totals[0]}-1", share, after / (before or 1) - 1)
    sheet.fit_to_pages(1, 0)


def _write_table(book: Any, name: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    sheet.fit_to_pages(1, 0)
    for position, (column, cells) in enumerate(table.items()):
        is_float = pd.api.types.is_float_dtype(cells)
        style = (
            book.add_format({"num_format": PRICE if "price" in column else MONEY})
            if is_float
            else None
        )
        widest = 14 if is_float else cells.astype(str).str.len().max()
        sheet.set_column(position, position, min(max(len(column), widest) + 2, 40), style)
        sheet.write_string(
            0,
            position,
            column.replace("_", " ").capitalize(),
            _heading(book, "right" if is_float else "left"),
        )
        write = sheet.write_number if pd.api.types.is_numeric_dtype(cells) else sheet.write_string
        for row, value in cells.reset_index(drop=True).dropna().items():
            write(row + 1, position, value if write == sheet.write_number else str(value))


def _heading(book: Any, align: str = "left") -> Any:
    return book.add_format({"bold": True, "bottom": 1, "bg_color": "#F2F7FB", "align": align})
