"""Zones from totals without counts, meter routes, spikes, thin files, solar and detached land."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.metrics import adjusted_rand_score

import ecmicro as ec
from ecmicro.zones.scores import explained

MONTHS = pd.period_range("2020-01", periods=36, freq="M")
SUMMER = np.cos(2 * np.pi * (MONTHS.month.to_numpy() - 8) / 12)
SUN = 1 + 0.45 * np.cos(2 * np.pi * (MONTHS.month.to_numpy() - 6) / 12)
X, Y = np.divmod(np.arange(144), 12)
STRIPS = X // 4


def squares(x=X, y=Y):
    shapes = shapely.box(x, y, x + 1, y + 1)
    shapes = shapely.transform(shapes, lambda km: 1000 * km + [470e3, 3750e3])
    return gpd.GeoDataFrame(
        {"area_id": [f"a{i:03}" for i in range(len(x))]}, geometry=shapes, crs=32611
    )


def use_of(strips=STRIPS, seed=0, noise=0.01):
    wobble = np.random.default_rng(seed).normal(0, noise, (len(strips), len(MONTHS)))
    return (
        20 * MONTHS.days_in_month.to_numpy() * 10 ** (0.04 * np.outer(1 + strips, SUMMER) + wobble)
    )


def rows_of(hec, homes=500):
    ids = pd.Index([f"a{i:03}" for i in range(len(hec))], name="area_id")
    homes = np.broadcast_to(homes, hec.shape)
    columns = {"kwh": hec * homes, "customers": homes}
    columns = {k: pd.DataFrame(v, ids, MONTHS.rename("month")).stack() for k, v in columns.items()}
    return pd.DataFrame(columns).reset_index()


def codes(result):
    return {finding.code: finding for finding in result.findings}


def profile_error(hec, homes=500):
    clean, found = (
        ec.assign_zones(ec.read_usage(rows), squares(), pd.Series(STRIPS, squares().area_id))
        for rows in (rows_of(use_of(noise=0)), rows_of(hec, homes))
    )
    difference = found.territory.seasons.typical - clean.territory.seasons.typical
    return np.sqrt(np.mean(np.square(difference - difference.mean(axis=0))))


class TestWithoutCounts:
    rows = rows_of(use_of(), np.random.default_rng(1).integers(100, 900, (144, 1)))

    def test_the_zones_are_those_with_counts_and_use_per_household_is_unknown(self):
        zoning = ec.find_zones(ec.read_usage(self.rows.drop(columns="customers")), squares())
        assert zoning.zones.tolist() == (STRIPS + 1).tolist()
        assert zoning.summary.hec.isna().all() and zoning.panel.to_frame().hec.isna().all()
        with pytest.raises(ec.InputError, match="totals without counts"):
            ec.krige_surface(zoning.panel, zoning.areas, zoning)

    def test_a_zones_total_does_not_fall_when_an_area_has_a_gap(self):
        weather = ec.read_weather(pd.DataFrame({"month": MONTHS, "tmean_c": 18 + 6 * SUMMER}))
        largest = self.rows.kwh[self.rows.area_id < "a006"].idxmax()
        panel = ec.read_usage(self.rows.drop(index=largest, columns="customers"))
        history = ec.zone_history(panel, pd.Series(1, panel.area_ids[:6]), weather)
        totals = self.rows[self.rows.area_id < "a006"].groupby("month").kwh.sum()
        np.testing.assert_allclose(history.use.iloc[0], totals, rtol=0.02)

    def test_a_study_runs_what_it_can_and_says_what_needs_counts(self, tmp_path):
        self.rows.drop(columns="customers").to_csv(tmp_path / "use.csv", index=False)
        squares().assign(income=50e3 + 999 * Y).to_file(tmp_path / "areas.gpkg")
        weather = pd.DataFrame({"month": MONTHS, "tmean_c": 18 + 6 * SUMMER})
        weather.to_csv(tmp_path / "weather.csv", index=False)
        (tmp_path / "s.toml").write_text(
            'skip = ["reliability", "impact"]\nusage.files = "use.csv"\nareas.file = "areas.gpkg"\n'
            'weather.files = "weather.csv"\nzones.method = "ward"'
        )
        results = ec.run_study(tmp_path / "s.toml", tmp_path / "out")
        assert sum("without counts" in why for why in results.skipped.values()) == 6
        assert "per household" not in (tmp_path / "out/map.html").read_text()


def test_zones_follow_climate_and_not_meter_routes():
    """Routes cross the strips: odd months, even months, and monthly bills."""
    hec, route = use_of(), Y // 4
    booked = np.where(route[:, None] < 2, hec + np.roll(hec, 1, axis=1), hec)
    rows = rows_of(booked)[
        ((np.arange(36) + route[:, None]) % 2 | (route[:, None] == 2)).ravel() > 0
    ]
    zoning = ec.find_zones(ec.read_usage(rows), squares())
    assert zoning.zones.tolist() == (STRIPS + 1).tolist()
    assert explained(zoning.territory.seasons.typical, route) < 0.03


def test_spikes_are_flagged_against_similar_areas_with_one_year_of_history():
    hec, spiked = use_of(), np.random.default_rng(2).random((144, 36)) < 0.03
    rows = rows_of(hec * np.where(spiked, 1.7, 1))
    flags = ec.read_usage(rows[rows.month < "2021-01"]).to_frame().flag.eq("spike").to_numpy()
    assert flags[spiked[:, :12].ravel()].mean() > 0.9 and not flags[~spiked[:, :12].ravel()].any()


def test_a_lasting_step_and_a_peak_in_every_year_are_no_spikes():
    hec = use_of()
    hec[0, 25:] *= 1.8
    hec[1, 11::12] *= 1.8
    hec[2, 11] *= 1.8
    assert np.argwhere(~ec.read_usage(rows_of(hec)).usable).tolist() == [[2, 11]]


def test_spikes_too_small_to_flag_hardly_move_a_profile():
    spiked = np.random.default_rng(2).random((144, 36)) < 0.05
    assert profile_error(use_of() * np.where(spiked, 1.3, 1)) < 1.15 * profile_error(use_of())


def test_a_cell_that_its_neighbours_share_keeps_its_weight():
    hec, corner = use_of(), (X < 3) & (Y < 3)
    for month in range(4, 30, 3):
        hec[np.roll(corner, 15 * month), month] *= 1.15
    hec[corner | (X == 8) & (Y == 8), 33] *= 1.15
    zoning = ec.assign_zones(ec.read_usage(rows_of(hec)), squares(), {"a000": 1})
    weights = zoning.territory.seasons.weights[:, 2, 9]
    assert weights[[0, 1, 12, 13]].mean() > 0.6 and weights[8 * 12 + 8] < 0.25


class TestCoverage:
    thin = np.isin(np.arange(36), [3, 4, 5, 18, 19, 20, *range(28, 36)])
    homes = np.where(thin, 100, 1000)
    hec = use_of() * np.where(thin, np.random.default_rng(3).lognormal(0, 0.1, (144, 1)), 1)

    def test_the_customers_of_a_thin_file_do_not_shape_the_profile(self):
        assert profile_error(self.hec, self.homes) < 1.4 * profile_error(use_of())

    def test_thin_counts_are_no_zones_size_in_a_summary_or_a_forecast(self):
        zones = pd.Series(STRIPS, squares().area_id)
        panel = ec.read_usage(rows_of(self.hec, self.homes))
        weather = ec.read_weather(pd.DataFrame({"month": MONTHS, "tmean_c": 18 + 6 * SUMMER}))
        history = ec.zone_history(panel, zones, weather)
        assert set(ec.assign_zones(panel, squares(), zones).summary.households) == {48_000}
        assert history.households.min(axis=None) > 45_000
        assert set(ec.forecast_demand(history, 1).table.households) == {48_000}

    def test_a_month_that_no_file_has_is_reported_as_such(self):
        rows = rows_of(use_of())
        found = codes(ec.read_usage(rows[rows.month != "2021-03"]))
        assert found["missing_months"].examples == ("2021-03",)
        assert not {"missing", "low_coverage"} & set(found)


class TestSolar:
    share = (0.15 * (Y // 4) + np.random.default_rng(4).uniform(0, 0.1, 144)).round(2)
    hec = use_of(STRIPS / 2 - 1, noise=0.005) - 600 * share[:, None] * SUN

    def test_low_and_negative_net_use_is_data_but_a_lone_credit_is_not(self):
        hec = use_of()
        hec[0, 12:24] -= 450 * SUN[:12] ** 2
        hec[1, 15] = -50
        panel = ec.read_usage(rows_of(hec))
        assert panel.hec.iloc[0].min() < 0 and panel.usable.iloc[0].all()
        assert panel.to_frame().flag.dropna().tolist() == ["not_positive"]
        assert "net_export" in codes(panel) and np.isfinite(panel.log_hec.iloc[0]).all()

    def test_use_near_zero_is_not_exaggerated(self):
        hec = use_of(noise=0)
        hec[:2] = 600 - np.outer([0.999, 0.95], 600 * np.maximum(SUN - 1, 0) / 0.45)
        profiles = ec.seasonal_profiles(ec.read_usage(rows_of(hec))).to_numpy()
        assert np.abs(profiles[0] - profiles[1]).max() < 0.03

    def test_zones_that_follow_solar_are_called_out_and_adjusting_recovers_the_climate(self):
        panel, areas = ec.read_usage(rows_of(self.hec)), squares().assign(PV_share=self.share)
        plain = ec.find_zones(panel, areas)
        assert adjusted_rand_score(plain.zones, STRIPS) < 0.5
        assert codes(plain)["zones_follow_attribute"].examples == ("PV_share",)
        adjusted = ec.find_zones(panel, areas, adjust_for="PV_share")
        assert adjusted_rand_score(adjusted.zones, STRIPS) > 0.7
        assert "zones_follow_attribute" not in codes(adjusted) and "adjusted" in codes(adjusted)

    def test_solar_that_merely_goes_with_climate_is_not_blamed(self):
        panel = ec.read_usage(rows_of(use_of()))
        for seed in range(20):
            share = 0.1 * STRIPS + np.random.default_rng(seed).uniform(0, 0.1, 144)
            zoning = ec.find_zones(panel, squares().assign(solar=share), method="ward")
            assert "zones_follow_attribute" not in codes(zoning)


@pytest.mark.parametrize("how", ["spatial", "points", "ward", "assigned"])
def test_detached_land_joins_the_zone_that_it_is_like_not_the_nearest(how):
    across, up = np.divmod(np.arange(9), 3)
    areas = squares(np.r_[X, 22 + across, -13 + across, 30], np.r_[Y, up, up, 20])
    truth = np.r_[STRIPS, [0] * 9, [2] * 9, 1]
    if how == "points":
        areas, truth = areas.set_geometry(areas.centroid)[:-1], truth[:-1]
    panel = ec.read_usage(rows_of(use_of(truth)))
    if how == "assigned":
        zoning = ec.assign_zones(panel, areas, pd.Series(STRIPS + 1, areas.area_id[:144]))
    else:
        options = {"method": "ward"} if how == "ward" else {"max_pieces": 3}
        zoning = ec.find_zones(panel, areas, **options)
    assert zoning.zones.tolist() == (truth + 1).tolist()


@pytest.mark.parametrize(
    ("option", "code"),
    [({"two_month": 0.5}, "read_cycle"), ({"spikes": 0.03}, "spike"),
     ({"coverage": 0.1}, "low_coverage"), ({"solar": 0.6}, "net_export")],
)  # fmt: skip
def test_the_simulator_plants_what_the_reader_reports(option, code):
    plain, spoilt = (ec.simulate_city(60, months=24, defects=False, **o) for o in ({}, option))
    assert code in codes(ec.read_usage(spoilt.usage)).keys() - codes(ec.read_usage(plain.usage))


def test_the_scatter_of_small_areas_is_no_spike():
    assert (~ec.read_usage(rows_of(use_of(noise=0.08))).usable).mean(axis=None) < 0.002


def test_a_cell_weighs_as_the_root_of_its_share_of_the_customers():
    panel = ec.read_usage(rows_of(use_of(), TestCoverage.homes))
    weights = ec.assign_zones(panel, squares(), {"a000": 1}).territory.seasons.weights
    by_month = weights.mean(axis=0).ravel()
    ratio = by_month[TestCoverage.thin].mean() / by_month[~TestCoverage.thin].mean()
    assert ratio == pytest.approx(0.1**0.5, rel=0.1)


def test_a_forecast_from_thin_months_has_the_last_full_counts_of_a_growing_zone():
    homes = np.where(np.arange(36) < 28, 800 + 200 * (np.arange(36) >= 14), 100)
    panel = ec.read_usage(rows_of(use_of()[:3], homes))
    weather = ec.read_weather(pd.DataFrame({"month": MONTHS, "tmean_c": 18 + 6 * SUMMER}))
    history = ec.zone_history(panel, pd.Series(1, panel.area_ids), weather)
    assert ec.forecast_demand(history, 1).table.households.tolist() == [3000]


def test_zones_ignore_the_zigzag_that_shifted_read_dates_leave():
    zigzag = 0.03 * np.outer(Y // 4 - 1, np.cos(2 * np.pi * np.arange(36) / 4))
    booked = (use_of() + np.roll(use_of(), 1, axis=1)) * 10**zigzag
    zoning = ec.find_zones(ec.read_usage(rows_of(booked)[::2]), squares())
    assert adjusted_rand_score(zoning.zones, STRIPS) > 0.9


def test_a_district_of_large_homes_is_no_zone():
    """Its summer excess in kWh is that of a hotter place."""
    hec = use_of(X // 6) * np.where(Y >= 8, 4, 1)[:, None]
    zoning = ec.find_zones(ec.read_usage(rows_of(hec)), squares(), 3, min_areas=2)
    assert explained((Y >= 8) * 1.0, zoning.zones.to_numpy()) < 0.25


def test_a_rerun_of_a_study_keeps_its_adjustment(tmp_path):
    rows_of(TestSolar.hec).to_csv(tmp_path / "use.csv", index=False)
    squares().assign(pv=TestSolar.share).to_file(tmp_path / "areas.gpkg")
    (tmp_path / "s.toml").write_text(
        'skip = ["reliability", "borders", "fields", "kriging", "models"]\n'
        'usage.files = "use.csv"\n'
        'areas.file = "areas.gpkg"\nzones = { method = "ward", adjust_for = "pv" }'
    )
    first, again = (ec.run_study(tmp_path / "s.toml", tmp_path / "o", reuse=True) for _ in range(2))
    assert "zones" in again.reused and again["zoning"].fit == first["zoning"].fit


def test_zones_that_are_the_meter_routes_are_called_out():
    booked = use_of() + np.roll(use_of(), 1, axis=1)
    for route, expected in ((STRIPS % 2, True), (Y // 6, False)):
        rows = rows_of(booked)[(np.arange(36) + route[:, None]).ravel() % 2 == 0]
        zoning = ec.find_zones(ec.read_usage(rows), squares(), method="ward")
        assert ("zones_follow_routes" in codes(zoning)) == expected


def test_adjusting_undoes_the_swings_that_heavy_solar_inflates():
    share = 0.35 * (Y > 5) + np.random.default_rng(4).uniform(0, 0.1, 144)
    panel = ec.read_usage(rows_of(use_of() - 600 * share[:, None] * SUN))
    zoning = ec.find_zones(panel, squares().assign(pv=share), adjust_for="pv")
    assert adjusted_rand_score(zoning.zones, STRIPS) > 0.9


def test_plain_shapes_give_counts_and_weather_and_an_exporting_zone_is_reported():
    areas, hec = squares().assign(households=500), use_of() - 450 * SUN
    panel = ec.read_usage(rows_of(hec).drop(columns="customers"), areas=areas)
    station = {"station_id": "s", "lon": -117.3, "lat": 33.9, "tmean_c": 18 + 6 * SUMMER}
    weather = ec.read_weather(pd.DataFrame({"month": MONTHS, **station}))
    history = ec.zone_history(panel, pd.Series(1, panel.area_ids), weather, areas)
    np.testing.assert_allclose(history.hec.iloc[0], hec.mean(axis=0), atol=15)
    assert "zone_exports" in codes(ec.forecast_demand(history))
