"""When each option applies. One that is given where it cannot act is refused, never ignored.

A command and a study share these rules, which go by the study file's names for the options.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ecmicro.errors import InputError

if TYPE_CHECKING:
    from ecmicro.downscaling.predictors import Fields
    from ecmicro.downscaling.stations import Stations

EVERY_OTHER = ("*",)


class Rule(NamedTuple):
    """Options that apply only with any one of some others, or only without them.

    A name with a point, such as ``weather.files``, is of another table of the study file.
    """

    options: tuple[str, ...]
    with_any: tuple[str, ...] = ()
    without: tuple[str, ...] = ()


REGRESSION = (
    "regressor", "cells", "radius_km", "components", "indices", "lags", "selection", "keep",
    "change", "detrend", "impute", "compare",
)  # fmt: skip
RULES = {
    "forecast": [Rule(("scenario",), without=("normal_weather",))],
    "daily": [Rule(("draws",), without=("no_test",))],
    "downscaling": [
        Rule(REGRESSION, ("predictors",)),
        Rule(("bias",), without=("predictors",)),
        Rule(("keep",), ("selection",)),
        Rule(("period", "change"), ("scenarios",)),
    ],
    "projection": [Rule(("income_elasticity",), ("paths",))],
}
# A study runs a stage only if it has the stage's input, which a command cannot be without.
STUDY_RULES = {
    "weather": [Rule(EVERY_OTHER, ("files",))],
    "forecast": [Rule(EVERY_OTHER, ("weather.files",))],
    "impact": [Rule(EVERY_OTHER, ("weather.files",))],
    "daily": [Rule(EVERY_OTHER, ("files",))],
    "downscaling": [Rule(EVERY_OTHER, ("stations",))],
    "projection": [
        Rule(EVERY_OTHER, ("scenarios", "downscaling.scenarios")),
        Rule(EVERY_OTHER, ("weather.files", "daily.files")),
        Rule(("method", "bias", "adapt"), ("weather.files",)),
        Rule(("columns", "temperature_unit", "precipitation_unit"), ("scenarios",)),
    ],
    "rates": [Rule(EVERY_OTHER, ("tariff",)), Rule(("columns",), ("bills",))],
}


def given_in(options: Mapping[str, Any]) -> list[str]:
    """Return the options that ask for something, and ``no_test`` where ``test`` is off.

    >>> given_in({"lags": 0, "keep": None, "impute": False, "indices": [], "test": False})
    ['lags', 'no_test']
    """
    empty: tuple[Any, ...] = (None, "", [], (), {})
    given = [name for name, value in options.items() if value is not False and value not in empty]
    if options.get("test") is False:
        # No rivals is what a run without a test has anyway.
        return [name for name in given if name != "draws" or options[name]] + ["no_test"]
    return given


def require_applicable(
    rules: Collection[Rule], given: Collection[str], spell: Callable[[str], str]
) -> None:
    """Refuse the first option that cannot act, in the interface's own spelling."""
    for rule in rules:
        every = rule.options == EVERY_OTHER
        subjects = [name for name in given if name in rule.options or (every and "." not in name)]
        if not subjects:
            continue
        if rule.with_any and not any(name in given for name in rule.with_any):
            raise InputError(
                f"{spell(subjects[0])} has no effect without "
                f"{' or '.join(map(spell, rule.with_any))}. Add that, or leave it out."
            )
        if rivals := [name for name in rule.without if name in given]:
            raise InputError(
                f"{spell(subjects[0])} has no effect with {spell(rivals[0])}. Choose one of them."
            )


def require_daily_for_lags(lags: int | None, stations: Stations, predictors: Fields) -> None:
    """Refuse lags, which are in days, where the downscaling is by month."""
    if lags and not (stations.is_daily and all(each.is_daily for each in predictors.values())):
        raise InputError(
            "Lags are days, and the stations or predictors are monthly. Leave them out."
        )
