"""The impact of each calendar month's climate on each zone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ecmicro.demand.impact import FILES
from ecmicro.study.workspace import Skipped, Stage, Workspace

if TYPE_CHECKING:
    from ecmicro.demand.history import History


def require_history(work: Workspace) -> History:
    """Return the zones' use and weather, or skip the stage that needs them."""
    from ecmicro.demand.history import TooShort

    if "zone_history" not in work.results:
        raise Skipped("The zones have no weather. Name its `files` under [weather].")
    history: History = work.results["zone_history"]
    try:
        history.for_climate()
    except TooShort as error:
        raise Skipped(str(error)) from None
    return history


def _estimate(work: Workspace) -> None:
    history = require_history(work)
    from ecmicro.demand.impact.analysis import climate_impact
    from ecmicro.report.sections.impact import impact_section

    impact = climate_impact(history, seed=work.study.seed, **work.study.impact.options())
    work.results["impact"] = impact
    work.findings += [found for found in impact.findings if found not in history.findings]
    for name, table in impact.tables().items():
        work.write_table(name, table)
    work.sections.append(impact_section(impact))


STAGES = [
    Stage("impact", "Measuring the impact of climate", _estimate, FILES, ("impact",), ("weather",))
]
