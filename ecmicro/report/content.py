"""What a report is made of. All text is plain; the page escapes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Picture:
    """A figure or, once it is drawn, its image as a data URL."""

    figure: Figure | str
    caption: str


@dataclass(frozen=True)
class Listing:
    """A table whose cells are already spelled out.

    Attributes
    ----------
    swatches
        A colour for each row, shown before its first cell.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    caption: str
    swatches: Sequence[str | None] = ()


Block = str | Picture | Listing


@dataclass(frozen=True)
class Section:
    """One part of the report.

    Attributes
    ----------
    conclusions
        Sentences for the top of the report.
    blocks
        Paragraphs, pictures and tables, in order.
    cautions
        Major findings, which stand above all conclusions.
    """

    title: str
    conclusions: Sequence[str] = ()
    blocks: Sequence[Block] = field(default_factory=list)
    cautions: Sequence[str] = ()


def listing(
    frame: pd.DataFrame,
    columns: Mapping[str, tuple[str, Any]],
    caption: str,
    swatches: Sequence[str | None] = (),
) -> Listing:
    """Spell out some columns of a frame, leaving out any that is empty.

    ``columns`` maps each to its heading and to a format string or function. Those given by a format
    with a specification, such as ``{:.2f}``, are aligned as numbers.
    """
    shown = {name: pair for name, pair in columns.items() if frame[name].notna().any()}
    spellers = [how.format if isinstance(how, str) else how for _, how in shown.values()]
    rows = [
        ["–" if pd.isna(cell) else spell(cell) for spell, cell in zip(spellers, row, strict=True)]
        for row in frame[list(shown)].itertuples(index=False)
    ]
    numeric = [isinstance(how, str) and "{:" in how for _, how in shown.values()]
    return Listing([heading for heading, _ in shown.values()], rows, numeric, caption, swatches)


def spell_p(p_value: float) -> str:
    """Spell a p-value for a sentence."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
