"""The panel command."""

from pathlib import Path
from typing import Annotated

from ecmicro.cli import common
from ecmicro.cli.common import option


def panel(
    files: common.UsageFiles,
    out: Annotated[Path, option("--out", "CSV", "The file to write.")],
    customer_class: common.Classes = None,
    columns: common.Columns = None,
    id_pattern: common.IdPattern = None,
    unit: common.Unit = None,
    sheet: common.Sheets = None,
    decimal: common.Decimal = None,
    first_month: common.FirstMonth = None,
    last_month: common.LastMonth = None,
    areas: Annotated[
        Path | None,
        option("--areas", "FILE", "Areas with household counts, for totals without any."),
    ] = None,
    area_columns: common.AreaColumns = None,
    crs: common.Crs = None,
    layer: common.Layer = None,
) -> None:
    """Tidy usage files into one table, with bad cells flagged.

    \b
    Example:
      ecmicro panel PGE_*.zip --out panel.csv
    """
    with common.progress("Reading the files") as step:
        from ecmicro.io.files import expand_paths
        from ecmicro.io.output import replacing_file, write_csv
        from ecmicro.panel.reading import read_usage

        paths = expand_paths(files)
        with replacing_file(out, [*paths, areas] if areas else paths) as temporary:
            counted = None
            if areas:
                from ecmicro.io.areas import read_areas

                counted = read_areas(
                    areas, columns=common.roles(area_columns), crs=crs, layer=layer
                )
            result = read_usage(
                paths,
                areas=counted,
                columns=common.roles(columns),
                customer_class=customer_class or (),
                id_pattern=id_pattern,
                unit=unit,
                sheet=sheet or (),
                decimal=decimal,
                first_month=first_month,
                last_month=last_month,
            )
            step("Writing the panel")
            write_csv(result.to_frame(), temporary)
    print(result)
    common.show_findings(result.findings)
