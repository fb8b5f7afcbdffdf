"""The stages that read the areas and the usage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ecmicro.core.spelling import about
from ecmicro.core.stage import Need, Stage, Workspace
from ecmicro.io.options import AREAS, ATTRIBUTES
from ecmicro.panel.options import CALENDARISATION, PRIVACY, USAGE

if TYPE_CHECKING:
    from ecmicro.panel.panel import Panel


def _read_areas(work: Workspace, _: None = None) -> None:
    from ecmicro.io.areas import join_attributes, read_areas

    options = work.given(AREAS)
    with about(AREAS):
        areas = read_areas(options.pop("file"), **options)
    for options in work.each(ATTRIBUTES):
        for path in options.pop("file"):
            with about(ATTRIBUTES):
                areas = join_attributes(areas, path, **options)
    work.results["areas"] = areas


def _read_usage(work: Workspace, panel: Panel | None = None) -> Panel | None:
    if panel is None:
        from ecmicro.panel.reading import read_usage

        areas, options = work.results.get("areas"), work.given(USAGE) | work.given(PRIVACY)
        if files := work.given(CALENDARISATION).get("degree_days"):
            from ecmicro.weather.reading import read_weather

            with about():
                options["weather"] = read_weather(files, areas=areas)
        panel = read_usage(options.pop("files"), areas=areas, progress=work.progress, **options)
    work.publish("panel", panel)
    # Bills are slow to read again, and area totals are not.
    return None if panel.ledger is None else panel


READ_AREAS = Stage(
    "areas",
    "Reading the areas",
    _read_areas,
    [AREAS, ATTRIBUTES],
    [Need("the areas", AREAS["file"])],
    after=(),
    restore=_read_areas,
    required=True,
)
READ_USAGE = Stage(
    "inputs",
    "Reading the usage",
    _read_usage,
    [USAGE, CALENDARISATION, PRIVACY],
    [Need("area totals or bills", USAGE["files"])],
    after=("areas",),
    files=("panel.csv", "ledger.csv", "read_cycles.csv"),
    restore=_read_usage,
    required=True,
)
