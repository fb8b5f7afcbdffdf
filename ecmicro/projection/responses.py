"""The two ways to turn a change of climate into a change of use."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.demand.impact.regressors import ClimateRegressor, monthly_normals
from ecmicro.demand.monthly.response import WeatherResponse
from ecmicro.projection.climates import normals
from ecmicro.weather.model import Weather

COOLING = ["cooling_balance_c", "cooling_slope"]
# A zone learns from another only if that one's hottest month is this much hotter.
HOTTER_BY_C = 0.5


class Uses(NamedTuple):
    """Mean use as draws by zones by calendar months. The first draw is the best estimate.

    Attributes
    ----------
    warmed, unadapted
        Best estimates only: with the future's temperature but the reference's precipitation, and
        with the whole future climate but today's cooling.
    """

    reference: np.ndarray
    future: np.ndarray
    warmed: np.ndarray
    unadapted: np.ndarray


@dataclass(frozen=True, eq=False)
class FittedResponse:
    """Heating and cooling, which go on in a straight line beyond the observed temperatures.

    Attributes
    ----------
    adapt
        From a zone to the hotter one whose cooling it takes on, or ``auto``.
    """

    draws: list[WeatherResponse]
    adapt: Mapping[str, str] | str

    def uses(self, reference: Weather, future: Weather) -> Uses:
        best, donors = self.draws[0], self._donors(reference, future)
        rain = normals(reference.precip_mm)[:, future.months.month - 1]
        usual_rain = future.with_monthly(precip_mm=pd.DataFrame(rain, future.places, future.months))
        return Uses(
            np.array([_mean_use(draw, reference) for draw in self.draws]),
            np.array([_mean_use(_adapted(draw, donors), future) for draw in self.draws]),
            _mean_use(best, usual_rain),
            _mean_use(best, future),
        )

    def _donors(self, reference: Weather, future: Weather) -> np.ndarray:
        zones = self.draws[0].zones.astype(str)
        now, then = (normals(each.tmean_c).max(axis=1) for each in (reference, future))
        donors = np.arange(len(zones))
        if self.adapt == "auto":
            # The analogue is the zone whose summer today is most like this zone's future one.
            nearest = np.abs(then[:, None] - now).argmin(axis=1)
            slope = self.draws[0].parameters.cooling_slope.to_numpy()
            return np.where(
                (now[nearest] > now + HOTTER_BY_C) & (slope[nearest] > 0), nearest, donors
            )
        if isinstance(self.adapt, str):
            raise InputError(f"Adaptation is `auto` or ZONE=HOTTER_ZONE, not {self.adapt!r}.")
        for pair in self.adapt.items():
            if unknown := [str(zone) for zone in pair if str(zone) not in zones]:
                raise InputError(f"There is no zone {unknown[0]!r} among {quote_some(zones, 12)}.")
            zone, donor = zones.get_indexer([*map(str, pair)])
            if now[donor] <= now[zone]:
                raise InputError(
                    f"Zone {pair[0]!r} cannot adapt like {pair[1]!r}, whose hottest month is no "
                    f"hotter ({now[donor]:.1f} against {now[zone]:.1f} °C). Name the hotter "
                    "zone last."
                )
            donors[zone] = donor
        return donors


def _adapted(response: WeatherResponse, donors: np.ndarray) -> WeatherResponse:
    if (donors == np.arange(len(donors))).all():
        return response
    parameters = response.parameters.copy()
    parameters[COOLING] = parameters[COOLING].to_numpy()[donors]
    return replace(response, parameters=parameters)


def _mean_use(response: WeatherResponse, weather: Weather) -> np.ndarray:
    """Every February gets the same length, so that leap years do not pass for a change."""
    factor = normals(response.factor(weather))
    days = np.array([31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
    return factor * response.base_hec.to_numpy() * days


@dataclass(frozen=True, eq=False)
class FittedRegressors:
    """Each zone's best regressor, averaged over a month's usual weather, as the paper does.

    A month whose weather lies wholly outside the observed range has no answer.
    """

    regressors: Mapping[str, ClimateRegressor]

    def uses(self, reference: Weather, future: Weather) -> Uses:
        means = []
        for zone, regressor in self.regressors.items():
            observed = monthly_normals(regressor.features[regressor.climate])
            before, after = (
                monthly_normals(
                    pd.DataFrame({n: getattr(each, n).loc[zone] for n in regressor.climate})
                ).fillna(observed)
                for each in (reference, future)
            )
            warmed = after.copy()
            rain = [column for column in after if column[1] == "precip_mm"]
            warmed[rain] = before[rain]
            means.append(regressor.mean_use_in(pd.concat([before, after, warmed])))
        before, after, warmed = np.split(np.stack(means, axis=1), 3, axis=2)
        return Uses(before, after, warmed[0], after[0])
