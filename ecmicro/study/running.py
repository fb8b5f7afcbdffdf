"""Running a study from its inputs to its report."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecmicro.errors import InputError, count_of
from ecmicro.findings import Finding, findings_table, merge_findings
from ecmicro.io.files import PathLike
from ecmicro.io.output import replacing_results
from ecmicro.io.staging import sha256
from ecmicro.plots.webmap import zone_map
from ecmicro.report.page import drawn, write_report
from ecmicro.report.sections.data import data_section, skipped_section
from ecmicro.study.description import Study, load_study, require_keys_used
from ecmicro.study.reuse import FILE, Trace, key_of, load_traces, save_traces
from ecmicro.study.stages import (
    daily,
    downscaling,
    forecast,
    impact,
    projection,
    rates,
    regression,
    zonal,
    zones,
)
from ecmicro.study.workspace import Skipped, Stage, Workspace

ZONING_STAGES = [*zones.STAGES, *regression.STAGES]
STAGES = [
    *ZONING_STAGES,
    *zonal.STAGES,
    *forecast.STAGES,
    *impact.STAGES,
    *daily.STAGES,
    *downscaling.STAGES,
    *projection.STAGES,
    *rates.STAGES,
]
SUMMARY_FILES = ("report.html", "map.html", "findings.csv", FILE)


@dataclass(frozen=True, repr=False)
class StudyResults:
    """What a study found. Each stage's result is an item: ``results["zoning"]``."""

    folder: Path
    results: Mapping[str, Any]
    conclusions: Sequence[str]
    findings: Sequence[Finding]
    skipped: Mapping[str, str]
    reused: Sequence[str]

    def __getitem__(self, name: str) -> Any:
        return self.results[name]

    def __repr__(self) -> str:
        lines = [f"- {conclusion}" for conclusion in self.conclusions]
        return "\n".join(
            [
                *lines,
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
    """Run every stage whose inputs the study file gives, and write the results into ``out``.

    Earlier results there are replaced only once all has gone well. One that was edited is kept
    beside the new one, and other files are not touched.

    Parameters
    ----------
    reuse
        Keep what an earlier run in ``out`` made of the same inputs and options, as the command
        does. The files are the same, but most reused stages have no result object.
    progress
        Called with the title of each stage as it starts.
    """
    path = Path(path)
    return run_stages(load_study(path), path.parent, Path(out), STAGES, progress, [path], reuse)


def run_stages(
    study: Study,
    root: Path,
    out: Path,
    stages: Sequence[Stage],
    progress: Callable[[str], None] | None = None,
    inputs: Sequence[Path] = (),
    reuse: bool = False,
    command: str = "run",
) -> StudyResults:
    """Run these stages of a study whose paths are relative to ``root``."""
    optional = [stage.name for stage in stages if not stage.required]
    if unknown := [name for name in study.skip if name not in optional]:
        raise InputError(f"{unknown[0]!r} is not a stage to skip. Those are {', '.join(optional)}.")
    require_keys_used(study)
    announce = progress or (lambda title: None)
    names = [*SUMMARY_FILES, *(name for stage in stages for name in stage.files)]
    record = {
        "command": command,
        "seed": study.seed,
        "settings": study.model_dump(exclude_none=True),
    }
    read, traces, reused = list(inputs), dict[str, Trace](), []
    results: dict[str, Any] = {}
    kept: dict[str, Any] = {}
    with replacing_results(out, names, read, record) as fresh:
        earlier = load_traces(out) if reuse else {}
        for stage in stages:
            work = Workspace(study, root, fresh, announce, results, kept)
            upstream = [traces[name].key for name in stage.after]
            announce(stage.title)
            if trace := _reused(stage, work, earlier.get(stage.name), upstream, out):
                reused.append(stage.name)
            else:
                trace = _traced(stage, work, upstream)
            traces[stage.name], kept[stage.name] = trace, trace.kept
            read += work.files(trace.inputs)
        announce("Writing the report and the map")
        skipped = {s.title: why for s in stages if (why := traces[s.name].skipped)}
        findings, conclusions = _present(work, list(traces.values()), skipped)
        save_traces(traces, fresh)
    return StudyResults(out, results, conclusions, findings, skipped, reused)


def _reused(
    stage: Stage, work: Workspace, trace: Trace | None, upstream: list[str], folder: Path
) -> Trace | None:
    """Take over an earlier run's trace, if nothing that the stage depends on has changed."""
    if not isinstance(trace, Trace) or not trace.key or not set(trace.outputs) <= set(stage.files):
        return None
    key = key_of(stage.settings_in(work.study), [*map(work.path, trace.inputs)], upstream)
    if key != trace.key or not trace.is_intact_in(folder):
        return None
    for name in trace.outputs:
        shutil.copyfile(folder / name, work.out / name)
    if stage.restore and not trace.skipped:
        stage.restore(work, trace.kept)
    return trace


def _traced(stage: Stage, work: Workspace, upstream: list[str]) -> Trace:
    kept = skipped = None
    try:
        if stage.name in work.study.skip:
            raise Skipped(f"The study file lists `{stage.name}` under `skip`.")
        kept = stage.run(work)
    except Skipped as reason:
        skipped = str(reason)
    return Trace(
        key_of(stage.settings_in(work.study), [*map(work.path, work.inputs)], upstream),
        list(work.inputs),
        {name: sha256(work.out / name) for name in stage.files if (work.out / name).exists()},
        [drawn(section) for section in work.sections],
        work.findings,
        work.map_layers,
        skipped,
        kept,
    )


def _present(
    work: Workspace, traces: list[Trace], skipped: Mapping[str, str]
) -> tuple[list[Finding], list[str]]:
    """Write the findings, the report and the map, and return the findings and the conclusions."""
    zoning, title = work.zoning, work.study.title
    # Stages that share an input repeat its findings.
    findings = merge_findings(dict.fromkeys(found for trace in traces for found in trace.findings))
    work.write_table("findings.csv", findings_table(findings))
    sections = [section for trace in traces for section in trace.sections]
    sections.append(data_section(work.results["panel"], findings))
    sections += [skipped_section(skipped)] if skipped else []
    areas = count_of(len(zoning.zones), "area")
    subtitle = f"Microclimate zones from the monthly use of {areas}, {zoning.territory.period}"
    write_report(work.out / "report.html", title, subtitle, sections, "map.html")
    layers = [layer for trace in traces for layer in trace.map_layers]
    zone_map(zoning, layers, title).save(work.out / "map.html")
    return findings, [sentence for section in sections for sentence in section.conclusions]
