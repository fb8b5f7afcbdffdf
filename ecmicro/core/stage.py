"""A stage: one step of a study or a command, declared once with what it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ecmicro.core.errors import InputError
from ecmicro.core.options import Files, Option, Options

if TYPE_CHECKING:
    from ecmicro.core.findings import Finding
    from ecmicro.core.result import Result


class Skipped(InputError):
    """A stage cannot run, for the reason given. That is an error only if the stage is required."""


class Need:
    """An input without which a stage is skipped: what it is, and the options that can give it."""

    def __init__(self, what: str, *any_of: Option) -> None:
        self.what, self.any_of = what, any_of


class Stage(NamedTuple):
    """One step of a study or a command.

    Attributes
    ----------
    name, title
        What ``skip`` in the study file calls it, and what the user sees while it runs.
    run
        Does the work. It may return plain data, which is kept for later stages and later runs.
    options, after
        The options that it reads, and the stages whose results it uses. It is redone when any of
        those, or a file that it read, has changed.
    needs
        The inputs that must be given.
    files, prefix
        The files that it may write, and what a study puts before their names.
    restore
        Puts back, from what was kept, the results that later stages use.
    required
        Whether it cannot be skipped.
    sections, map_layers
        From the results by name to what the report and the map show. Its registration sets them.
    """

    name: str
    title: str
    run: Callable[[Workspace], Any]
    options: Sequence[Options] = ()
    needs: Sequence[Need] = ()
    after: Sequence[str] = ("zones",)
    files: Sequence[str] = ()
    prefix: str = ""
    restore: Callable[[Workspace, Any], object] | None = None
    required: bool = False
    sections: Callable[[Mapping[str, Any]], list[Any]] | None = None
    map_layers: Callable[[Mapping[str, Any]], list[Any]] | None = None


@dataclass
class Workspace:
    """A stage's view of a run in progress.

    Attributes
    ----------
    settings
        By table, the options that were given. A table that can be repeated has several entries.
    root, expand
        The folder that paths are relative to, and what turns globs and folders into files.
    reports
        Whether there will be a report, so that the work for it is wanted.
    results
        The result objects so far, by name.
    kept
        By stage, the plain data that it returned. Unlike a result, that is there for a stage that
        an earlier run did.
    inputs, published, findings
        What this stage has read, has to write, and has noticed.
    """

    settings: Mapping[str, Sequence[Mapping[str, Any]]]
    seed: int
    root: Path
    expand: Callable[[Iterable[Path]], list[Path]]
    progress: Callable[[str], None]
    reports: bool
    results: dict[str, Any]
    kept: dict[str, Any]
    inputs: list[str] = field(default_factory=list)
    published: list[Result] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def given(self, options: Options) -> dict[str, Any]:
        """Return the options that were given, by name, with their files found."""
        return next(iter(self.each(options)), {})

    def each(self, options: Options) -> list[dict[str, Any]]:
        """Return what `given` does, for each entry of a table that can be repeated."""
        return [self._found(options, entry) for entry in self.settings.get(options.table, ())]

    def is_given(self, option: Option) -> bool:
        return any(option.name in entry for entry in self.settings.get(option.table, ()))

    def result(self, name: str, stage: str) -> Any:
        """Return what an earlier stage made, or skip this one."""
        if name not in self.results:
            raise Skipped(f"It needs the stage `{stage}`, which did not run.")
        return self.results[name]

    def publish(self, name: str, result: Result) -> None:
        """Hand a result to later stages and the report, with its findings, and have it written."""
        self.results[name] = result
        self.findings += result.findings
        self.published.append(result)

    def path(self, name: str | Path) -> Path:
        """Return the place of a file that the options name."""
        return self.root / Path(str(name).replace("\\", "/")).expanduser()

    def input(self, name: str | Path) -> Path:
        """Return the place of an input file, and record that it is one."""
        self.inputs.append(str(name))
        if (path := self.path(name)).suffix.lower() == ".shp" and path.exists():
            self.inputs.append(f"{str(name)[:-3]}*")
        return path

    def _found(self, options: Options, entry: Mapping[str, Any]) -> dict[str, Any]:
        found = {}
        for option in options:
            value = entry.get(option.name)
            if value is not None and option.type == Files:
                value = self.expand([*map(self.input, value)])
            elif value is not None and option.type is Path:
                value = self.input(value)
            if value is not None:
                found[option.name] = value
        return found
