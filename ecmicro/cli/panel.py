"""The panel command."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from ecmicro.cli import common
from ecmicro.cli.common import option
from ecmicro.cli.usage import Reading, reads_usage
from ecmicro.errors import InputError


@reads_usage
def panel(
    files: common.UsageFiles,
    out: Annotated[Path, option("--out", "CSV", "The file to write.")],
    areas: Annotated[
        Path | None,
        option(
            "--areas", "FILE", "Areas with household counts, or polygons for bills' coordinates."
        ),
    ] = None,
    ledger: Annotated[
        Path | None, option("--ledger", "CSV", "For bills, also write where all their energy went.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Tidy area totals or account-level bills into one table, with bad cells flagged.

    \b
    Example:
      ecmicro panel PGE_*.zip --out panel.csv
    """
    if ledger and ledger.resolve() == out.resolve():
        raise InputError("The panel and the ledger have the same name. Give each its own file.")
    with common.progress("Reading the files") as step, ExitStack() as outputs:
        from ecmicro.io.files import expand_paths
        from ecmicro.io.output import replacing_file, write_csv

        paths = expand_paths(files)
        inputs: list[Any] = [*paths, *filter(None, (areas, reading.degree_days))]
        fresh = [
            outputs.enter_context(replacing_file(path, inputs)) for path in (out, ledger) if path
        ]
        result = reading.panel(paths, reading.areas(areas), step)
        if ledger and result.ledger is None:
            raise InputError("Only account-level bills have a ledger. Leave out --ledger.")
        step("Writing the panel")
        for path, table in zip(fresh, (result.to_frame(), result.ledger), strict=False):
            write_csv(table, path)
    print(result)
    common.show_findings(result.findings)
    if result.ledger is not None:
        print(f"\nLedger, in {result.unit}:")
        for line, usage in result.ledger.itertuples(index=False):
            print(f"  {line:<28}{'withheld' if usage != usage else f'{usage:,.0f}':>20}")
