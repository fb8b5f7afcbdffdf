"""How often the report's claims hold, on simulated data with a known truth.

    python benchmarks/claims.py {climate,slopes,curves,monthly,daily} [--runs N]

Maps have 240 areas in three strips. Fields are drawn with a dense Cholesky factor and covariances
written out here, so they owe nothing to the models that are fitted.
"""

import argparse

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

import ecmicro as ec

RNG = np.random.default_rng(0)
XY = RNG.random((240, 2))
IDS = pd.Index([f"a{n:03}" for n in range(len(XY))], name="area_id")
STRIPS = pd.Series((3 * XY[:, 0]).astype(int) + 1, IDS)
MONTHS = pd.period_range("2010-01", periods=72, freq="M")


def field(xy, scale, smooth=False):
    r = cdist(xy, xy) / scale
    covariance = (1 + smooth * r) * np.exp(-r) + 1e-8 * np.eye(len(xy))
    return np.linalg.cholesky(covariance) @ RNG.standard_normal(len(xy))


def series(count, correlation):
    white = RNG.standard_normal(count + 99)
    return lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], white)[99:]


FIELDS = {
    "independent": lambda xy: RNG.standard_normal(len(xy)),
    "rough": lambda xy: 0.9 * field(xy, 0.3) + 0.44 * RNG.standard_normal(len(xy)),
    "smooth": lambda xy: field(xy, 0.15, smooth=True) + 0.1 * RNG.standard_normal(len(xy)),
    "trend": lambda xy: (xy - 0.5) @ RNG.normal(0, 3, 2) + 0.5 * field(xy, 0.03),
}


def zoned(level, zones, **columns):
    points = gpd.points_from_xy(*(XY / 2 + [-118, 34]).T)
    areas = gpd.GeoDataFrame(columns, IDS, geometry=points, crs=4326)
    hec = pd.DataFrame(10 ** np.c_[level].repeat(12, 1), IDS, MONTHS[:12].astype(str))
    rows = hec.rename_axis(columns="month").stack().rename("hec").reset_index()
    return ec.assign_zones(ec.read_usage(rows), areas, zones)


def climate(runs):
    """Three variables at some sites. The zones are strips, or the quartiles of the first."""
    for name, draw in FIELDS.items():
        for _ in range(runs):
            layout = RNG.choice(["60 sites", "15 sites", "clustered"])
            nearness = cdist(XY, RNG.random((6, 2))).min(axis=1)
            order = nearness if layout == "clustered" else RNG.random(len(XY))
            seen = order.argsort().argsort() < (15 if layout == "15 sites" else 60)
            values = {column: draw(XY) for column in "abc"}
            columns = {column: np.where(seen, each, np.nan) for column, each in values.items()}
            quartiles = pd.Series(pd.qcut(values["a"], 4, labels=False), IDS)
            yield f"{name}, {layout}", {
                claim: ec.climate_evidence(
                    zoned(np.full(len(XY), 2.7), zones, **columns), columns=[*columns]
                ).is_climatic
                for claim, zones in {"falsely climatic": STRIPS, "truly": quartiles}.items()
            }  # fmt: skip


def on_one_line(runs):
    for name, draw in FIELDS.items():
        for _ in range(runs):
            log_income = 4.8 + 0.15 * draw(XY)
            level = 0.3 + 0.5 * log_income + 0.06 * draw(XY)
            yield name, zoned(level, STRIPS, income=10**log_income)


def slopes(runs):
    for name, zoning in on_one_line(runs):
        rows = ec.regress(zoning).term("log_income")
        yield name, {
            "covers": ((rows.lower < 0.5) & (rows.upper > 0.5)).mean(),
            "gls covers": ((rows.gls_lower < 0.5) & (rows.gls_upper > 0.5)).mean(),
            "gls width": ((rows.gls_upper - rows.gls_lower) / (rows.upper - rows.lower)).median(),
            "differ": rows.p_zones_differ["all"] < 0.05,
        }  # fmt: skip


def curves(runs):
    for name, zoning in on_one_line(runs):
        rows = ec.fit_curves(zoning).table
        truth = 0.3 + 0.5 * rows.value
        yield name, {"covers": truth.between(rows.curve_lower, rows.curve_upper).mean()}


def use_at(tmean_c, slope):
    """Cooling sets in smoothly about 19 °C."""
    return 15 * (1 + 1.5 * slope * np.logaddexp(0, (tmean_c - 19) / 1.5))


def monthly(runs):
    """Six years, with no heating and no effect of rain, and AR(1) noise of 3%."""
    season = 17 - 9 * np.cos((MONTHS.month.to_numpy() - 1) * np.pi / 6)
    for name, slope in {"flat": 0, "cooling": 0.05}.items():
        zones = {}
        for zone in range(runs):
            tmean_c = season + RNG.normal(0, 1.3, 72)
            daily = use_at(tmean_c, slope) * (1 + 0.03 * series(72, 0.6))
            zones[f"z{zone:03}"] = pd.DataFrame({
                "month": MONTHS.astype(str), "kwh": daily * MONTHS.days_in_month,
                "tmean_c": tmean_c, "precip_mm": RNG.gamma(4, 15, 72),
            })  # fmt: skip
        rows = pd.concat(zones, names=["zone", None]).reset_index("zone")
        history = ec.read_history(rows, "kwh", per_household=True)
        response = ec.forecast_demand(history).response.estimates
        for zone, impact in ec.climate_impact(history, repeats=1).zones.items():
            months, tmean_c = impact.months, zones[zone].tmean_c
            window = np.c_[months.tmean_c] + np.outer(months.tmean_sd_c, np.linspace(-0.9, 0.9, 10))
            window = window.clip(tmean_c.min(), tmean_c.max())
            truth = (use_at(window, slope).mean(1) - use_at(tmean_c, slope).mean()) * 365.25 / 12
            covers = (months.lower < truth) & (truth < months.upper)
            linear = impact.least_squares().set_index(["season", "term"]).p_value
            yield name, {
                "heating": response.heating_slope[zone] != 0,
                "wrong season": impact.summary["season"] != ("summer" if slope else "neither"),
                "impact covers": covers.mean(),
                "at the peak": covers[months.impact.idxmax()],
                "linear slope": linear["year", "precip_mm" if slope else "tmean_c"] < 0.05,
            }  # fmt: skip


def daily(runs):
    """Two years with AR(1) noise of 2%, and 3 °C of warming."""
    days = pd.date_range("2018-01-01", "2019-12-31")
    run = pd.DataFrame({"month": pd.period_range("2018-01", "2071-12", freq="M")})
    run = run.assign(tmean_c=15 + 3 * (run.month.dt.year > 2050), scenario="ssp245")
    for _ in range(runs):
        tmean_c = 16 - 9 * np.cos(days.day_of_year.to_numpy() / 58.1) + 2.5 * series(730, 0.7)
        load = use_at(tmean_c, 0.03) * (1 + 0.02 * series(730, 0.6))
        rows = pd.DataFrame({"date": days, "tmean_c": tmean_c, "mw": load})
        result = ec.model_daily(ec.read_daily(rows, "mw"), draws=0)
        row = ec.project_daily(result, ec.read_scenarios(run), "2070-2071").table.iloc[0]
        truth = 100 * (use_at(tmean_c + 3, 0.03).mean() / use_at(tmean_c, 0.03).mean() - 1)
        yield "daily", {
            "days covered": result.scores.coverage.mean(),
            "change covered": row.lower < truth < row.upper,
        }  # fmt: skip


if __name__ == "__main__":
    parts = {part.__name__: part for part in (climate, slopes, curves, monthly, daily)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    cases, outcomes = zip(*parts[arguments.part](arguments.runs), strict=True)
    table = pd.DataFrame(outcomes, cases).astype(float)
    rates = table.groupby(level=0).mean()
    rates.loc["all"] = table.mean()
    print(rates.round(3).to_string())
