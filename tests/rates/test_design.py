import shutil
import subprocess
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ecmicro as ec

FLAT = ec.Tariff(
    allowance_kwh_per_day=9,
    fixed_charge_per_day=0.3,
    tier_limits=[1, 2],
    tier_prices=[0.2, 0.26, 0.34],
)
FULL = replace(
    FLAT,
    minimum_bill_per_day=1.2,
    seasons={"summer": "05-15/10-14", "winter": "10-15/05-14"},
    discounts={"assistance": 0.3},
)


@pytest.fixture(scope="module")
def city():
    return ec.simulate_city(40, months=12, seed=2, defects=False)


@pytest.fixture(scope="module")
def zones(city):
    return city.areas.true_zone


@pytest.fixture(scope="module")
def bills(city, zones):
    rows = ec.simulate_bills(city, 80, defects=False)
    return rows.assign(zone=rows.area_id.map(zones), length=(rows.end - rows.start).dt.days)


@pytest.fixture(scope="module")
def plain(bills):
    return bills.drop(columns=["heating", "programme"])


@pytest.fixture(scope="module")
def design(bills, zones, city):
    return ec.design_rates(
        bills, zones, FULL, {"all": 0.55, "winter/electric": 0.7}, areas=city.areas, cap=0.01
    )


def group(design, by):
    return design.impacts[design.impacts.by == by].set_index("group")


def day_by_day(bills, tariff):
    """Bill each row without the package: its days are counted one at a time."""
    summer = np.zeros(len(bills))
    for day in range(bills.length.max()):
        date = (bills.start + pd.Timedelta(days=day)).dt
        summer += (date.month * 100 + date.day).between(515, 1014) & (day < bills.length)
    total = 0.3 * bills.length
    for season, days in {"summer": summer, "winter": bills.length - summer}.items():
        table = tariff.allowance_kwh_per_day
        allowance = (
            table
            if table == 9
            else np.array(
                [table[str(z)][season][h] for z, h in zip(bills.zone, bills.heating, strict=True)]
            )
        )
        kwh, base = bills.kwh * days / bills.length, allowance * days
        tiers = np.minimum(kwh, base), (kwh - base).clip(0, base), (kwh - 2 * base).clip(0)
        total += sum(price * used for price, used in zip(tariff.tier_prices, tiers, strict=True))
    return np.maximum(total, 1.2 * bills.length) * np.where(bills.programme == "assistance", 0.7, 1)


def test_revenue_and_impacts_agree_with_billing_day_by_day(design, bills):
    before, after = (day_by_day(bills, tariff) for tariff in (FULL, design.proposed))
    assert design.revenues == pytest.approx((before.sum(), after.sum()), rel=1e-9)
    assert after.sum() == pytest.approx(before.sum(), rel=1e-4)
    assert design.proof.groupby("tariff").revenue.sum().tolist() == pytest.approx(design.revenues)
    change = 100 * (after.groupby(bills.zone).sum() / before.groupby(bills.zone).sum() - 1)
    np.testing.assert_allclose(group(design, "zone").change_pct, change, atol=0.1)
    ratio = after.groupby(bills.account_id).sum() / before.groupby(bills.account_id).sum()
    assert group(design, "all").losers_pct.item() == round(100 * (ratio > 1.001).mean())
    assert group(design, "decile").accounts.between(290, 350).all()
    assert group(design, "decile").usage.is_monotonic_increasing
    assert group(design, "area income").proposed_burden_pct.is_monotonic_decreasing


def test_without_the_privacy_rule_impacts_are_exact(bills, zones, city):
    areas = city.areas.assign(income=60_000.0)
    design = ec.design_rates(
        bills, zones, FULL, 0.55, areas=areas, cap=0.03, min_accounts=1, max_share=1
    )
    paid = pd.DataFrame({"old": day_by_day(bills, FULL), "new": day_by_day(bills, design.proposed)})
    months = bills.length.groupby(bills.zone).sum() / (365.25 / 12)
    means = paid.groupby(bills.zone).sum().div(months, axis=0)
    np.testing.assert_allclose(group(design, "zone").present_bill, means.old, atol=0.0051)
    np.testing.assert_allclose(group(design, "zone").change, means.new - means.old, atol=0.0051)
    homes = paid.groupby(bills.account_id).sum()
    everyone, rise = group(design, "all").iloc[0], homes.new / homes.old - 1
    assert 5 < everyone.over_cap_pct == round(100 * (rise > 0.03).mean()) < everyone.losers_pct
    assert everyone.winners_pct == round(100 * (rise < -0.001).mean())
    fifths = group(design, "area income")
    np.testing.assert_allclose(fifths.present_burden_pct, fifths.present_bill / 50, atol=0.006)


def test_parts_of_a_bill_share_one_allowance_and_one_fixed_charge(bills, zones, design):
    parts = [
        bills.assign(kwh=bills.kwh * share, tou_period=period, meter_id=meter)
        for share, period, meter in ((0.2, "peak", 1), (0.5, "off-peak", 1), (0.3, "off-peak", 2))
    ]
    split = ec.design_rates(pd.concat(parts), zones, FULL, {"all": 0.55, "winter/electric": 0.7})
    pd.testing.assert_frame_equal(split.proof, design.proof)


def test_only_the_tier_prices_change_and_by_one_factor(design):
    assert design.proposed.tier_prices == [round(p * design.factor, 5) for p in FULL.tier_prices]
    same = replace(design.proposed, tier_prices=FULL.tier_prices, allowance_kwh_per_day=9)
    assert same == FULL


def test_the_proposed_tariff_is_valid_input_and_then_nothing_changes(design, bills, zones, write):
    again = ec.design_rates(
        bills,
        zones,
        write("t.toml", design.proposed.to_toml()),
        {"all": 0.55, "winter/electric": 0.7},
    )
    assert again.proposed == design.proposed
    assert (again.impacts.change == 0).all()


def test_the_two_rules_for_allowances(plain, zones):
    totals = plain.groupby("zone")[["kwh", "length"]].sum()
    average = ec.design_rates(plain, zones, FLAT, 0.55, allowed=(0.5, 0.6)).allowances
    assert average.kwh_per_day.tolist() == (0.55 * totals.kwh / totals.length).round(1).tolist()
    assert (average.season == "all").all() and (average.flag == "").all()
    quantile = ec.design_rates(
        plain, zones, FLAT, 0.55, rule="quantile", allowed=(0.5, 0.55)
    ).allowances
    baseline = plain.zone.map(quantile.set_axis(totals.index).kwh_per_day) * plain.length
    np.testing.assert_allclose(
        np.minimum(plain.kwh, baseline).groupby(plain.zone).sum() / totals.kwh, 0.55, atol=0.004
    )
    assert (quantile.flag == "above the range").all()


@pytest.mark.parametrize("adjust", ["tiers", "upper", "fixed"])
def test_a_target_is_met_by_what_may_be_adjusted(design, bills, zones, adjust):
    target = 1.07 * design.revenues[0]
    proposed = ec.design_rates(
        bills, zones, FULL, 0.55, target_revenue=target, adjust=adjust, cap=1
    )
    assert proposed.revenues[1] == pytest.approx(target, rel=1e-4)
    assert (proposed.proposed.tier_prices[0] == 0.2) == (adjust != "tiers")
    assert (proposed.proposed.fixed_charge_per_day == 0.3) == (adjust != "fixed")


def test_the_phase_in_keeps_under_the_cap_and_ends_at_the_proposal(design):
    steps = design.phase_in
    assert group(design, "worst hit").change_pct.max() > 1 >= steps.largest_group_rise_pct.max()
    last = steps[steps.year == steps.year.max()]
    assert last.kwh_per_day.tolist() == design.allowances.kwh_per_day.tolist()


def test_the_jump_at_a_border_is_the_difference_in_allowance_at_the_price_step(plain, zones):
    design = ec.design_rates(
        plain, zones, replace(FLAT, tier_limits=[1], tier_prices=[0.2, 0.3]), 0.55
    )
    allowance, jump = design.allowances.set_index("zone").kwh_per_day, design.jumps.iloc[0]
    step = np.diff(design.proposed.tier_prices)[0]
    assert jump.jump == pytest.approx(
        (allowance[jump.cheaper_zone] - allowance[jump.dearer_zone]) * 30.4375 * step, abs=0.01
    )


def test_the_present_tariff_may_have_other_zones(plain, zones, city):
    old = replace(FLAT, allowance_kwh_per_day={"West": 7, "East": 11})
    with pytest.raises(ec.InputError, match="`present_zones=`"):
        ec.design_rates(plain, zones, old, 0.55)
    design = ec.design_rates(plain, zones, old, 0.55, present_zones=city.areas.official_zone)
    first_tier = np.minimum(
        plain.kwh,
        plain.area_id.map(city.areas.official_zone).map(old.allowance_kwh_per_day) * plain.length,
    )
    assert design.proof.quantity.iloc[0] == pytest.approx(first_tier.sum())


def test_weather_and_climate_scale_the_allowances(plain, zones):
    months = pd.period_range("2019-01", "2019-12", freq="M").astype(str)
    normal = pd.DataFrame({"zone": "all", "month": months, "hec": 500, "normalised_hec": 450})
    future = pd.DataFrame(
        {
            "zone": "all",
            "scenario": "s",
            "period": "2041-2060",
            "month_of_year": range(1, 13),
            "change_pct": 20,
        }
    )
    actual = ec.design_rates(plain, zones, FLAT, 0.55).allowances.kwh_per_day
    design = ec.design_rates(plain, zones, FLAT, 0.55, normalised=normal, projections=future)
    np.testing.assert_allclose(design.allowances.kwh_per_day, 0.9 * actual, atol=0.1)
    np.testing.assert_allclose(
        design.climate_allowances.projected_kwh_per_day, 1.08 * actual, atol=0.11
    )
    # Tiers make revenue rise faster than use, and the fixed charge slower.
    assert 20 < design.climate_impacts.change_pct.iloc[0] < 26


def test_means_and_histograms_come_close_and_are_labelled_approximate(plain, zones):
    exact = ec.design_rates(plain, zones, FLAT, 0.55)
    monthly = plain[plain.length.between(26, 34)]
    middle, bins = monthly.start + (monthly.end - monthly.start) / 2, monthly.kwh // 50 * 50
    histogram = monthly.groupby(
        ["area_id", middle.dt.strftime("%Y-%m").rename("month"), bins.rename("kwh_from")]
    ).size()
    histogram = histogram.rename("bills").reset_index().eval("kwh_to = kwh_from + 50")
    means = ec.design_rates(ec.read_usage(plain), zones, FLAT, 0.55)
    assert means.revenues[0] == pytest.approx(exact.revenues[0], rel=0.02)
    for rough in (means, ec.design_rates(histogram, zones, FLAT, 0.55)):
        np.testing.assert_allclose(
            group(rough, "zone").change_pct, group(exact, "zone").change_pct, atol=1
        )
        assert all(
            (table.precision == "approximate").all()
            for name, table in rough.tables().items()
            if "lookup" not in name
        )
    assert "precision" not in exact.tables()["allowances.csv"]


def test_a_small_group_shows_nowhere_and_moves_no_allowance(plain, zones):
    few = plain[plain.account_id < plain.account_id.min() + 3]
    with_hamlet = pd.concat([zones, pd.Series({"hamlet": 9})])
    designs = [
        ec.design_rates(
            pd.concat(
                [
                    plain,
                    few.assign(account_id=few.account_id - 99, area_id="hamlet", kwh=few.kwh * k),
                ]
            ),
            with_hamlet,
            FLAT,
            0.55,
        )
        for k in (1, 2)
    ]
    pd.testing.assert_frame_equal(designs[0].allowances, designs[1].allowances)
    design = designs[0]
    assert design.allowances.basis.tolist()[-1] != "own use"
    shown = group(design, "zone")
    assert "9" not in shown.index and shown.accounts.min() >= 15 and len(shown) == zones.nunique()
    assert designs[1].proposed == design.proposed
    assert "9" not in set(design.determinants.zone) and "hamlet" not in set(design.by_area.area_id)


def test_the_few_who_reach_a_tier_are_left_out_and_the_rest_are_exact(plain, zones):
    peaks = (plain.kwh / plain.length).groupby(plain.account_id).max().nlargest(5)
    limits = [1, 2, peaks[3:].mean() / 9]
    steep = replace(FLAT, tier_limits=limits, tier_prices=[0.2, 0.26, 0.34, 0.5])
    design = ec.design_rates(plain, zones, steep, 0.9)
    rest = plain[~plain.account_id.isin(peaks.index[:4])]
    expected = ec.design_rates(rest, zones, steep, 0.9, min_accounts=1, max_share=1)
    pd.testing.assert_frame_equal(design.proof, expected.proof)
    assert [f.count for f in design.findings if f.code == "rates_withheld_for_privacy"] == [4]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target_revenue": 1_000}, "cannot be reached"),
        ({"baseline_share": 55}, "such as 0.55"),
        ({"baseline_share": {"spring": 0.5}}, "baseline share for 'spring'"),
        ({"rule": "median"}, "not a rule"),
        ({"zones": pd.Series({"09900001": 1})}, "zone table lacks 39 areas"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(plain, zones, options, cause):
    with pytest.raises(ec.InputError, match=cause):
        ec.design_rates(
            plain, **({"zones": zones, "tariff": FLAT, "baseline_share": 0.55} | options)
        )


def test_the_command_writes_a_workbook_that_recalculates_and_keeps_text_as_text(
    bills, zones, command, write, tmp_path
):
    bills.to_parquet(tmp_path / "b.parquet")
    zones.map("=1+{}".format).rename("zone").to_csv(tmp_path / "z.csv")
    out, files = (
        tmp_path / "out",
        ["--zone-table", tmp_path / "z.csv", "--tariff", write("t.toml", FULL.to_toml())],
    )
    status, printed = command(
        "rates", tmp_path / "b.parquet", *files, "--baseline-share", "55%", "--out", out
    )
    assert status == 0, printed
    book = openpyxl.load_workbook(out / "workpapers.xlsx")
    assert (book["Zone lookup"]["B2"].data_type, book["Zone lookup"]["B2"].value[:3]) == (
        "s",
        "=1+",
    )
    assert "7000001" not in "".join(path.read_text() for path in out.glob("*.csv")).split(",")
    if not (office := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    # Saving through openpyxl drops the stored results, so that every formula must be worked out.
    book.save(tmp_path / "bare.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "new", "bare.xlsx"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    rows = openpyxl.load_workbook(tmp_path / "new" / "bare.xlsx", data_only=True)[
        "Revenue proof"
    ].values
    totals = [row[4] for row in rows if str(row[0]).startswith("Total")]
    assert totals == pytest.approx(
        pd.read_csv(out / "revenue_proof.csv").groupby("tariff").revenue.sum().tolist(), abs=0.005
    )
