"""The stage that designs rates on the zones."""

from typing import Any

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.spelling import about
from ecmicro.core.stage import Need, Stage, Workspace
from ecmicro.panel.options import PRIVACY, USAGE
from ecmicro.rates import FILES
from ecmicro.rates.options import RATES
from ecmicro.zones.stage import zones_in


def _design(work: Workspace) -> None:
    from ecmicro.rates.design import design_rates

    options, scope = work.given(RATES) | work.given(PRIVACY), [RATES]
    panel, areas = work.results.get("panel"), work.results["zoned_areas"]
    source: Any
    if "bills" in options:
        source = options.pop("bills")
        # Were the solar accounts in only one of the two, the difference would give them away.
        if panel is not None and panel.ledger is not None and work.is_given(USAGE["without_solar"]):
            options["without_solar"] = work.given(USAGE)["without_solar"]
    elif panel is None or panel.ledger is not None:
        options, scope = work.given(USAGE) | options, [USAGE, RATES]
        source = options.pop("files")
    else:
        source = work.results["zoning"].panel
    if options.pop("normalise", False):
        if work.kept.get("forecast") is None:
            raise InputError("--normalise needs the forecast. Name weather with --weather.")
        options["normalised"] = work.kept["forecast"]["normalised"]
    options.setdefault("projections", work.kept.get("projection"))
    if "present_zones" in options:
        present = zones_in(work, options["present_zones"])
        if isinstance(present, str) and present not in areas:
            raise InputError(
                f"The areas have no column {present!r}, only {quote_some(areas.columns, 12)}."
            )
        options["present_zones"] = areas[present] if isinstance(present, str) else present
    with about(*scope):
        design = design_rates(
            source,
            work.results["zones"],
            areas=areas,
            published=panel,
            progress=work.progress,
            **options,
        )
    work.publish("rates", design)


DESIGN_RATES = Stage(
    "rates",
    "Designing the rates",
    _design,
    [RATES, USAGE, PRIVACY],
    [Need("the present tariff", RATES["tariff"])],
    after=("zones", "forecast", "projection"),
    files=FILES,
)
