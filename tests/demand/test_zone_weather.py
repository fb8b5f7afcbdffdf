import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from ecmicro.core.errors import InputError
from ecmicro.demand.history import zone_history
from ecmicro.panel.reading import read_usage
from ecmicro.weather.aggregation import weather_by_zone
from ecmicro.weather.reading import read_weather

MONTHS = pd.period_range("2020-01", "2021-12", freq="M")
IDS = pd.Index(["01", "02", "03"], name="area_id")
ZONES = pd.Series([1, 1, 2], IDS)
HOUSEHOLDS = pd.Series([300, 100, 50], IDS)
LON = [-120.0, -119.0, -118.0]
AREAS = gpd.GeoDataFrame(index=IDS, geometry=gpd.points_from_xy(LON, [35] * 3), crs=4326)


def rows_of(**places):
    rows = pd.DataFrame(places | {"tmean_c": [10.0, 20.0, 30.0]})
    return rows.merge(pd.Series(MONTHS.astype(str), name="month"), how="cross")


@pytest.mark.parametrize(
    "places", [{"area_id": IDS}, {"station_id": list("abc"), "lon": LON, "lat": 35}]
)
def test_a_zone_has_the_weather_of_its_households(places):
    weather = weather_by_zone(read_weather(rows_of(**places)), ZONES, HOUSEHOLDS, AREAS)
    assert weather.tmean_c.mean(axis=1).tolist() == pytest.approx([12.5, 30], abs=0.01)


def test_a_cold_station_falling_silent_does_not_warm_the_zone():
    rows = rows_of(station_id=list("abc"), lon=LON, lat=35).drop(range(6))
    weather = weather_by_zone(read_weather(rows), ZONES, HOUSEHOLDS, AREAS)
    np.testing.assert_allclose(weather.tmean_c.loc[1], 12.5, atol=0.01)


@pytest.mark.parametrize(
    ("places", "areas", "message"),
    [
        ({"station_id": list("abc"), "lon": LON, "lat": 35}, None, "`areas=`"),
        ({"station_id": list("abc"), "lon": np.abs(LON), "lat": 35}, AREAS, "are negative"),
        ({"station_id": list("abc")}, AREAS, "no coordinates"),
        ({"zone": [1, 5, 6]}, None, "No area of zone '2'"),
        ({"area_id": list("abc")}, None, "same ids"),
    ],
)
def test_weather_that_cannot_be_placed_is_refused(places, areas, message):
    with pytest.raises(InputError, match=message):
        weather_by_zone(read_weather(rows_of(**places)), ZONES, areas=areas)


def test_a_zones_use_is_its_total_over_its_households():
    usage = rows_of(area_id=IDS, households=HOUSEHOLDS.to_numpy(), kwh=[120_000, 80_000, 30_000])
    panel = read_usage(usage.drop(columns="tmean_c"))
    rows = zone_history(panel, ZONES, read_weather(rows_of(zone=[1, 2, 3]))).to_frame()
    first = rows.groupby("zone")[["hec", "households", "tmean_c"]].first()
    np.testing.assert_allclose(first, [[500, 400, 10], [600, 50, 20]])
