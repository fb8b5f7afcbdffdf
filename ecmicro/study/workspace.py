"""What the stages of a study share, and what they leave behind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ecmicro.findings import Finding
from ecmicro.io.files import expand_paths
from ecmicro.io.output import write_csv
from ecmicro.study.description import Study

if TYPE_CHECKING:
    from ecmicro.plots.layers import ImageLayer
    from ecmicro.report.content import Section
    from ecmicro.zones.zoning import Zoning


class Skipped(Exception):
    """A stage cannot run. The message says why, and which input would enable it."""


@dataclass
class Workspace:
    """A study in progress.

    Attributes
    ----------
    root
        The folder that the study's paths are relative to.
    out
        The folder to write into.
    inputs
        Every file read so far. The manifest hashes them, and none may be overwritten.
    results
        The result objects of the stages, by name.
    """

    study: Study
    root: Path
    out: Path
    inputs: list[Path]
    progress: Callable[[str], None]
    results: dict[str, Any] = field(default_factory=dict)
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
        self.inputs.append(self.path(name))
        return self.inputs[-1]

    def files(self, patterns: list[str]) -> list[Path]:
        """Return the files that names and globs stand for, and record that they are inputs."""
        found = expand_paths(map(self.path, patterns)) if patterns else []
        self.inputs += found
        return found

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        write_csv(table, self.out / name)


@dataclass(frozen=True)
class Stage:
    """One step of a study.

    Attributes
    ----------
    name
        What ``skip`` in the study file calls it.
    files
        The files that it may write.
    """

    name: str
    title: str
    run: Callable[[Workspace], None]
    files: tuple[str, ...] = ()
    required: bool = False
