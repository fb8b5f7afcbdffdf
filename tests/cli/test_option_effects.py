"""Each option that a command or a study passes on does what it says, in its public function."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import ecmicro as ec
from ecmicro.sample.large_scale import write_large_scale

TESTED = set()


def effect_of(functions, parameters):
    """Record what a test covers, for test_options.py to require."""
    TESTED.update((name, each) for name in functions.split() for each in parameters.split())
    return lambda test: test


def differ(first, second):
    return not first.equals(second)


@pytest.fixture(scope="module")
def city():
    return ec.simulate_city(60, months=48, noise=3, defects=False, seed=2)


@pytest.fixture(scope="module")
def panel(city):
    return ec.read_usage(city.usage)


@pytest.fixture(scope="module")
def zoning(city, panel):
    return ec.assign_zones(panel, city.areas, (city.areas.true_zone > 2) + 1)


@pytest.fixture
def workbook(tmp_path):
    """Save a table as the second of two sheets, behind a decoy that can be read too."""

    def save(table, decoy):
        with pd.ExcelWriter(path := tmp_path / "book.xlsx", engine="xlsxwriter") as book:
            decoy.to_excel(book, sheet_name="Decoy", index=False)
            table.to_excel(book, sheet_name="Mine", index=False)
        return path

    return save


def with_commas(table):
    """Spell numbers as 12,345, which only a stated decimal mark tells from thousands."""
    spelled = table.select_dtypes(float).map(lambda number: f"{number:.3f}".replace(".", ","))
    return table.assign(**spelled)


# Zones


def strip(peaks, households=100):
    """A row of square areas, each with a summer peak of its own size."""
    ids = pd.Index([f"a{n:02}" for n in range(len(peaks))], name="area_id")
    west = 10_000.0 * np.arange(len(ids))
    areas = gpd.GeoDataFrame(geometry=shapely.box(west, 0, west + 1e4, 1e4), index=ids, crs=3310)
    months = pd.period_range("2018-01", periods=36, freq="M")
    rows = pd.DataFrame({"area_id": ids, "peak": peaks, "households": households})
    rows = rows.merge(pd.DataFrame({"month": months}), how="cross")
    season = rows.pop("peak") * np.cos((rows.month.dt.month - 7) * np.pi / 6)
    noise = np.random.default_rng(0).normal(0, 0.001, len(rows))
    return ec.read_usage(rows.assign(kwh=rows.households * 500 * 10 ** (season + noise))), areas


def sizes(zoning):
    return zoning.zones.value_counts().sort_index().tolist()


@effect_of("find_zones", "weighted")
@pytest.mark.parametrize("options", [{}, {"method": "kmeans", "normalise": "profile"}])
def test_weighting_spends_the_zones_on_where_the_households_are(options):
    given = strip([0] * 6 + [0.06] * 6 + [0.2] * 6, [100_000] * 12 + [100] * 6)
    assert sizes(ec.find_zones(*given, 2, **options)) == [12, 6]
    assert sizes(ec.find_zones(*given, 2, weighted=True, **options)) == [6, 12]


@effect_of("find_zones", "n_zones min_areas min_households")
def test_floors_enlarge_a_small_zone():
    given = strip([0] * 12 + [0.2] * 3)
    assert sizes(ec.find_zones(*given, 2)) == [12, 3]
    assert sizes(ec.find_zones(*given, 2, min_areas=5)) == [10, 5]
    assert sizes(ec.find_zones(*given, 2, min_households=550)) == [9, 6]


@effect_of("find_zones", "max_pieces method neighbours")
def test_the_cap_the_method_and_the_neighbours_decide_whether_a_zone_may_be_split():
    panel, areas = strip([0] * 5 + [0.2] * 5 + [0] * 5)
    ring = pd.DataFrame({"area_id": areas.index, "neighbour": np.roll(areas.index, 1)})
    assert ec.find_zones(panel, areas, 2).pieces == 3
    for options in ({"max_pieces": 2}, {"method": "ward"}):
        assert ec.find_zones(panel, areas, 2, **options).zones[["a00", "a14"]].nunique() == 2
        joined = ec.find_zones(panel, areas, 2, neighbours=ring, **options)
        assert joined.zones[["a00", "a14"]].nunique() == 1


@effect_of("find_zones", "compactness")
def test_compactness_shortens_the_borders(city, panel):
    def borders(compactness):
        zoning = ec.find_zones(panel, city.areas, 4, compactness=compactness)
        return zoning.areas.to_crs(3857).dissolve("zone").length.sum()

    assert borders(20) < 0.95 * borders(0)


@effect_of("find_zones", "variables variable_share")
@pytest.mark.parametrize("method", ["spatial", "kmeans", "ward"])
def test_a_variable_draws_the_border_once_its_share_is_the_larger(method):
    panel, areas = strip([0] * 5 + [0.2] * 10)
    areas["height"] = [0] * 10 + [900] * 5
    for share, expected in {0.1: [5, 10], 0.9: [10, 5]}.items():
        options = {"method": method, "variables": ["height"], "variable_share": share}
        assert sizes(ec.find_zones(panel, areas, 2, **options)) == expected


@effect_of("find_zones", "adjust_for")
def test_adjusting_for_what_makes_the_larger_step_leaves_the_smaller():
    heated = np.array([0, 0, 1, 0, 0] + [0] * 5 + [1, 1, 0, 1, 1])
    panel, areas = strip(list(0.04 * (np.arange(15) >= 5) + 0.2 * heated))
    plain, adjusted = (
        sizes(ec.find_zones(panel, areas.assign(heated=heated), 2, method="ward", adjust_for=name))
        for name in ((), "heated")
    )
    assert (plain, adjusted) == ([10, 5], [5, 10])


@effect_of("find_zones assign_zones", "normalise seed")
def test_the_scaling_and_the_seed_move_the_confidence(city, panel):
    def kmeans(**options):
        return ec.find_zones(panel, city.areas, 4, method="kmeans", **options).confidence

    def assigned(**options):
        return ec.assign_zones(panel, city.areas, "true_zone", **options).confidence

    usual = kmeans()
    assert usual.equals(kmeans(normalise="sum")) and differ(usual, kmeans(seed=1))
    assert differ(usual, kmeans(normalise="mean")) and differ(usual, kmeans(normalise="profile"))
    assert differ(assigned(), assigned(seed=1))


@effect_of("assign_zones", "neighbours")
def test_a_new_area_joins_a_zone_among_its_given_neighbours():
    panel, areas = strip([0] * 5 + [0.2] * 5 + [0])
    zones = pd.Series([1] * 5 + [2] * 5, areas.index[:10])
    ring = pd.DataFrame({"area_id": areas.index, "neighbour": np.roll(areas.index, 1)})
    assert ec.assign_zones(panel, areas, zones).zones["a10"] == 2
    assert ec.assign_zones(panel, areas, zones, neighbours=ring).zones["a10"] == 1


# Areas, and the models of each zone


@effect_of("read_areas", "columns id_pattern crs layer")
def test_options_for_reading_areas(tmp_path):
    table = pd.DataFrame({"Ref": ["T-11", "T-12", "T-13"], "x": [0, 1e3, 3e3], "y": [0, 2e3, 0]})
    options = {"columns": {"area_id": "Ref"}, "id_pattern": r"\d+", "crs": "EPSG:3310"}
    areas = ec.read_areas(table, **options)
    assert areas.index.tolist() == ["11", "12", "13"]
    assert areas.to_crs(4326).geometry.x.iloc[0] == pytest.approx(-120)
    for layer, count in {"all": 3, "some": 2}.items():
        areas[:count].to_file(tmp_path / "a.gpkg", layer=layer)
    assert len(ec.read_areas(tmp_path / "a.gpkg", layer="some")) == 2


@effect_of("join_attributes", "columns id_pattern sheet decimal")
def test_options_for_joining_attributes(workbook):
    areas = strip([0, 0, 0])[1]
    table = pd.DataFrame({"Ref": "T-" + areas.index, "Pay": [41.5, 42.5, 43.5]})
    path = workbook(with_commas(table), table.assign(Pay=1))
    options = {"columns": {"area_id": "Ref", "income": "Pay"}, "id_pattern": r"a\d+"}
    joined = ec.join_attributes(areas, path, sheet="Mine", decimal=",", **options)
    assert joined.income.tolist() == [41.5, 42.5, 43.5]


@effect_of("climate_evidence", "stations columns compare seed")
def test_climate_is_tested_on_what_is_given(city, zoning):
    assert "elevation_m" in ec.climate_evidence(zoning, columns=["elevation_m"]).table.to_string()
    assert "temperature" in ec.climate_evidence(zoning, stations=city.stations).table.to_string()
    first, second = (
        ec.climate_evidence(zoning, columns="elevation_m", compare="official_zone", seed=seed).table
        for seed in (0, 1)
    )
    assert first.existing.equals(second.existing) and first.arbitrary[0] != second.arbitrary[0]


@effect_of("regress fit_curves", "covariates")
@effect_of("regress", "weighted")
def test_regressions_take_the_covariates_and_the_weights(zoning):
    table = ec.regress(zoning, ["elevation_m"]).table
    assert "elevation_m" in set(table.term) and "log_income" not in set(table.term)
    assert differ(table.estimate, ec.regress(zoning, ["elevation_m"], weighted=True).table.estimate)
    assert "elevation_m" in ec.fit_curves(zoning, ["elevation_m"]).table.to_string()


@effect_of("assess_fields compare_zone_models", "covariates seed")
@pytest.mark.parametrize("name", ["assess_fields", "compare_zone_models"])
def test_tests_of_the_zones_take_the_covariates_and_the_seed(city, panel, name):
    zoning = ec.assign_zones(panel, city.areas, pd.Series(1, city.areas.index))
    usual = getattr(ec, name)(zoning).table
    assert differ(usual, getattr(ec, name)(zoning, ["elevation_m"]).table)
    assert differ(usual, getattr(ec, name)(zoning, seed=1).table)


@effect_of("krige_surface", "cell_km use_income")
def test_a_surface_takes_its_cells_and_its_drift(city, panel):
    usual = ec.krige_surface(panel, city.areas, cell_km=2.5)
    plain = ec.krige_surface(panel, city.areas, cell_km=2.5, use_income=False)
    assert usual.grid.cell == 2_500
    assert not np.allclose(usual.bands["mean"], plain.bands["mean"], equal_nan=True)


@effect_of("fit_kriging", "drift covariance engine")
def test_kriging_takes_its_drift_family_and_engine():
    random = np.random.default_rng(0)
    points = random.random((40, 2))
    values = 10 * points[:, 0] + np.sin(6 * points[:, 1]) + random.normal(0, 0.1, 40)

    def far_away(**options):
        model = ec.fit_kriging(points, values, **({"covariance": "exponential"} | options))
        return model.predict([[20, 0.5]])["mean"].item()

    usual = far_away()
    assert usual < 50 and far_away(drift="linear") == pytest.approx(200, rel=0.2)
    assert usual not in (far_away(covariance="spherical"), far_away(engine="classical"))


# Weather, forecasts and the impact of climate


@pytest.fixture(scope="module")
def history(city, panel, zoning):
    return ec.zone_history(panel, zoning.zones, ec.read_weather(city.stations), city.areas)


def in_other_units(table):
    """Weather in °F and inches, under headings that say neither."""
    other = table.assign(Warm=32 + 1.8 * table.tmean_c, Wet=table.precip_mm / 25.4)
    return other.drop(columns=["tmean_c", "precip_mm"])


OTHER_UNITS = {
    "columns": {"temperature": "Warm", "precipitation": "Wet"},
    "temperature_unit": "F",
    "precipitation_unit": "in",
}


@effect_of("read_weather read_history", "columns temperature_unit precipitation_unit sheet decimal")
def test_weather_saved_another_way_reads_the_same(history, workbook):
    table = history.to_frame().astype({"month": str}).filter(regex="zone|month|hec|tmean|precip")
    other = in_other_units(table)
    path = workbook(with_commas(other), other.assign(Warm=other.Warm + 9))
    options = OTHER_UNITS | {"sheet": "Mine", "decimal": ","}
    for weather in (
        ec.read_weather(path, **options),
        ec.read_history(path, "hec", **options).weather,
    ):
        np.testing.assert_allclose(weather.tmean_c.stack(), table.tmean_c, atol=1e-3)
        np.testing.assert_allclose(weather.precip_mm.stack(), table.precip_mm, atol=0.02)


@effect_of("read_weather", "timezone")
def test_the_time_zone_decides_an_hours_day_in_the_weather():
    hours = pd.date_range("2021-01-01", periods=24 * 90, freq="h")
    times = hours.strftime("%Y-%m-%dT%H:%MZ")
    table = pd.DataFrame({"time": times, "tmean_c": 24.0 * (hours == "2021-02-01 01:00")})
    for zone, month in {"UTC": "2021-02", "America/Lima": "2021-01"}.items():
        assert str(ec.read_weather(table, timezone=zone).tmean_c.iloc[0].idxmax()) == month


@effect_of("read_history", "by covariates per_household unit")
def test_options_for_reading_a_history(history):
    table = history.to_frame().rename(columns={"zone": "Part", "hec": "Sold"})
    table["price"] = np.arange(len(table)) % 7

    def read(**options):
        return ec.read_history(table, "Sold", by="Part", **options)

    assert len(read().zones) == 2 and read(covariates=["price"]).covariates == ["price"]
    assert [read(per_household=each).per_household for each in (True, False)] == [True, False]
    np.testing.assert_allclose(read(unit="MWh").table.use, 1_000 * read(unit="kWh").table.use)


@effect_of("zone_history", "areas")
@effect_of("forecast_demand", "months weather normal_years")
def test_a_forecast_takes_its_horizon_and_its_weather(city, history):
    assert history.weather.tmean_c.mean(axis=1).nunique() == 2
    usual = ec.forecast_demand(history, 5).table
    assert len(usual) == 2 * 5
    assert differ(usual.hec, ec.forecast_demand(history, 5, normal_years=2).table.hec)
    cold = usual[["zone", "month"]].assign(tmean_c=5.0)
    assert (
        ec.forecast_demand(history, 5, weather=ec.read_weather(cold)).table.hec > usual.hec
    ).all()


@pytest.fixture(scope="module")
def past(history):
    return ec.read_history(history.to_frame(), "hec")


@effect_of("climate_impact", "protocol models repeats draws cold_months seed")
def test_options_of_the_impact(history):
    one = ec.read_history(history.to_frame().query("zone == 1"), "hec")

    def impact(**options):
        usual = {"models": ["ridge"], "protocol": "paper", "repeats": 1, "draws": 0}
        return ec.climate_impact(one, **(usual | options))

    usual = impact()
    assert len(usual.models) == 1 and usual.summary.model.item() == "ridge"
    for options in ({"protocol": "years"}, {"repeats": 2}, {"seed": 1}):
        assert differ(usual.models, impact(**options).models), options
    assert usual.table.lower.isna().all() and impact(draws=20).table.lower.notna().any()
    assert differ(usual[1].least_squares(), impact(cold_months=[5, 6, 7, 8])[1].least_squares())


# Projections


def run_of(warming=3.0):
    months = pd.period_range("2015-01", "2070-12", freq="M")
    tmean_c = 21 - 7 * np.cos((months.month - 1) * np.pi / 6) + warming * (months.year > 2040)
    tmean_c += np.random.default_rng(0).normal(0, 1, len(months))
    return pd.DataFrame({"month": months, "scenario": "ssp585", "model": "m", "tmean_c": tmean_c})


PATHS = pd.DataFrame({"year": [2000, 2030, 2040, 2100], "gdp": [1, 1, 4, 4]})


@effect_of("read_scenarios", "by columns temperature_unit precipitation_unit decimal")
def test_runs_saved_another_way_read_the_same(tmp_path):
    run = run_of().assign(precip_mm=50.0, Part="north")
    with_commas(in_other_units(run)).to_csv(other := tmp_path / "runs.csv", index=False)
    (weather,) = ec.read_scenarios(other, by="Part", decimal=",", **OTHER_UNITS).runs.values()
    np.testing.assert_allclose(weather.tmean_c.loc["north"], run.tmean_c, atol=1e-3)
    np.testing.assert_allclose(weather.precip_mm, 50, atol=0.02)


@effect_of("project_demand", "method bias adapt paths income_elasticity response seed")
def test_options_of_a_projection(history, past):
    runs, response = ec.read_scenarios(run_of()), ec.forecast_demand(history).response

    def years(**options):
        return ec.project_demand(past, runs, "2051-2060", response=response, **options).years

    usual = years()
    assert (
        ec.project_demand(past, runs, "2051-2060", response=response)
        .response.parameters.set_axis(response.zones)
        .equals(response.parameters)
    )
    assert differ(usual.change_pct, years(bias="none").change_pct)
    assert (years(adapt={"1": "2"}).adaptation_pct != 0).tolist() == [True, False]
    assert differ(usual.lower, years(seed=1).lower)
    richer = years(paths=ec.read_paths(PATHS), income_elasticity=0.5)
    np.testing.assert_allclose(richer.hec, 4**0.5 * usual.hec)
    with pytest.raises(ec.InputError, match='`response=` has no effect with `method="paper"`'):
        years(method="paper")


# Daily demand


@pytest.fixture(scope="module")
def days(city):
    return ec.simulate_days(city, 2)[-400:].reset_index(drop=True)


def daily(table, target="load_mw", **options):
    return ec.read_daily(table, target, **options).to_frame()


@effect_of("read_daily", "by zones features ignore first_day last_day carbon_intensity unit")
def test_options_that_choose_among_the_days(days):
    both = pd.concat([days.assign(Part="a"), days.assign(Part="b")])
    assert list(ec.read_daily(both, "load_mw", by="Part").records) == ["a", "b"]
    assert list(ec.read_daily(both, "load_mw", by="Part", zones=["b"]).records) == ["b"]
    assert "wind" in daily(days)
    assert "wind" not in [*daily(days, ignore=["wind"]), *daily(days, features=["tmean_c"])]
    first, last = (str(day.date()) for day in days.date[[10, 309]])
    assert len(daily(days, first_day=first, last_day=last)) == 300
    other = days.rename(columns={"load_mw": "Sold", "carbon_intensity": "Soot"})
    data = ec.read_daily(other, "Sold", unit="GW", carbon_intensity="Soot")
    assert (
        data.unit == "GW" and data.records["all"].carbon_intensity.tolist() == other.Soot.tolist()
    )


@effect_of("read_daily", "columns temperature_unit sheet decimal")
def test_days_saved_another_way_read_the_same(days, workbook):
    # Cold enough in °F to pass for °C.
    other = days[["date", "load_mw"]].assign(Warm=days.tmean_c + 5)
    path = workbook(with_commas(other), other.assign(Warm=other.Warm + 9))
    options = {"columns": {"temperature": "Warm"}, "temperature_unit": "F"}
    read = daily(path, sheet="Mine", decimal=",", **options)
    np.testing.assert_allclose(read.tmean_c, (other.Warm - 32) / 1.8, atol=1e-3)


@effect_of("read_daily", "timezone hour_ending")
def test_the_clock_decides_an_hours_day():
    hours = pd.date_range("2021-01-01", periods=24 * 90, freq="h")
    table = pd.DataFrame({"time": hours, "load_mw": 100 + 24 * (hours == "2021-02-10 00:00")})

    def peak(table, **options):
        return str(daily(table, **options).set_index("date").demand.idxmax().date())

    assert (peak(table), peak(table, hour_ending=True)) == ("2021-02-10", "2021-02-09")
    in_utc = table.assign(time=hours.strftime("%Y-%m-%dT%H:%MZ"))
    assert peak(in_utc, timezone="America/Lima") == "2021-02-09"


@effect_of("read_daily", "weather population country stringency mobility gdp")
def test_other_files_become_features(days):
    load, dates = days[["date", "load_mw"]], days[["date"]]
    places = pd.DataFrame({"station_id": ["a", "b"], "lon": [0.0, 5.0], "lat": 45.0})
    weather = places.assign(more=[0, 10]).merge(days[["date", "tmean_c"]], how="cross")
    weather["tmean_c"] += weather.pop("more")
    people = places[["lon", "lat"]].assign(population=[9, 1])
    read = daily(load, weather=weather, population=people)
    np.testing.assert_allclose(read.tmean_c, days.tmean_c + 1, atol=0.01)
    quarters = pd.period_range(days.date.min(), days.date.max(), freq="Q").astype(str)
    ramp = np.linspace(1, 50, len(days))
    for name, given in {
        "country": "FR",
        "stringency": dates.assign(stringency=ramp),
        "mobility": dates.assign(workplaces=-ramp),
        "gdp": pd.DataFrame({"quarter": quarters, "gdp": 100 + np.arange(len(quarters))}),
    }.items():
        assert set(daily(load, **{name: given})) > set(daily(load)), name


@effect_of("model_daily", "draws")
@pytest.mark.slow
def test_draws_bring_in_the_four_rivals(days):
    short = ec.read_daily(days[["date", "load_mw", "tmean_c"]][:120], "load_mw")
    none, some = (ec.model_daily(short, draws=n).scores.model.nunique() for n in (0, 1))
    assert some == none + 4


@effect_of("model_daily", "quantiles test seed")
@effect_of("project_daily", "paths income_elasticity")
@pytest.mark.slow
def test_options_of_the_daily_model_and_its_projection(days):
    short = ec.read_daily(days[["date", "load_mw", "tmean_c"]][:120], "load_mw")
    judged = ec.model_daily(short, draws=0)
    assert differ(judged.scores, ec.model_daily(short, draws=0, seed=1).scores)
    result = ec.model_daily(ec.read_daily(days, "load_mw"), quantiles=[0.1], test=False)
    assert result.scores.empty
    (own,) = set(result.predictions) - set(judged.predictions)
    assert (result.predictions[own] < result.predictions["mean"]).mean() > 0.9
    given = result.models, ec.read_scenarios(run_of()), "2051-2055"
    richer = ec.project_daily(*given, paths=ec.read_paths(PATHS), income_elasticity=0.5)
    np.testing.assert_allclose(richer.days.demand, 2 * ec.project_daily(*given).days.demand)


# Downscaling


@pytest.fixture(scope="module")
def large_scale(city, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    write_large_scale(folder, city.weather, 0)
    two = city.stations[city.stations.station_id.isin(city.stations.station_id.unique()[:2])]
    stations = ec.read_stations(two.drop(two.index[20]), "tmean_c")
    runs = ec.read_model_runs(folder / "sim-a_ssp585.nc")
    return stations, ec.read_predictors(folder / "reanalysis.nc"), runs


@effect_of("read_stations", "unit sheet decimal")
def test_stations_saved_another_way_read_the_same(city, workbook):
    table = city.stations.astype({"month": str})
    other = table.assign(temperature=table.tmean_c + 5).drop(columns="tmean_c")
    path = workbook(with_commas(other), other.assign(temperature=50))
    read = ec.read_stations(path, "temperature", unit="F", sheet="Mine", decimal=",")
    assert read.values.mean(axis=None) == pytest.approx((other.temperature.mean() - 32) / 1.8, 1e-3)


@effect_of("read_predictors read_model_runs", "indices")
def test_an_index_widens_the_cells_that_are_read(tmp_path):
    import xarray as xr

    from ecmicro.weather.netcdf import quiet_netcdf4

    axes = {"time": pd.date_range("2000", periods=24, freq="MS")}
    axes |= {"lat": np.arange(20.0, 81), "lon": np.arange(-90.0, 41)}
    psl = np.random.default_rng(0).normal(1e5, 300, [len(each) for each in axes.values()])
    with quiet_netcdf4():
        grid = xr.Dataset({"psl": (list(axes), psl, {"units": "Pa"})}, axes)
        grid.to_netcdf(path := tmp_path / "gcm_ssp585.nc")
    table = pd.DataFrame({"station_id": "a", "lon": 30, "lat": 30, "month": axes["time"]})
    near = ec.read_stations(table.assign(tmean_c=np.arange(24.0)), "tmean_c")
    for read in (ec.read_predictors, lambda *given: ec.read_model_runs(*given).popitem()[1]):
        assert read(path, near)["psl"].lonlat.lon.min() > -30
        assert read(path, near, ["NAO"])["psl"].lonlat.lon.min() < -30


@effect_of("downscale", "predictors cells radius_km components indices selection keep")
@effect_of("downscale", "regressor detrend impute seed change period bias")
def test_options_of_downscaling(large_scale):
    stations, fields, runs = large_scale

    def fitted(*runs, **options):
        usual = {"regressor": "ridge", "cells": 2}
        return ec.downscale(stations, fields, *runs, **(usual | options))

    usual = fitted(runs, period=(2041, 2050))
    lon, lat = fields["psl"].lonlat.mean()
    for options, count in [
        ({"cells": 3}, 6),
        ({"radius_km": 300}, 6),
        ({"components": 2}, 8),
        ({"indices": [f"psl:{lon - 1},{lon + 1},{lat - 1},{lat + 1}"]}, 5),
        ({"selection": "correlation", "keep": 3}, 3),
    ]:
        assert len(fitted(**options).model.transfers[0].names) == count, options
    for options in ({"regressor": "knn"}, {"detrend": True}, {"impute": True}):
        assert differ(usual.fitted, fitted(**options).fitted), options
    assert differ(*(fitted(regressor="adaboost", seed=seed).fitted for seed in (0, 1)))
    assert set(usual.changes.period) == {"2041-2050"}
    assert differ(usual.changes, fitted(runs, period=(2041, 2050), change="regression").changes)
    adjusted = [ec.downscale(stations, None, runs, bias=how) for how in ("quantile", "mean")]
    assert differ(*(each.simulations for each in adjusted))


@effect_of("downscale", "lags")
def test_lags_reach_the_days_before():
    days = pd.DataFrame({"date": pd.date_range("2000", "2003-12-31"), "lon": 0.0, "lat": 45.0})
    weather = np.random.default_rng(0).normal(12, 3, len(days))
    fields = ec.read_predictors(days.assign(tas=weather + 273.15))
    stations = ec.read_stations(days.assign(station_id="a", tmean_c=np.roll(weather, 2)), "tmean_c")
    skill = [ec.downscale(stations, fields, regressor="ridge", lags=n).scores.skill for n in (1, 2)]
    assert skill[0].item() < 0.1 and skill[1].item() > 0.9


@effect_of("compare_regressors", "seed")
def test_the_seed_reaches_the_compared_regressors(large_scale):
    stations, fields, _ = large_scale
    assert differ(
        *(ec.compare_regressors(stations, fields, ["adaboost"], seed=n).table for n in (0, 1))
    )


# Studies


@effect_of("write_sample", "size seed")
@effect_of("run_study", "reuse")
def test_a_sample_takes_its_size_and_seed_and_a_study_reuses_only_if_asked(tmp_path):
    usage = [
        pd.read_csv(ec.write_sample(tmp_path, 30, seed).with_name("usage.csv")) for seed in (0, 1)
    ]
    assert usage[0].area_id.nunique() == 30 and differ(*usage)
    (study := tmp_path / "short.toml").write_text(
        'skip = ["kriging", "fields", "models"]\nusage.files = "usage.csv"\n'
        'areas.file = "areas.gpkg"\nzones.method = "ward"'
    )
    reused = [ec.run_study(study, tmp_path / "out", reuse=r).reused for r in (True, True, False)]
    assert ["zones" in each for each in reused] == [False, True, False]


def test_python_keeps_an_edited_result_and_saves_a_model_only_as_what_it_is(past, tmp_path):
    projection = ec.project_demand(past, ec.read_scenarios(run_of()), "2051-2060")
    projection.write(tmp_path)
    (tmp_path / "projections.csv").write_text("mine")
    projection.write(tmp_path)
    assert [path.read_text() for path in tmp_path.glob("*.edited.*")] == ["mine"]
    with pytest.raises(ec.InputError, match=r"cannot be written as \.csv"):
        projection.response.save(tmp_path / "response.csv")
