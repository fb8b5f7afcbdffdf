"""The one runner: stages from their inputs to files and a report, for studies and commands."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, finding_if_any, findings_table, major, merge_findings
from ecmicro.core.options import Option, among, require_applicable
from ecmicro.core.spelling import Interface, Keys, about, speaking
from ecmicro.core.stage import Need, Skipped, Stage, Workspace
from ecmicro.io.files import PathLike, expand_paths
from ecmicro.io.formats import write_csv
from ecmicro.io.output import replacing_results
from ecmicro.io.staging import sha256
from ecmicro.study import reuse as cache
from ecmicro.study.description import Study, load_study
from ecmicro.study.reuse import Trace
from ecmicro.study.stages import STAGES


@dataclass(frozen=True, repr=False)
class StudyResults:
    """What a study found. Each stage's result is an item: ``results["zoning"]``.

    Attributes
    ----------
    folder
        Where the files are.
    conclusions, findings
        The report's summary, and what every stage noticed, the major findings first.
    skipped
        By a stage's title, why it did not run.
    reused
        The stages that were kept from the last run.
    """

    folder: Path
    results: Mapping[str, Any]
    conclusions: Sequence[str]
    findings: Sequence[Finding]
    skipped: Mapping[str, str]
    reused: Sequence[str]

    def __getitem__(self, name: str) -> Any:
        return self.results[name]

    def __repr__(self) -> str:
        return "\n".join(
            [
                *(f"Major finding: {finding}" for finding in major(self.findings)),
                *(f"- {conclusion}" for conclusion in self.conclusions),
                f"{count_of(len(self.findings), 'finding')}. Report: {self.folder / 'report.html'}",
            ]
        )


def run_study(
    path: PathLike,
    out: PathLike,
    *,
    reuse: bool = False,
    progress: Callable[[str], None] | None = None,
) -> StudyResults:
    """Run every stage whose inputs the study file gives, and write the results and a report.

    Earlier results are replaced only once all has gone well. One that was edited is kept beside
    the new one, and other files are not touched.

    Parameters
    ----------
    path
        The study file, as `init_study` and `write_sample` write one.
    out
        The folder for the results. It is made if it does not exist.
    reuse
        Keep what an earlier run in ``out`` made of the same inputs and options, as the command
        does. The files are the same, but most reused stages have no result object.
    progress
        Called with the title of each stage as it starts, and with its steps.

    Returns
    -------
    StudyResults
        The conclusions, the findings, and each stage's result as an item.

    Examples
    --------
    >>> import tempfile
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(30, months=24)
    >>> with tempfile.TemporaryDirectory() as name:
    ...     city.usage.to_csv(Path(name, "use.csv"), index=False)
    ...     city.areas.to_file(Path(name, "areas.gpkg"))
    ...     _ = Path(name, "study.toml").write_text('''
    ...         skip = ["gp", "fields", "kriging", "models"]
    ...         usage.files = "use.csv"
    ...         areas.file = "areas.gpkg"
    ...         zones = { count = 2, method = "ward" }''')
    ...     results = ec.run_study(Path(name, "study.toml"), Path(name, "results"))
    >>> results["zoning"].zones.nunique()
    2
    """
    path = Path(path)
    study = load_study(path)
    with speaking(interface := Keys(study.options)):
        run = Run(study, STAGES, interface, path.parent, progress or _quietly)
        return run.into_folder(Path(out), "run", [path], reuse)


def _quietly(step: str) -> None:
    pass


@dataclass
class Run:
    """Stages to run with a study's options. Those that cannot act are refused before any work.

    Attributes
    ----------
    interface
        How the user gave the options, which is how messages spell them.
    root
        The folder that paths are relative to.
    """

    study: Study
    stages: Sequence[Stage]
    interface: Interface
    root: Path
    progress: Callable[[str], None]
    results: dict[str, Any] = field(default_factory=dict, init=False)
    traces: dict[str, Trace] = field(default_factory=dict, init=False)
    reused: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        optional = [stage.name for stage in self.stages if not stage.required]
        if unknown := [name for name in self.study["skip"] if name not in optional]:
            raise InputError(
                f"{unknown[0]!r} is not a stage to skip. Those are {', '.join(optional)}."
            )
        for stage in self.stages:
            if stage.required and (reason := self._reason_to_skip(stage)):
                raise InputError(reason)
        require_applicable(self.options_of(self.planned), self.study.by_path, self.interface.spell)

    @property
    def planned(self) -> list[Stage]:
        """The stages that have their inputs."""
        return [stage for stage in self.stages if not self._reason_to_skip(stage)]

    def options_of(self, stages: Sequence[Stage]) -> list[Option]:
        """Return the options of these stages that the user can give."""
        declared = among(options for stage in stages for options in stage.options)
        offered = self.interface.options
        return [offered[option.path] for option in declared if option.path in offered]

    def lacking(self, stage: Stage) -> Need | None:
        """Return an input that a stage needs and lacks, with the options that would give it."""
        asked = [option.path for option in self.study.asked]
        for need in stage.needs:
            if not any(option.path in asked for option in need.any_of):
                return Need(
                    need.what, *(o for o in need.any_of if o.path in self.interface.options)
                )
        return None

    def _reason_to_skip(self, stage: Stage) -> str | None:
        if stage.name in self.study["skip"]:
            return f"The study file lists `{stage.name}` under `skip`."
        if need := self.lacking(stage):
            return f"Name {need.what} with {' or '.join(map(self.interface.spell, need.any_of))}."
        return None

    def input_files(self) -> list[Path]:
        """Return the files that the options name, so that no result takes the place of one."""
        work = self._workspace(reports=False)
        for stage in self.planned:
            for options in stage.options:
                work.each(options)
        return _files_of(work, work.inputs)

    def into_folder(
        self,
        out: Path,
        command: str,
        inputs: Sequence[Path] = (),
        reuse: bool = False,
        subtitle: Callable[[Mapping[str, Any]], str] | None = None,
    ) -> StudyResults:
        """Run the stages, and make their files and a report the results in ``out``."""
        # A run that draws zones has a map, and keeps its stages for the next.
        is_study = any("zones.csv" in stage.files for stage in self.stages)
        names = ["report.html", "findings.csv", *["map.html", cache.FILE] * is_study]
        names += [stage.prefix + name for stage in self.stages for name in stage.files]
        record = {"command": command, "seed": self.study["seed"], "settings": self.study.recorded()}
        read = [*inputs, *self.input_files()]
        with replacing_results(out, names, read, record) as fresh:
            self.perform(fresh, keyed=is_study, earlier=out if reuse else None)
            work = self._workspace(reports=False)
            read += _files_of(work, [name for t in self.traces.values() for name in t.inputs])
            self.progress("Writing the report and the map" if is_study else "Writing the report")
            write_csv(findings_table(self.findings), fresh / "findings.csv")
            if is_study:
                conclusions = self._write_study(fresh)
                cache.save_traces(self.traces, fresh)
            else:
                title = next(s.title for trace in self.traces.values() for s in trace.sections)
                about_it = subtitle(self.results) if subtitle else ""
                conclusions = self.write_report(fresh / "report.html", title, about_it)
        return StudyResults(
            out, self.results, conclusions, self.findings, self.skipped, self.reused
        )

    def perform(
        self,
        out: Path | None = None,
        *,
        reports: bool = True,
        keyed: bool = False,
        earlier: Path | None = None,
        until: str = "",
    ) -> None:
        """Run each stage that is left, unless it is skipped or its ``earlier`` results still hold.

        Parameters
        ----------
        out
            Where the stages write their results, if anywhere.
        reports, keyed
            Whether to prepare the report's sections, and the digests that reuse goes by.
        until
            The last stage to run for now.
        """
        known = cache.load_traces(earlier) if earlier else {}
        for stage in self.stages[len(self.traces) :]:
            if until in self.traces:
                return
            self.progress(stage.title)
            work, trace = self._workspace(reports), known.get(stage.name)
            if out and earlier and trace and self._still_holds(stage, trace, earlier):
                for name in trace.outputs:
                    shutil.copyfile(earlier / name, out / name)
                if stage.restore and not trace.skipped:
                    with about(*stage.options):
                        stage.restore(work, trace.kept)
                self.reused.append(stage.name)
            else:
                trace = self._traced(stage, work, out)
                trace = replace(trace, key=self._key(stage, trace.inputs) if keyed else "")
            self.traces[stage.name] = trace

    @property
    def skipped(self) -> dict[str, str]:
        return {s.title: why for s in self.stages if (why := self.traces[s.name].skipped)}

    @property
    def findings(self) -> list[Finding]:
        """Every stage's findings, the major ones first, with options as the user spells them."""
        # Stages that share an input repeat its findings.
        worded: dict[Finding, Finding] = {}
        for stage in self.stages:
            for found in self.traces[stage.name].findings:
                message, action = (
                    self.interface.worded(text, among(stage.options))
                    for text in (found.message, found.action)
                )
                worded.setdefault(found, replace(found, message=message, action=action))
        return merge_findings([*self._unused(), *worded.values()])

    def write_report(self, path: Path, title: str, subtitle: str, map_file: str = "") -> list[str]:
        """Write the report, and return its conclusions."""
        from ecmicro.report.page import write_report
        from ecmicro.report.sections.data import data_section, findings_section, skipped_section

        sections = [section for trace in self.traces.values() for section in trace.sections]
        if "panel" in self.results:
            sections.append(data_section(self.results["panel"], self.findings))
        elif self.findings:
            sections.append(findings_section(self.findings))
        if map_file and self.skipped:
            sections.append(skipped_section(self.skipped))
        write_report(path, title, subtitle, sections, map_file or None)
        return [sentence for section in sections for sentence in section.conclusions]

    def _write_study(self, out: Path) -> list[str]:
        from ecmicro.plots.webmap import zone_map

        zoning, title = self.results["zoning"], self.study["title"]
        areas = count_of(zoning.areas_with_data, "area")
        subtitle = f"Microclimate zones from the monthly use of {areas}, {zoning.territory.period}"
        layers = [layer for trace in self.traces.values() for layer in trace.map_layers]
        zone_map(zoning, layers, title).save(out / "map.html")
        return self.write_report(out / "report.html", title, subtitle, "map.html")

    def _unused(self) -> list[Finding]:
        """Name the keys that only stages without an input would have read."""
        lacking = {name for name, trace in self.traces.items() if trace.skipped}
        lacking -= set(self.study["skip"])
        active = self.options_of([stage for stage in self.stages if stage.name not in lacking])
        flags = [option.dashed for option in active if not self.study.is_file]
        unused = [
            self.interface.spell(option)
            for option in self.study.asked
            if option.table and option not in active and option.dashed not in flags
        ]
        return finding_if_any(
            "options_not_used",
            unused,
            f"These were not used, since their stage was skipped: {', '.join(unused)}.",
            "The report says what would enable it.",
            "major",
        )

    def _workspace(self, reports: bool) -> Workspace:
        kept = {name: trace.kept for name, trace in self.traces.items()}
        settings, seed = self.study.settings, self.study["seed"]
        return Workspace(
            settings, seed, self.root, expand_paths, self.progress, reports, self.results, kept
        )

    def _traced(self, stage: Stage, work: Workspace, out: Path | None) -> Trace:
        if reason := self._reason_to_skip(stage):
            return Trace(skipped=reason)
        try:
            with about(*stage.options):
                kept = stage.run(work)
                shows = [work.reports and each for each in (stage.sections, stage.map_layers)]
                sections, layers = (show(self.results) if show else [] for show in shows)
        except Skipped as why:
            if stage.required:
                raise
            return Trace(inputs=work.inputs, skipped=str(why))
        outputs = {}
        if out:
            for result in work.published:
                result.write(out, stage.prefix)
            names = [stage.prefix + name for name in stage.files]
            outputs = {name: sha256(out / name) for name in names if (out / name).exists()}
        if sections:
            from ecmicro.report.page import drawn

            sections = [*map(drawn, sections)]
        return Trace("", work.inputs, outputs, sections, work.findings, layers, None, kept)

    def _key(self, stage: Stage, inputs: list[str]) -> str:
        """Return the digest of all that a stage depends on."""
        settings, work = self.study.settings, self._workspace(reports=False)
        own = {
            option.path: [entry.get(option.name) for entry in settings.get(option.table, [{}])]
            for option in among(stage.options)
        }
        upstream = [self.traces[name].key for name in stage.after if name in self.traces]
        state = [self.study["seed"], self._reason_to_skip(stage), own]
        return cache.key_of(state, [*map(work.path, inputs)], upstream)

    def _still_holds(self, stage: Stage, trace: Trace, folder: Path) -> bool:
        return (
            isinstance(trace, Trace)
            and set(trace.outputs) <= {stage.prefix + name for name in stage.files}
            and trace.key == self._key(stage, trace.inputs) != ""
            and trace.is_intact_in(folder)
        )


def _files_of(work: Workspace, names: Sequence[str]) -> list[Path]:
    return expand_paths(map(work.path, names)) if names else []
