"""The contract that every analysis's result keeps: findings, tables, files, a plot and views."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ecmicro.core.findings import Finding, by_severity, major

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

MOST_ROWS_SHOWN = 40

Summary = Sequence[str | pd.DataFrame]
"""Sentences and small, rounded tables, in the order to show them. A named index is shown."""
FileWriters = Mapping[str, Callable[[Path], object]]
"""By file name, a function that writes that file at the path it is given."""


class Result(ABC):
    """What an analysis returns. It prints as a summary, shows in a notebook, and pickles.

    A subclass is a ``@dataclass(frozen=True, repr=False, eq=False)`` with ``findings`` among its
    fields or properties. It defines `tables` and ``_summary``, and ``_files`` if it writes more
    than tables. Its figure is one line in ``plots/registry.py``.

    Attributes
    ----------
    findings
        What was noticed in the input, and what was done about it.
    """

    if TYPE_CHECKING:
        # Declared for type checkers only: a dataclass would take a real attribute for a default.
        @property
        def findings(self) -> Sequence[Finding]: ...

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables by file name, as they are written: all is in columns, none in an index.

        Returns
        -------
        dict of pandas.DataFrame
            The manual's page on outputs describes each.
        """

    @abstractmethod
    def _summary(self) -> Summary:
        """Return what the text and notebook views show."""

    def _files(self) -> FileWriters:
        """Return the writers of the files that are not tables."""
        return {}

    def write(self, folder: str | PathLike[str], prefix: str = "") -> None:
        """Write the tables and any other files into a folder: all of them, or none.

        A file in the way is replaced only if this kind of result wrote it and it is unchanged.
        Any other is kept beside the new one, under another name.

        Parameters
        ----------
        folder
            It is made if it does not exist.
        prefix
            Goes before every file's name.
        """
        from ecmicro.io.output import write_result

        write_result(
            Path(folder), f"{type(self).__name__}.write", self.tables(), self._files(), prefix
        )

    def plot(self, ax: Axes | Sequence[Axes] | SubFigure | None = None, **options: Any) -> Figure:
        """Draw the result's main figure.

        Parameters
        ----------
        ax
            Where to draw: one Matplotlib axes for each panel, or a subfigure to lay them out in.
            By default, a new figure.
        **options
            Those of the result's function in `ecmicro.plots`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self._draw("plot", ax=ax, **options)

    def _draw(self, method: str, *arguments: Any, **options: Any) -> Any:
        return draw(self, method, *arguments, **options)

    def __repr__(self) -> str:
        parts = [
            part if isinstance(part, str) else part.to_string(**_table_options(part))
            for part in self._summary()
        ]
        return "\n".join([*parts, *(f"Major finding: {each}" for each in major(self.findings))])

    def _repr_html_(self) -> str:
        findings = by_severity(self.findings)
        serious = major(findings)
        parts = [
            f"<p>{html.escape(part)}</p>"
            if isinstance(part, str)
            else part.to_html(border=0, **_table_options(part))
            for part in self._summary()
        ]
        if serious:
            parts.insert(0, f"<p><strong>Major findings</strong></p>{_html_list(serious)}")
        if minor := findings[len(serious) :]:
            title = f"<summary>Minor findings ({len(minor)})</summary>"
            parts.append(f"<details>{title}{_html_list(minor)}</details>")
        # These classes keep MathJax from reading what lies between dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def draw(subject: object, method: str, *arguments: Any, **options: Any) -> Any:
    """Call the function behind ``plot`` or ``explore``. Nothing else here reaches the plots."""
    find = import_module("ecmicro.plots.registry").function_behind
    return find(type(subject), method)(subject, *arguments, **options)


def _table_options(table: pd.DataFrame) -> dict[str, Any]:
    has_labels = any(table.index.names) or not pd.api.types.is_integer_dtype(table.index)
    return {"index": has_labels, "max_rows": MOST_ROWS_SHOWN, "na_rep": ""}


def _html_list(findings: Sequence[Finding]) -> str:
    return f"<ul>{''.join(f'<li>{html.escape(str(each))}</li>' for each in findings)}</ul>"
