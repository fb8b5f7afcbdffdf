"""The commands that analyse. Each is some of a study's stages, with flags in place of the file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ecmicro.cli import terminal
from ecmicro.cli.command import OUT, SCHEDULER, Command, Given
from ecmicro.core.errors import InputError, count_of
from ecmicro.core.options import SEED, Option, among, without_effect
from ecmicro.core.spelling import Flags
from ecmicro.core.stage import Stage
from ecmicro.demand.options import DAYS, HISTORY
from ecmicro.demand.stage import READ_HISTORY
from ecmicro.downscaling.options import STATIONS
from ecmicro.geostat.options import POINTS
from ecmicro.geostat.stage import KRIGE_POINTS, READ_POINTS
from ecmicro.io.options import ATTRIBUTES
from ecmicro.panel.options import USAGE
from ecmicro.panel.stage import READ_AREAS
from ecmicro.study.stages import STAGES
from ecmicro.zones.stage import READ_ZONE_TABLE

if TYPE_CHECKING:
    from ecmicro.study.running import Run

STUDY = {stage.name: stage for stage in STAGES}
ANY_AREAS = READ_AREAS._replace(
    required=False, options=[each for each in READ_AREAS.options if each is not ATTRIBUTES]
)


def _main(stage: Stage) -> Stage:
    """Make a stage the point of a command: it cannot be skipped, and has the folder to itself."""
    return stage._replace(required=True, prefix="")


def _analysis(
    name: str,
    description: str,
    argument: Option,
    stages: Sequence[Stage],
    own: Sequence[Option],
    action: Callable[[Given, Callable[[], Any]], None],
) -> Command:
    """Declare a command with the flags of its stages. It needs what its required stages need."""
    declared = among(options for stage in stages for options in stage.options)
    offered = {o.path: o for o in declared if o.flag and o.path != argument.path}
    for need in (need for stage in stages if stage.required for need in stage.needs):
        if argument.path not in (ways := [option.path for option in need.any_of]):
            first = next(path for path in ways if path in offered)
            offered[first] = replace(offered[first], required=True)
    options = sorted([*offered.values(), *own], key=lambda option: not option.required)
    interface = Flags([argument, *options])
    return Command(
        name,
        description,
        argument,
        options,
        lambda given: action(given, lambda: _running(stages, interface, given)),
    )


@contextmanager
def _running(stages: Sequence[Stage], interface: Flags, given: Given) -> Iterator[Run]:
    """Yield the run that the flags describe, unless one of them would be ignored."""
    with terminal.progress("Starting") as step:
        from ecmicro.core.parallel import cluster
        from ecmicro.study.description import Study
        from ecmicro.study.running import Run

        options, tables = list(interface.options.values()), dict[str, list[dict[str, Any]]]()
        for option in options:
            if option.path in given and (option.table or option is SEED):
                tables.setdefault(option.table, [{}])[0][option.name] = given[option.path]
        study = Study([option for option in options if option.table or option is SEED], tables)
        run = Run(study, stages, interface, Path(), step)
        used = [option.dashed for option in run.options_of(run.planned)]
        for stage in stages:
            idle = [o for o in run.options_of([stage]) if o in study.asked and o.dashed not in used]
            if idle and (need := run.lacking(stage)):
                raise without_effect(idle[0].dashed, map(interface.spell, need.any_of))
        with cluster(given.get("scheduler")):
            yield run


def _into_folder(
    command: str, subtitle: Callable[[Mapping[str, Any]], str] | None = None
) -> Callable[[Given, Callable[[], Any]], None]:
    def action(given: Given, running: Callable[[], Any]) -> None:
        with running() as run:
            results = run.into_folder(Path(given["out"]), command, subtitle=subtitle)
        terminal.show_folder(results)

    return action


def _file(name: str, text: str, metavar: str = "FILE") -> Option:
    return Option(name, Path, text, metavar, required=name == "out")


def _files(run: Run, given: Given, **formats: Sequence[str]) -> Any:
    """Return the context in which to write the single files that the flags name."""
    from ecmicro.io.output import Output, replacing_files

    outputs = {
        run.interface.options[name].dashed: Output(Path(given[name]), extensions)
        for name, extensions in formats.items()
        if name in given
    }
    return replacing_files(outputs, run.input_files())


def _panel(given: Given, running: Callable[[], Any]) -> None:
    from ecmicro.io.formats import TABLE_FORMATS, write_table

    with running() as run, _files(run, given, out=TABLE_FORMATS, ledger=TABLE_FORMATS) as fresh:
        run.perform(reports=False)
        panel = run.results["panel"]
        if "ledger" in given and panel.ledger is None:
            raise InputError("Only account-level bills have a ledger. Leave out --ledger.")
        run.progress("Writing the panel")
        tables = panel.tables()
        for flag, path in fresh.items():
            write_table(tables["panel.csv" if flag == "--out" else "ledger.csv"], path)
    terminal.show(run.findings, repr(panel))
    if panel.ledger is not None:
        print(f"\nLedger, in {panel.unit}:")
        for line, usage in zip(panel.ledger.line, panel.ledger.usage, strict=True):
            print(f"  {line:<28}{'withheld' if usage != usage else f'{usage:,.0f}':>20}")


def _forecast(given: Given, running: Callable[[], Any]) -> None:
    from ecmicro.io.formats import PAGE_FORMATS, TABLE_FORMATS, write_table

    formats = dict.fromkeys(("out", "by_area", "normalised", "response"), TABLE_FORMATS)
    with running() as run, _files(run, given, **formats, report=PAGE_FORMATS) as fresh:
        run.perform(reports="report" in given)
        forecast, conclusions = run.results["forecast"], []
        tables = {
            "--out": lambda: forecast.table,
            "--by-area": forecast.by_area,
            "--normalised": forecast.normalised,
            "--response": forecast.response.to_frame,
        }
        for flag in tables.keys() & fresh.keys():
            write_table(tables[flag](), fresh[flag])
        if "report" in given:
            conclusions = run.write_report(fresh["--report"], "Demand forecast", _line(forecast))
    terminal.show(run.findings, _line(forecast), conclusions)


def _krige(given: Given, running: Callable[[], Any]) -> None:
    from ecmicro.io.formats import IMAGE_FORMATS
    from ecmicro.io.point_output import FORMATS, target_writer

    with running() as run, _files(run, given, out=FORMATS, plot=IMAGE_FORMATS) as fresh:
        # A format that the targets cannot take is refused before the fit.
        run.perform(reports=False, until="points")
        write = target_writer(run.results["targets"], fresh["--out"], run.results["crs"])
        run.perform(reports=False)
        model, predicted = run.results["kriging"], run.results["predicted"]
        write(predicted)
        if "plot" in given:
            model.plot().savefig(fresh["--plot"], dpi=150)
    wrote = f"Wrote {count_of(len(predicted), 'target')} to {given['out']}."
    terminal.show(run.findings, f"{wrote}\n{model}")


def _rates(given: Given, running: Callable[[], Any]) -> None:
    if "degree_days" in given:
        raise InputError("A tariff prorates a bill by its days, so --degree-days does not apply.")
    _into_folder("rates", lambda done: f"From the use of {done['rates'].period}")(given, running)


def _line(result: object) -> str:
    return repr(result).partition("\n")[0]


PANEL = _analysis(
    "panel",
    """Tidy area totals or account-level bills into one table, with bad cells flagged.

    Example: ecmicro panel PGE_*.zip --out panel.csv""",
    USAGE["files"],
    [ANY_AREAS, STUDY["inputs"]],
    [
        _file("out", "The table to write: .csv, .parquet, .xlsx, ..."),
        _file("ledger", "For bills, also write where all their energy went."),
        SCHEDULER,
    ],
    _panel,
)
ZONES = _analysis(
    "zones",
    """Draw zones, with a report and a map.

    Example: ecmicro zones PGE_*.zip --areas zcta.gpkg --zones 9 --max-pieces 31 --out results""",
    USAGE["files"],
    [
        STUDY[name]
        for name in (
            "areas",
            "inputs",
            "zones",
            "reliability",
            "borders",
            "compare",
            "climate",
            "regression",
        )
    ],
    [OUT, SEED, SCHEDULER],
    _into_folder("zones"),
)
KRIGE = _analysis(
    "krige",
    """Predict a value at new places, with its uncertainty.

    Example: ecmicro krige zips.csv --value hec --log --at sites.csv --out predicted.csv""",
    POINTS["points"],
    [_main(READ_POINTS), _main(KRIGE_POINTS)],
    [
        _file(
            "out",
            "The targets with mean, sd, lower and upper: a table, .gpkg, .geojson or, of a grid, "
            ".tif.",
        ),
        _file("plot", "Also draw the variogram, as PNG, SVG or PDF.", "IMAGE"),
    ],
    _krige,
)
FORECAST = _analysis(
    "forecast",
    """Forecast each zone's monthly use per household, with 95% intervals.

    Months that the weather covers are forecast in that weather, and the rest in normal weather.

    Example: ecmicro forecast usage.csv --areas areas.gpkg --zone-table zones.csv \\
    --weather weather.csv --months 12 --out forecast.csv --report forecast.html""",
    USAGE["files"],
    [
        ANY_AREAS,
        STUDY["inputs"],
        READ_ZONE_TABLE,
        _main(STUDY["weather"]),
        _main(STUDY["forecast"]),
    ],
    [
        _file("out", "The forecast by zone: .csv, .xlsx, ..."),
        _file("by_area", "Also write the forecast of each area."),
        _file("normalised", "Also write the history in normal weather."),
        _file("response", "Also write balance points, slopes and lags."),
        _file("report", "Also write a report, with a backtest.", "HTML"),
        SCHEDULER,
    ],
    _forecast,
)
IMPACT = _analysis(
    "impact",
    """Find how each calendar month's climate moves use.

    Example: ecmicro impact states.csv --target kwh --by state --out impact""",
    HISTORY["file"],
    [_main(READ_HISTORY), _main(STUDY["impact"])],
    [OUT, SEED, SCHEDULER],
    _into_folder("impact", lambda results: _line(results["zone_history"])),
)
DAILY = _analysis(
    "daily",
    """Model daily demand from weather and activity, and predict every row.

    Example: ecmicro daily france.csv --target demand --country FR --out daily""",
    DAYS["files"],
    [_main(STUDY["daily"]), STUDY["daily_projection"]],
    [OUT, SEED, SCHEDULER],
    _into_folder("daily", lambda results: _line(results["daily"].data)),
)
DOWNSCALE = _analysis(
    "downscale",
    """Bring large-scale weather and climate models down to stations.

    Example: ecmicro downscale stations.csv --target tmean_c --predictors ncep_*.nc \\
    --scenarios cnrm_*.nc --out downscaled""",
    STATIONS["stations"],
    [_main(STUDY["downscaling"])],
    [OUT, SEED, SCHEDULER],
    _into_folder("downscale", lambda results: _line(results["downscaling"].stations)),
)
PROJECT = _analysis(
    "project",
    """Project monthly use under climate scenarios.

    Example: ecmicro project states.csv --target kwh --by state \\
    --scenarios runs.csv --period 2036-2045 --out future""",
    HISTORY["file"],
    [_main(READ_HISTORY._replace(options=[HISTORY])), _main(STUDY["projection"])],
    [OUT, SEED],
    _into_folder("project", lambda results: f"From {_line(results['zone_history'])}"),
)
RATES = _analysis(
    "rates",
    """Set allowances by zone, keep the revenue, and measure the bill impacts.

    Example: ecmicro rates bills.csv --zone-table zones.csv --tariff tariff.toml \\
    --baseline-share 0.55 --out rates""",
    replace(
        USAGE["files"],
        metavar="BILLS...",
        help="Bills; or, for approximate figures, a histogram or area totals.",
    ),
    [ANY_AREAS, READ_ZONE_TABLE, _main(STUDY["rates"])],
    # Reading bills for a panel has this flag, so it is answered here and not just unknown.
    [OUT, SCHEDULER, Option("degree_days", Path, "Refused: a tariff prorates a bill by its days.")],
    _rates,
)


COMMANDS = [PANEL, ZONES, KRIGE, FORECAST, IMPACT, DAILY, DOWNSCALE, PROJECT, RATES]
