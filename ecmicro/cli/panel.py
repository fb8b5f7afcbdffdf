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
    out: Annotated[Path, option("--out", "FILE", "The table to write: .csv, .parquet, .xlsx, ...")],
    areas: Annotated[
        Path | None,
        option(
            "--areas", "FILE", "Areas with household counts, or polygons for bills' coordinates."
        ),
    ] = None,
    ledger: Annotated[
        Path | None,
        option("--ledger", "FILE", "For bills, also write where all their energy went."),
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Tidy area totals or account-level bills into one table, with bad cells flagged.

    \b
    Example:
      ecmicro panel PGE_*.zip --out panel.csv
    """
    with common.progress("Reading the files") as step, ExitStack() as stack:
        from ecmicro.io.files import expand_paths
        from ecmicro.io.formats import TABLE_FORMATS, write_table
        from ecmicro.io.output import Output, replacing_files

        paths = expand_paths(files)
        inputs: list[Any] = [*paths, *filter(None, (areas, reading.degree_days))]
        outputs = {"--out": Output(out, TABLE_FORMATS), "--ledger": Output(ledger, TABLE_FORMATS)}
        fresh = stack.enter_context(replacing_files(outputs, inputs))
        result = reading.panel(paths, reading.areas(areas), step)
        if ledger and result.ledger is None:
            raise InputError("Only account-level bills have a ledger. Leave out --ledger.")
        step("Writing the panel")
        write_table(result.to_frame(), fresh["--out"])
        if ledger:
            write_table(result.ledger, fresh["--ledger"])
    print(result)
    common.show_findings(result.findings)
    if result.ledger is not None:
        print(f"\nLedger, in {result.unit}:")
        for line, usage in result.ledger.itertuples(index=False):
            print(f"  {line:<28}{'withheld' if usage != usage else f'{usage:,.0f}':>20}")
