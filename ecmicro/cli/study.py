"""The commands that make and run study files."""

from pathlib import Path
from typing import Annotated

import typer

from ecmicro.cli import common
from ecmicro.cli.common import option
from ecmicro.cli.usage import Reading, reads_usage
from ecmicro.errors import InputError


def sample(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")],
    size: Annotated[int, option("--size", "N", "The number of areas; 600 by default.")] = 600,
    seed: common.Seed = 0,
) -> None:
    """Write a simulated study to try things on.

    \b
    Example:
      ecmicro sample city --size 2000
    """
    with common.progress("Simulating a city"):
        from ecmicro.sample.writing import write_sample

        study = write_sample(folder, size, seed)
    print(f"Wrote a simulated city of {size:,} areas. Next:\n  ecmicro run {study} --out results")


@reads_usage
def init(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Usage files, the areas, and any income or weather tables."
        ),
    ],
    out: Annotated[
        Path, option("--out", "FILE", "The file to write; study.toml by default.")
    ] = Path("study.toml"),
    *,
    reading: Reading,
) -> None:
    """Write a commented study file for your own files. The reading options go into it.

    \b
    Example:
      ecmicro init PGE_*.zip zcta.gpkg income.csv
    """
    if reading.scheduler:
        raise InputError("A scheduler is no part of a study file. Name it when you run the study.")
    with common.progress("Looking at the files"):
        from ecmicro.study.starting import init_study

        init_study(
            files, out, usage=reading.of_usage, privacy=reading.of_privacy, areas=reading.of_areas
        )
    print(f"Wrote {out}. Look it over, then:\n  ecmicro run {out} --out results")


def run(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")],
    out: common.OutFolder,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Redo the stages that have not changed too.")
    ] = False,
    scheduler: common.Scheduler = None,
) -> None:
    """Run a study, from its inputs to a report and a map.

    \b
    Example:
      ecmicro run study.toml --out results
    """
    with common.progress("Starting") as step:
        from ecmicro.parallel import cluster
        from ecmicro.study.running import run_study

        with cluster(scheduler):
            results = run_study(study, out, reuse=not fresh, progress=step)
    common.show_results(results)
