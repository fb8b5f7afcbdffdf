"""Each figure that the report's summary quotes is worked out again from the result files."""

import calendar

import numpy as np
import pandas as pd
import pytest
import rasterio

import ecmicro as ec

pytestmark = pytest.mark.slow

SKIPPED = ["gp", "fields", "models", "reliability", "daily", "daily_projection", "rates"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quoted")
    study = ec.write_sample(folder / "city", 60)
    text = study.read_text().replace("format = 1", f"format = 1\nskip = {SKIPPED}", 1)
    # Over half a year, a comparison with the wrong months does not cancel out.
    text += "\n[forecast]\nmonths = 6\n"
    study.write_text(f'{text}\n[impact]\nmodels = ["knn"]\nrepeats = 1\ndraws = 10\n')
    return ec.run_study(study, folder / "results")


@pytest.fixture(scope="module")
def summary(results):
    return " ".join(results.conclusions)


@pytest.fixture
def table(results):
    return lambda name: pd.read_csv(results.folder / f"{name}.csv")


def test_the_zones_fit_is_the_held_out_one_and_their_ends_are_named(results, summary, table):
    assert f"The zones explain {results['zoning'].holdout.fit:.0%} of" in summary
    ends = [
        zone
        for zone in table("zone_summary").itertuples()
        if f"Zone {zone.zone} peaks in {calendar.month_name[zone.peak_month]}, "
        f"{zone.peak_pct:.0f}% above" in summary
    ]
    assert sorted(5 <= zone.peak_month <= 10 for zone in ends) == [False, True]
    ours, theirs = table("zone_comparison").fit
    assert f"explains {theirs:.0%} where these zones explain {ours:.0%}" in summary


def test_the_slope_is_quoted_for_a_tenth_more_income(summary, table):
    slope = table("regression").query("term == 'log_income'").set_index("zone")
    plain, nearby = (100 * (1.1 ** slope[name] - 1) for name in ("estimate", "gls_estimate"))
    assert f"zone, an area with 10% more income uses {plain['within zones']:.2g}% more" in summary
    assert f"Ignoring the zones gives {plain['all']:+.2g}%" in summary
    assert f"Between nearby areas it is {nearby['within zones']:+.2g}%" in summary
    assert ("This slope differs" in summary) == (slope.p_zones_differ["all"] < 0.05)


def test_the_range_and_the_precision_of_the_surface(results, summary):
    with rasterio.open(results.folder / "surface.tif") as surface:
        mean, sd = surface.read([1, 2], masked=True).filled(np.nan)
    low, high = np.nanquantile(mean, [0.05, 0.95])
    assert f"between {low:,.0f} and {high:,.0f} kWh" in summary
    assert f"to within {np.nanmedian(sd / mean):.0%}" in summary


def test_the_outlook_is_per_household_and_against_the_same_months(summary, table):
    ahead = table("forecast")
    assert f"forecast at {ahead.usage.sum() / ahead.households.sum():,.0f} kWh" in summary
    before = table("zone_history").groupby("zone").tail(12).groupby("zone").head(6)
    change = ahead.usage.sum() / (before.hec.to_numpy() @ ahead.households.to_numpy()) - 1
    assert f"{abs(change):.1%} {'above' if change > 0 else 'below'} a year before" in summary


def test_each_methods_error_in_the_backtest(summary, table):
    rows = table("backtest")
    words = {"model": "forecast erred", "last_year": "value erred", "degree_days": "regression"}
    for method, said in words.items():
        error = np.average((rows[method] / rows.actual - 1).abs(), weights=rows.weight)
        assert f"{said} by {error:.1%}" in summary


def test_the_largest_impact_of_climate(summary, table):
    peak = next(table("climate_impact").nlargest(1, "impact_pct").itertuples())
    assert (
        f"{calendar.month_name[peak.month_of_year]}'s in Zone {peak.zone}: {peak.impact_pct:.0f}% "
        f"above mean use (95% interval {peak.lower_pct:.0f}% to {peak.upper_pct:.0f}%)"
    ) in summary


def test_the_linear_slopes_are_per_degree_and_per_ten_millimetres(results, table):
    page = (results.folder / "report.html").read_text(encoding="utf-8")
    terms = table("impact_least_squares").query("zone == 1 and season == 'year'").set_index("term")
    mean_use = table("impact_summary").set_index("zone").mean_use[1]
    for term, step in {"tmean_c": 1, "precip_mm": 10}.items():
        slope, se = 100 * step * terms.loc[term, ["estimate", "se"]] / mean_use
        assert f"{slope:+.2f} ± {se:.2f}" in page


def test_the_errors_of_downscaling_and_the_range_of_the_projection(summary, table):
    scores = table("downscaling_scores")
    assert f"downscaling errs by {scores.rmse.mean():.3g} °C" in summary
    assert f"usual value errs by {scores.rmse_climatology.mean():.3g} °C" in summary
    years = table("projection_years").query("scenario == 'ssp585'")
    change = years.groupby("zone").change_pct.mean()
    assert f"is {years.warming_c.mean():.1f} °C warmer" in summary
    assert f"changes by {change.min():+.1f}% to {change.max():+.1f}%" in summary


def test_the_usable_share_is_of_the_published_months(results, summary):
    flags = results["panel"].to_frame().flag
    published = flags[flags != "missing"]
    assert f"{len(published):,} area-months in the data, {published.isna().mean():.1%}" in summary
