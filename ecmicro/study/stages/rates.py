"""Rate design on the zones."""

from typing import Any

from ecmicro.errors import InputError
from ecmicro.rates import FILES
from ecmicro.study.stages.zones import zones_in
from ecmicro.study.workspace import Skipped, Stage, Workspace


def _design(work: Workspace) -> None:
    wanted, usage = work.study.rates, work.study.usage
    if not wanted.tariff:
        raise Skipped("Name the present `tariff` under [rates].")
    from ecmicro.rates.design import design_rates
    from ecmicro.report.sections.rates import rates_sections

    options = wanted.options("tariff", "bills", "columns", "present_zones", "normalise")
    source: Any = work.zoning.panel
    if wanted.bills:
        source, options["columns"] = work.files(wanted.bills), wanted.columns
    elif work.results["panel"].ledger is not None:
        source, options = work.files(usage.files), usage.options("files", "degree_days") | options
    if wanted.normalise:
        if work.kept["forecast"] is None:
            raise InputError(
                "`normalise` under [rates] needs the forecast. Name `files` under [weather]."
            )
        options["normalised"] = work.kept["forecast"]["normalised"]
    if wanted.present_zones:
        present = zones_in(work, wanted.present_zones)
        options["present_zones"] = work.column(present) if isinstance(present, str) else present
    design = design_rates(
        source,
        work.zoning.zones,
        work.input(wanted.tariff),
        areas=work.zoning.territory.areas,
        projections=work.kept["projection"],
        published=work.results["panel"],
        progress=work.progress,
        **work.study.privacy.options(),
        **options,
    )
    work.results["rates"] = design
    work.findings += design.findings
    design.write(work.out)
    work.sections += rates_sections(design, work.zoning.territory.areas)


STAGES = [
    Stage(
        "rates",
        "Designing the rates",
        _design,
        FILES,
        ("rates",),
        ("zones", "forecast", "projection"),
    )
]
