"""What the stages of a study share, and what they leave behind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ecmicro.errors import InputError, quote_some
from ecmicro.findings import Finding
from ecmicro.io.files import expand_paths
from ecmicro.io.formats import write_csv
from ecmicro.study.description import Study

if TYPE_CHECKING:
    from ecmicro.plots.layers import ImageLayer
    from ecmicro.report.content import Section
    from ecmicro.zones.zoning import Zoning


class Skipped(Exception):
    """A stage cannot run. The message says why, and which input would enable it."""


@dataclass
class Workspace:
    """A stage's view of a study in progress.

    Attributes
    ----------
    root, out
        The folder that the study's paths are relative to, and the one to write into.
    results
        The result objects so far, by name.
    kept
        By stage, the plain data that it returned. Unlike results, that is there for a stage that
        an earlier run did.
    inputs, sections, findings, map_layers
        What this stage has read and has to show.
    """

    study: Study
    root: Path
    out: Path
    progress: Callable[[str], None]
    results: dict[str, Any]
    kept: dict[str, Any]
    inputs: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    map_layers: list[ImageLayer] = field(default_factory=list)

    @property
    def zoning(self) -> Zoning:
        return self.results["zoning"]

    def path(self, name: str) -> Path:
        """Return the place of a file that the study names."""
        return self.root / Path(name.replace("\\", "/")).expanduser()

    def input(self, name: str) -> Path:
        """Return the place of an input file, and record that it is one."""
        self.inputs.append(name)
        return self.path(name)

    def files(self, patterns: list[str]) -> list[Path]:
        """Return the files that names and globs stand for, and record that they are inputs."""
        return expand_paths(map(self.input, patterns)) if patterns else []

    def column(self, name: str) -> pd.Series:
        """Return a column of the zoned areas."""
        areas = self.zoning.territory.areas
        if name not in areas:
            raise InputError(
                f"The areas have no column {name!r}, only {quote_some(areas.columns, 12)}."
            )
        return areas[name]

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        write_csv(table, self.out / name)


@dataclass(frozen=True)
class Stage:
    """One step of a study.

    Attributes
    ----------
    name
        What ``skip`` in the study file calls it.
    run
        Does the work, and may return plain data to keep.
    files
        The files that it may write.
    settings, after
        The tables of the study file (``zones``), their keys (``zones.compare``) and the stages that
        it depends on. ``-zones.compare`` takes a key out again.
    restore
        Puts back, from what was kept, the results that later stages use.
    """

    name: str
    title: str
    run: Callable[[Workspace], Any]
    files: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    after: tuple[str, ...] = ("zones",)
    restore: Callable[[Workspace, Any], object] | None = None
    required: bool = False

    def settings_in(self, study: Study) -> dict[str, Any]:
        """Return the part of a study that this stage depends on."""
        whole = study.model_dump()
        chosen: dict[str, Any] = {"seed": study.seed, "skip": self.name in study.skip}
        for name in self.settings:
            table, _, key = name.removeprefix("-").partition(".")
            if name.startswith("-"):
                del chosen[table][key]
            else:
                chosen[name] = whole[table][key] if key else whole[table]
        return chosen
