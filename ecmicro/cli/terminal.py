"""How commands talk."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ecmicro.core.errors import count_of

if TYPE_CHECKING:
    from ecmicro.core.findings import Finding
    from ecmicro.study.running import StudyResults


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


def show(findings: Iterable[Finding], summary: str = "", conclusions: Iterable[str] = ()) -> None:
    """Print the major findings, then a summary and conclusions, then the minor findings."""
    findings = list(findings)
    show_points(f"READ FIRST: {each}" for each in findings if each.severity == "major")
    # A result's own text ends with its major findings.
    for line in summary.partition("\nMajor finding: ")[0].splitlines():
        print(line)
    show_points([*conclusions, *(str(each) for each in findings if each.severity != "major")])


def show_folder(results: StudyResults) -> None:
    """Print what a run into a folder found, and where to read on."""
    # A study has many minor findings, and they are in its report.
    is_study = "zoning" in results.results
    findings = [each for each in results.findings if each.severity == "major" or not is_study]
    show(findings, conclusions=results.conclusions)
    if results.reused:
        print(f"\nUnchanged, and kept from the last run: {count_of(len(results.reused), 'stage')}.")
    print(f"\nReport: {results.folder / 'report.html'}")
    if is_study:
        print(f"Map:    {results.folder / 'map.html'}")
