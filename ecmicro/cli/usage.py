"""The options for reading usage, which every command that reads it has."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from ecmicro.cli import common
from ecmicro.cli.common import option


@dataclass(frozen=True)
class Reading:
    """How to read the usage and the areas."""

    customer_class: common.Classes = None
    columns: common.Columns = None
    id_pattern: common.IdPattern = None
    fuel: Annotated[
        str | None, option("--fuel", "FUEL", "electricity (the default) or gas, if there are both.")
    ] = None
    unit: common.Unit = None
    heat_content: Annotated[
        float | None, option("--heat-content", "THERMS", "Therms per CCF, for gas by volume.")
    ] = None
    sheet: common.Sheets = None
    decimal: common.Decimal = None
    first_month: common.FirstMonth = None
    last_month: common.LastMonth = None
    min_accounts: Annotated[
        int | None, option("--min-accounts", "N", "Mask groups with fewer; 15 by default.")
    ] = None
    max_share: Annotated[
        float | None,
        option("--max-share", "S", "Mask groups where one account has more; 0.15 by default."),
    ] = None
    table: Annotated[
        str | None, option("--table", "NAME", "The bills' table in a DuckDB file.")
    ] = None
    end_inclusive: Annotated[
        bool | None,
        typer.Option(
            "--end-inclusive/--end-exclusive",
            help="Whether a bill's end date is billed; by default the bills decide.",
            show_default=False,
        ),
    ] = None
    degree_days: Annotated[
        str | None, option("--degree-days", "FILE", "Daily weather to spread bills over days by.")
    ] = None
    memory_gb: Annotated[
        float | None, option("--memory-gb", "GB", "The memory limit for bills; 2 by default.")
    ] = None
    scheduler: common.Scheduler = None
    area_columns: common.AreaColumns = None
    crs: common.Crs = None
    layer: common.Layer = None

    @property
    def of_usage(self) -> dict[str, Any]:
        """The keys of a study's [usage] table."""
        names = [field.name for field in fields(self)]
        apart = ("min_accounts", "max_share", "scheduler", "area_columns", "crs", "layer")
        given = {name: getattr(self, name) for name in names if name not in apart}
        return _set(given | {"columns": common.roles(self.columns)})

    @property
    def of_privacy(self) -> dict[str, Any]:
        """The keys of a study's [privacy] table."""
        return _set({"min_accounts": self.min_accounts, "max_share": self.max_share})

    @property
    def of_areas(self) -> dict[str, Any]:
        """The keys of a study's [areas] table."""
        return _set(
            {"columns": common.roles(self.area_columns), "crs": self.crs, "layer": self.layer}
        )

    def areas(self, path: Path | None) -> Any:
        """Read the areas, if there are any."""
        if path is None:
            return None
        from ecmicro.io.areas import read_areas

        return read_areas(path, **self.of_areas)

    def panel(self, files: list[Path], areas: Any, progress: Callable[[str], None]) -> Any:
        """Read the usage."""
        from ecmicro.panel.reading import read_usage

        options = self.of_usage
        if weather := options.pop("degree_days", None):
            from ecmicro.weather.reading import read_weather

            options["weather"] = read_weather(weather, areas=areas)
        return read_usage(files, areas=areas, progress=progress, **options, **self.of_privacy)


def _set(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def reads_usage(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `Reading`, which it receives as ``reading``."""
    shared = inspect.signature(Reading).parameters
    own = [
        p
        for p in inspect.signature(command, eval_str=True).parameters.values()
        if p.name != "reading"
    ]

    @functools.wraps(command)
    def with_reading(**options: Any) -> None:
        from ecmicro.parallel import cluster

        reading = Reading(**{name: options.pop(name) for name in shared})
        with cluster(reading.scheduler):
            command(**options, reading=reading)

    parameters = [*own, *shared.values()]
    with_reading.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_reading.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_reading
