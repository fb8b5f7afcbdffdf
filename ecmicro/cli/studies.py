"""The commands that make and run study files."""

from dataclasses import replace
from pathlib import Path

from ecmicro.cli import terminal
from ecmicro.cli.command import OUT, SCHEDULER, Command, Given
from ecmicro.core.errors import InputError
from ecmicro.core.options import SEED, Files, Option, among
from ecmicro.io.options import AREAS
from ecmicro.panel.options import CALENDARISATION, PRIVACY, USAGE

SIZE = Option("size", int, "The number of areas.", default=600)
STUDY_FILE = Option("out", Path, "The file to write.", default="study.toml")
READING = [
    option
    for option in among([USAGE, CALENDARISATION, PRIVACY, AREAS])
    if option.flag and option.path not in ("usage.files", "areas.file")
]


def _sample(given: Given) -> None:
    with terminal.progress("Simulating a city"):
        from ecmicro.sample.writing import write_sample

        study = write_sample(**given)
    size = given.get("size", SIZE.default)
    print(f"Wrote a simulated city of {size:,} areas. Next:\n  ecmicro run {study} --out results")


def _init(given: Given) -> None:
    if "scheduler" in given:
        raise InputError("A scheduler is no part of a study file. Name it when you run the study.")
    tables = {
        table: {o.name: given[o.path] for o in READING if o.table == table and o.path in given}
        for table in ("usage", "privacy", "areas")
    }
    with terminal.progress("Looking at the files"):
        from ecmicro.study.starting import init_study

        out = init_study(given["files"], given.get("out", STUDY_FILE.default), **tables)
    print(f"Wrote {out}. Look it over, then:\n  ecmicro run {out} --out results")


def _run(given: Given) -> None:
    with terminal.progress("Starting") as step:
        from ecmicro.core.parallel import cluster
        from ecmicro.study.running import run_study

        with cluster(given.get("scheduler")):
            reuse = not given.get("fresh")
            results = run_study(given["study"], given["out"], reuse=reuse, progress=step)
    terminal.show_folder(results)


COMMANDS = [
    Command(
        "sample",
        """Write a simulated study to try things on.

        Example: ecmicro sample city --size 2000""",
        Option("folder", Path, "The folder to write.", "DIR"),
        [SIZE, SEED],
        _sample,
    ),
    Command(
        "init",
        """Write a commented study file for your own files. The reading options go into it.

        Example: ecmicro init PGE_*.zip zcta.gpkg income.csv""",
        Option("files", Files, "Usage files, the areas, and any income or weather tables."),
        [STUDY_FILE, *READING, replace(SCHEDULER, help="Refused: name it when you run the study.")],
        _init,
    ),
    Command(
        "run",
        """Run a study, from its inputs to a report and a map.

        Example: ecmicro run study.toml --out results""",
        Option("study", Path, "The study file.", "STUDY"),
        [OUT, Option("fresh", bool, "Redo the stages that have not changed too."), SCHEDULER],
        _run,
    ),
]
