"""The impact of each calendar month's climate on each zone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ecmicro.demand.impact import FILES
from ecmicro.errors import InputError
from ecmicro.study.workspace import Skipped, Stage, Workspace

if TYPE_CHECKING:
    from ecmicro.demand.climate_history import ClimateHistory


def require_history(work: Workspace) -> ClimateHistory:
    """Return the zones' use and weather, or skip the stage that needs them."""
    from ecmicro.demand.climate_history import read_history
    from ecmicro.io.tables import Table

    if "zone_history" not in work.results:
        raise Skipped("The zones have no weather. Name its `files` under [weather].")
    rows = work.results["zone_history"].to_frame()
    try:
        history = read_history(rows, "hec", unit=work.zoning.panel.unit)
    except InputError as error:
        source = Table.from_frame(rows).source
        raise Skipped(str(error).replace(f"{source}:", "In the zones,")) from None
    work.findings += history.findings
    return history


def _estimate(work: Workspace) -> None:
    history = require_history(work)
    from ecmicro.demand.impact.estimating import climate_impact
    from ecmicro.report.sections.impact import impact_section

    impact = climate_impact(history, seed=work.study.seed, **work.study.impact.options())
    work.results["impact"] = impact
    for name, table in impact.tables().items():
        work.write_table(name, table)
    work.sections.append(impact_section(impact))


STAGES = [
    Stage("impact", "Measuring the impact of climate", _estimate, FILES, ("impact",), ("weather",))
]
