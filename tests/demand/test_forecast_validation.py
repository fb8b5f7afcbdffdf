"""The backtest's figures and the forecast's intervals, against simulated use with a known law."""

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

MONTHS = pd.period_range("2014-01", "2019-12", freq="M", name="month")
DAYS = pd.date_range("2014-01-01", "2019-12-31", name="date")
LAST_YEAR = MONTHS[-12:]


def temperatures(zones, rng):
    """Return days by zones. Each month has a warm or cold spell of its own."""
    usual = 16 - 10 * np.cos(2 * np.pi * (DAYS.day_of_year.to_numpy() - 20) / 365.25)
    spells = rng.normal(0, 1.5, (len(MONTHS), zones)).repeat(MONTHS.days_in_month, axis=0)
    values = usual[:, None] + spells + rng.normal(0, 2, spells.shape)
    return pd.DataFrame(values, DAYS, pd.Index([f"z{n:02}" for n in range(zones)], name="zone"))


def use_in(tmean_c):
    """Return months by zones: use that is linear in degree days to the base 65 °F."""
    daily = 15 + 0.5 * (18.3 - tmean_c).clip(lower=0) + 0.9 * (tmean_c - 18.3).clip(lower=0)
    return daily.groupby(daily.index.to_period("M").rename("month")).sum()


def weather_of(tmean_c):
    return ec.read_weather(tmean_c.stack().rename("tmean_c").reset_index())


def history_of(hec, tmean_c, households=100):
    """``hec`` is months by areas, and an area's id starts with its zone."""
    hec = hec.rename_axis(columns="area_id")
    counts = hec * 0 + households
    rows = pd.DataFrame({"kwh": (hec * counts).stack(), "households": counts.stack()}).dropna()
    panel = ec.read_usage(rows.reset_index().astype({"month": str}))
    return ec.zone_history(panel, hec.columns.to_series().str[:3], weather_of(tmean_c))


def noisy(hec, sd, rng):
    return hec * np.exp(rng.normal(0, sd, hec.shape))


def cells(rows, table, months_back=0, by="zone"):
    """Look up each row's cell in a table of months by places."""
    return np.array(
        [table.loc[m - months_back, p] for m, p in zip(rows.month, rows[by], strict=True)]
    )


def covered(rows, table, by="zone"):
    truth = cells(rows, table, by=by)
    return (rows.lower < truth) & (truth < rows.upper)


class TestBacktest:
    HOUSEHOLDS = np.array([100, 2_000])

    @pytest.fixture(scope="class")
    @classmethod
    def planted(cls):
        rng = np.random.default_rng(0)
        tmean_c = temperatures(2, rng)
        hec = noisy(use_in(tmean_c), 0.01, rng)
        # The small zone grows by 6% a year, and two unseen months fall far from any forecast.
        hec["z00"] *= 1.005 ** np.arange(len(MONTHS))
        hec.loc[LAST_YEAR[[3, 8]], "z00"] *= [1.2, 0.8]
        return hec, tmean_c

    @pytest.fixture(scope="class")
    @classmethod
    def backtest(cls, planted):
        return ec.forecast_demand(history_of(*planted, cls.HOUSEHOLDS)).backtest(folds=1)

    def test_last_years_value_is_the_same_month_a_year_before(self, planted, backtest):
        rows = backtest.rows
        assert rows.month.tolist() == 2 * list(LAST_YEAR)
        assert rows.months_ahead.tolist() == 2 * list(range(1, 13))
        np.testing.assert_allclose(rows.actual, cells(rows, planted[0]))
        np.testing.assert_allclose(rows.last_year, cells(rows, planted[0], months_back=12))

    def test_it_is_the_forecast_that_could_have_been_made_at_the_time(self, planted, backtest):
        hec, tmean_c = planted
        earlier = history_of(hec[:-12], tmean_c, self.HOUSEHOLDS)
        known, normal = (ec.forecast_demand(earlier, weather=w).table for w in ("actual", "normal"))
        rows = backtest.rows
        np.testing.assert_allclose(
            rows[["model", "lower", "upper"]], known[["hec", "lower", "upper"]], rtol=1e-4
        )
        np.testing.assert_allclose(rows.normal_weather, normal.hec, rtol=1e-4)

    def test_errors_are_weighted_by_households_and_both_tails_count_as_misses(self, backtest):
        rows = backtest.rows
        errors = 100 * (rows.last_year / rows.actual - 1).abs()
        by_zone = errors.groupby(rows.zone).mean()
        np.testing.assert_allclose(backtest.errors("zone").last_year, by_zone)
        assert backtest.errors().last_year == pytest.approx(
            np.average(by_zone, weights=self.HOUSEHOLDS)
        )
        below, above = (rows.actual < rows.lower).sum(), (rows.actual > rows.upper).sum()
        assert min(below, above) >= 1
        assert backtest.coverage == pytest.approx(1 - (below + above) / 24)

    def test_the_model_without_zones_starts_from_each_zones_latest_level(self, planted, backtest):
        hec, tmean_c = planted
        rows = backtest.rows.query("zone == 'z00'")
        # It knows only the territory's weather, which is nearly that of the large zone.
        level = (hec.z00 / hec.z01)[-24:-12].mean()
        assert rows.without_zones.sum() == pytest.approx(
            level * use_in(tmean_c).z01[-12:].sum(), rel=0.02
        )

    def test_the_degree_day_baseline_is_exact_where_use_follows_degree_days(self):
        tmean_c = temperatures(1, np.random.default_rng(1))
        rows = ec.forecast_demand(history_of(use_in(tmean_c), tmean_c)).backtest(folds=1).rows
        np.testing.assert_allclose(rows.degree_days, rows.actual, rtol=0.002)


class TestZoneIntervals:
    @pytest.fixture(scope="class")
    @classmethod
    def planted(cls):
        rng = np.random.default_rng(2)
        tmean_c = temperatures(30, rng)
        hec = noisy(use_in(tmean_c), 0.02, rng)
        hec *= np.exp(rng.normal(0, 0.005, hec.shape).cumsum(axis=0))
        return hec, history_of(hec[:-12], tmean_c)

    @pytest.mark.parametrize("weather", ["actual", "normal"])
    def test_intervals_hold_the_unseen_year_at_their_stated_rate(self, planted, weather):
        hec, history = planted
        rows = ec.forecast_demand(history, weather=weather).table
        # 360 months give a standard error of one point.
        assert 0.94 <= covered(rows, hec).mean() <= 0.995


class TestAreaForecasts:
    AREAS = 150

    def planted(self, rng, *, of_area, of_zone, zones=1):
        """Each area has its own level and season, passing noise, and a level that wanders."""
        tmean_c = temperatures(zones, rng)
        by_zone = noisy(use_in(tmean_c), of_zone, rng)
        ids = [f"{zone}-{n:03}" for zone in by_zone for n in range(self.AREAS // zones)]
        shape = (len(MONTHS), len(ids))
        phase = rng.uniform(0, 2 * np.pi, len(ids))
        logs = rng.normal(0, 0.2, len(ids)) + 0.1 * np.cos(
            np.arange(len(MONTHS))[:, None] * np.pi / 6 + phase
        )
        logs += of_area * (rng.normal(size=shape) + rng.normal(0, 0.4, shape).cumsum(axis=0))
        values = by_zone[[area[:3] for area in ids]].to_numpy() * np.exp(logs)
        return pd.DataFrame(values, MONTHS, ids), tmean_c

    @pytest.mark.parametrize(
        "noise",
        [{"of_area": 0.03, "of_zone": 0.002}, {"of_area": 0.002, "of_zone": 0.03, "zones": 10}],
        ids=["the areas' own noise", "their zones' noise"],
    )
    def test_intervals_hold_the_unseen_year_at_their_stated_rate(self, noise):
        hec, tmean_c = self.planted(np.random.default_rng(3), **noise)
        rows = ec.forecast_demand(history_of(hec[:-12], tmean_c)).by_area()
        assert 0.92 <= covered(rows, hec, "area_id").mean() <= 0.995

    def test_an_area_keeps_its_own_season_and_its_latest_level(self):
        hec, tmean_c = self.planted(np.random.default_rng(4), of_area=0.001, of_zone=0.002)
        hec.iloc[30:, 0] *= 1.15
        rows = ec.forecast_demand(history_of(hec[:-12], tmean_c)).by_area()
        errors = (rows.hec / cells(rows, hec, by="area_id") - 1).abs()
        # A season one month out would err by 3% on average.
        assert errors.mean() < 0.015
        assert errors[rows.area_id == hec.columns[0]].mean() < 0.03

    def test_a_zones_households_are_those_of_the_last_year(self):
        tmean_c = temperatures(1, np.random.default_rng(5))
        hec = pd.DataFrame(dict.fromkeys(["z00-a", "z00-b", "z00-closed"], use_in(tmean_c).z00))
        hec.iloc[-20:, 2] = np.nan
        households = np.where(MONTHS.year < 2019, 100, 120)[:, None]
        forecast = ec.forecast_demand(history_of(hec, tmean_c, households))
        assert set(forecast.by_area().area_id) == {"z00-a", "z00-b"}
        assert set(forecast.table.households) == {240}
        np.testing.assert_allclose(forecast.table.usage, 240 * forecast.table.hec)


@pytest.mark.parametrize(("beyond_c", "flagged"), [(1.5, False), (2.5, True)])
def test_weather_over_two_degrees_beyond_the_history_is_flagged(beyond_c, flagged):
    tmean_c = temperatures(1, np.random.default_rng(6))
    hec, past = use_in(tmean_c)[:-12], tmean_c[:"2018"].resample("MS").mean()
    tmean_c["2019":] = past.mean(axis=None)
    tmean_c.loc["2019-07"] = past.max(axis=None) + beyond_c
    codes = [finding.code for finding in ec.forecast_demand(history_of(hec, tmean_c)).findings]
    assert ("weather_beyond_history" in codes) == flagged


def test_a_month_in_which_most_households_are_missing_is_left_out():
    tmean_c = temperatures(1, np.random.default_rng(7))
    hec = pd.DataFrame({f"z00-{n}": use_in(tmean_c).z00 for n in range(5)})
    hec.iloc[20, :3] = hec.iloc[40, :2] = np.nan
    months = history_of(hec, tmean_c).to_frame().month
    assert months.tolist() == list(MONTHS.delete(20))


def test_normal_weather_takes_nothing_from_after_the_history():
    tmean_c = temperatures(1, np.random.default_rng(8))
    hec = use_in(tmean_c)[:-12]
    tmean_c["2019":] += 5
    with_later, without = (
        ec.forecast_demand(history_of(hec, each), weather="normal").table
        for each in (tmean_c, tmean_c[:"2018"])
    )
    np.testing.assert_allclose(with_later.hec, without.hec)
