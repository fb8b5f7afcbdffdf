"""Options that several commands share, and how commands talk."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ecmicro.errors import InputError, count_of

if TYPE_CHECKING:
    from ecmicro.findings import Finding
    from ecmicro.study.running import StudyResults


def option(name: str, metavar: str, text: str) -> Any:
    """Describe an option that takes a value."""
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


UsageFiles = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="Area totals or bills: CSV, TSV, Excel, Parquet, gzip, zip, a folder or a glob.",
    ),
]
OutFolder = Annotated[Path, option("--out", "DIR", "The folder for the results.")]
Classes = Annotated[
    list[str] | None,
    option("--class", "NAME", "Customer class; residential by default. Repeat to add up."),
]
Columns = Annotated[
    list[str] | None,
    option(
        "--column",
        "ROLE=NAME",
        "The column for area_id, month, usage, households, hec, class, account_id, start, end, ...",
    ),
]
IdPattern = Annotated[str | None, option("--id-pattern", "REGEX", "The id within its cell.")]
Unit = Annotated[
    str | None, option("--unit", "UNIT", "Such as kWh, therms or CCF, if the file does not say.")
]
Sheets = Annotated[list[str] | None, option("--sheet", "NAME", "The sheet to read. Repeatable.")]
Decimal = Annotated[
    str | None, option("--decimal", "MARK", "A point or a comma, if the file leaves it open.")
]
FirstMonth = Annotated[str | None, option("--first-month", "YYYY-MM", "Leave out earlier months.")]
LastMonth = Annotated[str | None, option("--last-month", "YYYY-MM", "Leave out later months.")]
AreaColumns = Annotated[
    list[str] | None,
    option(
        "--area-column",
        "ROLE=NAME",
        "The areas' column for area_id, income, households, name, lon, lat, x or y.",
    ),
]
Crs = Annotated[
    str | None, option("--crs", "CRS", "The areas' coordinate system, if the file names none.")
]
Layer = Annotated[str | None, option("--layer", "NAME", "The layer of the area file.")]
Scheduler = Annotated[
    str | None, option("--scheduler", "ADDRESS", "A Dask scheduler to share the work with.")
]
Seed = Annotated[int, option("--seed", "N", "The same seed gives the same results.")]


def roles(pairs: list[str] | None) -> dict[str, str]:
    """Read options of the form ROLE=NAME."""
    chosen = {}
    for pair in pairs or ():
        role, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f"{pair!r} should be ROLE=NAME, such as month={pair}.")
        chosen[role.strip()] = name.strip()
    return chosen


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """Show what is being done, on a terminal. Yields a function that names the next step."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(first)) as status:
        yield lambda step: status.update(Text(step))


def show_points(points: Iterable[str]) -> None:
    """Print a list, wrapped to the terminal."""
    width = min(shutil.get_terminal_size().columns, 100)
    for point in points:
        printable = "".join(c if c.isprintable() else " " for c in point)
        print(textwrap.fill(printable, width, initial_indent="- ", subsequent_indent="  "))


def show_findings(findings: Iterable[Finding], conclusions: Iterable[str] = ()) -> None:
    """Print the major findings, then any conclusions, then the minor findings."""
    findings = list(findings)
    show_points(f"READ FIRST: {each}" for each in findings if each.severity == "major")
    show_points([*conclusions, *(str(each) for each in findings if each.severity != "major")])


def show_results(results: StudyResults) -> None:
    """Print a study's major findings and its conclusions, and where to read on."""
    from ecmicro.findings import major

    show_findings(major(results.findings), results.conclusions)
    if results.reused:
        print(f"\nUnchanged, and kept from the last run: {count_of(len(results.reused), 'stage')}.")
    print(f"\nReport: {results.folder / 'report.html'}\nMap:    {results.folder / 'map.html'}")
