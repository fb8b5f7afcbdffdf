"""Daily demand from weather and activity."""

from ecmicro.demand.daily import FILES, MODEL_FILE
from ecmicro.study.workspace import Skipped, Stage, Workspace

PREFIX = "daily_"


def _model(work: Workspace) -> object:
    wanted = work.study.daily
    if not wanted.files:
        raise Skipped("Name daily or hourly demand as `files` under [daily].")
    from ecmicro.demand.daily.analysis import model_daily
    from ecmicro.demand.daily.reading import read_daily
    from ecmicro.report.sections.daily import daily_sections

    options = wanted.options("files")
    method = {name: options.pop(name) for name in ("quantiles", "draws", "test") if name in options}
    options["weather"] = work.files(wanted.weather)
    for name in options.keys() & {"population", "stringency", "mobility", "gdp"}:
        options[name] = work.input(options[name])
    data = read_daily(work.files(wanted.files), **options)
    result = work.results["daily"] = model_daily(data, seed=work.study.seed, **method)
    work.findings += result.findings
    for name, table in result.tables().items():
        work.write_table(PREFIX + name, table)
    result.models.save(work.out / (PREFIX + MODEL_FILE))
    work.sections += daily_sections(result)
    return result.models


NAMES = tuple(PREFIX + name for name in (*FILES, MODEL_FILE))
STAGES = [Stage("daily", "Modelling daily demand", _model, NAMES, ("daily",), after=())]
