"""Whether zones follow rooftop solar, electric heating or meter routes more than climate."""

import re

import numpy as np
import pandas as pd

from ecmicro.core.findings import Finding
from ecmicro.io.columns import words
from ecmicro.io.ids import match_ids
from ecmicro.zones.scores import agreement, zone_means
from ecmicro.zones.territory import Territory

EQUIPMENT = (
    r"\b(solar|pv|photovoltaic|nem|net meter\w*|all ?electric|electric heat\w*|heat ?pumps?)\b"
)
# Sunshine is climate.
SUNSHINE = r"radiation|irradiance|insolation|ghi"
MOST_EXPLAINED, MOST_LIKE = 0.5, 0.3


def attribute_findings(territory: Territory, codes: np.ndarray) -> list[Finding]:
    """Report the columns that were adjusted for, and any other that the zones mostly follow."""
    findings = []
    if names := territory.adjust_for:
        message = f"Seasonal profiles were adjusted for {', '.join(names)}."
        action = "The zones, their fit and their annual cycles are those at the mean value."
        findings.append(Finding("adjusted", len(names), message, action, (), "major"))
    for name in _equipment(territory):
        if (share := share_owed_to(territory, codes, name)) > MOST_EXPLAINED:
            message = (
                f"The zones may follow {name} more than climate: adjusting for it removes "
                f"{share:.0%} of the differences between them."
            )
            action = "To draw zones without its effect, name it with --adjust-for."
            findings.append(Finding("zones_follow_attribute", 1, message, action, (name,), "major"))
    return findings + _routes_followed(territory, codes)


def _routes_followed(territory: Territory, codes: np.ndarray) -> list[Finding]:
    if (cycles := territory.panel.read_cycles) is None:
        return []
    matches = match_ids(pd.Index(cycles.area_id), territory.areas.index[territory.has_data])
    routes = cycles.set_index("area_id").billed_in[matches.index].to_numpy()
    if (
        likeness := agreement(routes, codes[territory.areas.index.get_indexer(matches)])
    ) < MOST_LIKE:
        return []
    message = f"The zones resemble the meter routes (adjusted Rand index {likeness:.2f})."
    action = "Unless the routes follow the climate, do not rely on them."
    return [Finding("zones_follow_routes", len(routes), message, action, (), "major")] * bool(
        codes.any()
    )


def share_owed_to(territory: Territory, codes: np.ndarray, name: str) -> float:
    """Return the share of the variance between zones that goes when a column is adjusted for."""
    has_data, seasons = territory.has_data, territory.seasons
    before, after = (
        zone_means(each.typical[has_data], codes[has_data])[codes[has_data]].var(axis=0).sum()
        for each in (seasons, territory.adjusted(seasons, [name]))
    )
    return float(1 - after / before) if before > 1e-20 else 0.0


def _equipment(territory: Territory) -> list[str]:
    areas = territory.areas
    spelled = {name: " ".join(words(str(name))) for name in areas}
    return [
        name
        for name, text in spelled.items()
        if re.search(EQUIPMENT, text)
        and not re.search(SUNSHINE, text)
        and name not in territory.adjust_for
        and pd.api.types.is_numeric_dtype(areas[name])
    ]
