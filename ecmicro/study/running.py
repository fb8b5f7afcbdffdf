"""Running a study from its inputs to its report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecmicro.errors import InputError, count_of
from ecmicro.findings import Finding, findings_table, merge_findings
from ecmicro.io.files import PathLike
from ecmicro.io.output import replacing_results
from ecmicro.plots.webmap import zone_map
from ecmicro.report.page import write_report
from ecmicro.report.sections.data import data_section, skipped_section
from ecmicro.study.description import Study, load_study
from ecmicro.study.stages import (
    daily,
    downscaling,
    forecast,
    impact,
    projection,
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
]
SUMMARY_FILES = ("report.html", "map.html", "findings.csv")


@dataclass(frozen=True, repr=False)
class StudyResults:
    """What a study found. Each stage's result is an item: ``results["zoning"]``."""

    folder: Path
    results: Mapping[str, Any]
    conclusions: Sequence[str]
    findings: Sequence[Finding]
    skipped: Mapping[str, str]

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
    path: PathLike, out: PathLike, *, progress: Callable[[str], None] | None = None
) -> StudyResults:
    """Run every stage whose inputs the study file gives, and write the results into ``out``.

    Earlier results there are replaced only once all has gone well, and other files are not touched.

    Parameters
    ----------
    progress
        Called with the title of each stage as it starts.
    """
    return run_stages(
        load_study(path), Path(path).parent, Path(out), STAGES, progress, [Path(path)]
    )


def run_stages(
    study: Study,
    root: Path,
    out: Path,
    stages: Sequence[Stage],
    progress: Callable[[str], None] | None = None,
    inputs: Sequence[Path] = (),
) -> StudyResults:
    """Run these stages of a study whose paths are relative to ``root``."""
    optional = [stage.name for stage in stages if not stage.required]
    if unknown := [name for name in study.skip if name not in optional]:
        raise InputError(f"{unknown[0]!r} is not a stage to skip. Those are {', '.join(optional)}.")
    announce = progress or (lambda title: None)
    names = [*SUMMARY_FILES, *(name for stage in stages for name in stage.files)]
    record = {"seed": study.seed, "settings": study.model_dump(exclude_none=True)}
    read, skipped = list(inputs), {}
    with replacing_results(out, names, read, record) as fresh:
        work = Workspace(study, root, fresh, read, announce)
        for stage in stages:
            try:
                if stage.name in study.skip:
                    raise Skipped(f"The study file lists `{stage.name}` under `skip`.")
                announce(stage.title)
                stage.run(work)
            except Skipped as reason:
                skipped[stage.title] = str(reason)
        announce("Writing the report and the map")
        findings = merge_findings(work.findings)
        _present(work, findings, skipped)
    conclusions = [sentence for section in work.sections for sentence in section.conclusions]
    return StudyResults(out, work.results, conclusions, findings, skipped)


def _present(work: Workspace, findings: list[Finding], skipped: Mapping[str, str]) -> None:
    zoning, title = work.zoning, work.study.title
    work.write_table("findings.csv", findings_table(findings))
    work.sections.append(data_section(work.results["panel"], findings))
    if skipped:
        work.sections.append(skipped_section(skipped))
    areas = count_of(len(zoning.zones), "area")
    subtitle = f"Microclimate zones from the monthly use of {areas}, {zoning.territory.period}"
    write_report(work.out / "report.html", title, subtitle, work.sections, "map.html")
    zone_map(zoning, work.map_layers, title).save(work.out / "map.html")
