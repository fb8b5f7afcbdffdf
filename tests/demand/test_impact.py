import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

QUICK = {"models": ["least_squares", "extra_trees", "gradient_boosting"], "repeats": 1, "draws": 10}


def region(heating, cooling, seed=0):
    rng, months = np.random.default_rng(seed), pd.period_range("2010-01", periods=120, freq="M")
    tmean_c = (
        15 - 12 * np.cos(2 * np.pi * (months.month.to_numpy() - 1) / 12) + rng.normal(0, 1.2, 120)
    )
    daily = (
        20
        + heating * (12 - tmean_c).clip(0)
        + cooling * (tmean_c - 19).clip(0)
        + rng.normal(0, 0.2, 120)
    )
    return pd.DataFrame(
        {
            "month": months.astype(str),
            "kwh": daily * months.days_in_month,
            "tmean_c": tmean_c,
            "precip_mm": rng.gamma(4, 20, 120),
        }
    )


@pytest.mark.parametrize(
    ("heating", "cooling", "season"),
    [(1, 0, "winter"), (0, 1, "summer"), (1, 1, "both"), (0, 0, "neither")],
)
def test_the_planted_season_is_found(heating, cooling, season):
    impact = ec.climate_impact(ec.read_history(region(heating, cooling), "kwh"), **QUICK)
    assert impact.summary.season.item() == season
    assert (impact.summary["shape"].item() == "W") == (season == "both")


def test_a_months_impact_is_its_planted_departure_from_the_mean():
    rows = region(1, 0)
    zone = ec.climate_impact(ec.read_history(rows, "kwh"), **QUICK)["all"]
    daily = rows.kwh / pd.PeriodIndex(rows.month, freq="M").days_in_month
    planted = 100 * (daily.groupby(rows.index % 12).mean() / daily.mean() - 1)
    np.testing.assert_allclose(zone.months.impact_pct, planted, atol=2)
    # Mean use lies 2.6 kWh a day above the base, which heating adds at 9.4 °C.
    assert zone.summary["zero_cold_c"] == pytest.approx(9.4, abs=0.7)
    cold = zone.least_squares().set_index(["season", "term"]).estimate
    assert cold["cold", "tmean_c"] == pytest.approx(-30.4, rel=0.1)
    np.testing.assert_allclose(zone.curves("tmean_c").mean(), zone.dependence("tmean_c"))


def test_the_command_takes_groups_and_the_papers_protocol(command, tmp_path):
    pd.concat([region(1, 0).assign(town="North"), region(0, 1, 1).assign(town="South")]).to_csv(
        tmp_path / "h.csv"
    )
    options = [
        "--by",
        "town",
        "--protocol",
        "paper",
        "--repeats",
        2,
        "--draws",
        0,
        "--out",
        tmp_path / "out",
    ]
    status, printed = command("impact", tmp_path / "h.csv", "--target", "kwh", *options)
    assert status == 0, printed
    assert pd.read_csv(tmp_path / "out/impact_summary.csv").season.tolist() == ["winter", "summer"]
    assert pd.read_csv(tmp_path / "out/impact_models.csv").groupby("zone")[
        "rank"
    ].sum().tolist() == [36, 36]


def test_a_short_history_is_refused():
    with pytest.raises(ec.InputError, match="20 usable months"):
        ec.climate_impact(ec.read_history(region(1, 1).head(20), "kwh"))


def test_real_states_peak_when_they_should(real_data):
    rows = pd.read_csv(real_data / "states/monthly.csv").query(
        "state in ['Florida', 'Tennessee', 'Washington']"
    )
    impact = ec.climate_impact(ec.read_history(rows, "kwh", by="state"), repeats=1, draws=10)
    assert impact.summary.season.to_dict() == {
        "Florida": "summer",
        "Tennessee": "both",
        "Washington": "winter",
    }
