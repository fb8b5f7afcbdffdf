"""Choices that the GP regression, the field tests and the comparison of models make alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ecmicro.zones.choosing import quick_redraw
from ecmicro.zones.territory import Territory
from ecmicro.zones.zoning import Zoning

ALL = "all"


def chosen_covariates(zoning: Zoning, covariates: Sequence[str] | None) -> list[str]:
    """Return the covariates asked for; by default log income, where the areas have incomes."""
    if covariates is None:
        areas = zoning.territory.areas
        return ["log_income"] if "income" in areas and areas["income"].notna().any() else []
    return [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates))


def counts_of(table: pd.DataFrame) -> pd.Series:
    """Return each area's households; the median stands in for an unknown count."""
    counts = table["households"].where(table["households"] > 0)
    return counts.fillna(counts.median() if counts.notna().any() else 1.0)


def redrawn(zoning: Zoning, part: Territory) -> np.ndarray:
    """Return zones, numbered from 0, drawn as ``zoning`` was but on a part of its data.

    A user's own zones come back as they are.
    """
    if zoning.settings is None:
        return zoning.codes.copy()
    # Floors that suit the whole territory may be out of reach for a part of it.
    share, settings = part.has_data.sum() / zoning.territory.has_data.sum(), zoning.settings
    settings = replace(
        settings,
        min_areas=settings.min_areas and max(int(share * settings.min_areas), 1),
        min_households=settings.min_households and share * settings.min_households,
    )
    return quick_redraw(settings)(part) - 1
