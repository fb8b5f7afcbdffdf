"""What the rows of area totals mean: parts, groups, fuels, totals and strays."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecmicro as ec

MONTHS = pd.period_range("2022-01", periods=12, freq="M").astype(str)
ROWS = pd.DataFrame(
    [
        (f"9000{a}", month, 200 + 20 * a, 1e5 + 7e3 * a + 900 * m)
        for a in range(5)
        for m, month in enumerate(MONTHS)
    ],
    columns=["zip", "month", "customers", "kwh"],
)
KWH, COUNTS = (ROWS[name].to_numpy().reshape(5, 12) for name in ("kwh", "customers"))
SUMS = ROWS.groupby("month", as_index=False)[["customers", "kwh"]].sum()


def times(share, heads=1, **labels):
    return ROWS.assign(kwh=ROWS.kwh * share, customers=ROWS.customers * heads, **labels)


def stacked(*tables):
    return pd.concat(tables, ignore_index=True)


def usage(*tables):
    return stacked(*tables).rename(columns={"kwh": "usage"})


def findings(panel):
    return {finding.code: finding for finding in panel.findings}


LAYOUTS = {
    "periods": stacked(times(0.3, period="peak"), times(0.7, period="off-peak")),
    "tiers": stacked(times(0.8, tier=1), times(0.2, 0.5, tier=2)),
    "exports": stacked(times(1.2, flow="import"), times(0.2, 0.1, flow="export")),
    "a total beside its parts": stacked(times(0.3, tou="peak"), times(1, tou="All")),
    "a column for each period": ROWS.rename(columns={"kwh": "peak kWh"}).assign(
        **{"off-peak kWh": 0}
    ),
    "schedules": stacked(times(0.6, 0.75, rate="E-1"), times(0.4, 0.25, rate="E-6")),
    "schedules and their total": stacked(times(0.6, 0.75, rate="E-1"), times(1, rate="Total")),
    "schedules by period": stacked(
        *(times(0.25, 0.5, rate=rate, tou=tou) for rate in "AB" for tou in ("on", "off"))
    ),
    "residential classes": stacked(
        times(0.6, 0.5, sector="Single family"),
        times(0.4, 0.5, sector="Multi-family"),
        times(5, sector="Commercial"),
    ),
    "class codes": stacked(times(3, CustomerClass="C"), times(1, CustomerClass="R")),
    "fuels": usage(times(1, fuel="E", unit="kWh"), times(0.1, fuel="G", unit="therms")),
    "fuels in the class": usage(
        times(1, sector="Elec- Residential"), times(0.1, sector="Gas- Residential")
    ),
    "a column for each fuel": ROWS.assign(therms=9),
    "units by row": usage(times(1, uom="kWh")[:7], times(1e-3, uom="MWh")[7:]),
    "MWh beside an average in kWh": ROWS.assign(avg_kwh=500)
    .eval("mwh = kwh / 1000")
    .drop(columns="kwh"),
    "all areas, by name": stacked(ROWS, SUMS.assign(zip="Statewide", kwh=1e9)),
    "all areas, by their sum": stacked(ROWS, SUMS.assign(zip="99999")),
    "all areas, with some withheld": stacked(
        ROWS, SUMS.assign(zip="Acme Power", kwh=SUMS.kwh * 1.1)
    ),
    "subtotals": stacked(ROWS, SUMS.assign(zip="North Division", kwh=SUMS.kwh / 9)),
    "all rates": stacked(times(0.6, 0.75, rate="E-1"), times(1, rate="All Rates")),
    "a class's column beside the total": ROWS.rename(columns={"kwh": "Res kWh"}).assign(
        total_kwh=9e9
    ),
    "a blank that is no revision": stacked(ROWS, times(np.nan)[:2]),
    "a group without its use": stacked(times(1, rate="A"), times(np.nan, rate="B")),
    "years' totals": stacked(ROWS, ROWS[::12].assign(month="2022 Total")),
    "a few revisions": stacked(times(2, note="draft")[:4], times(1, note="")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_energy_and_households(layout, write):
    panel = ec.read_usage(write("use.csv", LAYOUTS[layout].to_csv(index=False)))
    np.testing.assert_allclose(panel.usage, KWH)
    np.testing.assert_allclose(panel.households, COUNTS)
    np.testing.assert_allclose(panel.hec, KWH / COUNTS)


@given(st.integers(0, 2**16), st.integers(1, 3), st.integers(1, 3))
def test_energy_is_conserved_under_any_split_into_rows_and_files(
    tmp_path_factory, seed, tiers, files
):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("split")
    shares = rng.dirichlet(np.ones(tiers), len(ROWS)).T
    rows = stacked(*(times(share, tier=n) for n, share in enumerate(shares, 1)))
    for number, part in rows.sample(frac=1, random_state=rng).groupby(
        rng.integers(0, files, len(rows))
    ):
        part.to_csv(folder / f"{number}.csv", index=False)
    panel = ec.read_usage(folder)
    np.testing.assert_allclose(panel.usage, KWH)
    np.testing.assert_allclose(panel.households, COUNTS)


def test_a_unit_may_stand_in_the_title_or_be_in_thousands(write):
    rows = times(1e-3).rename(columns={"kwh": "sales"})
    titled = write("t.csv", "Sales by ZIP code (MWh)\n\n" + rows.to_csv(index=False))
    np.testing.assert_allclose(ec.read_usage(titled).usage, KWH)
    np.testing.assert_allclose(
        ec.read_usage(rows.rename(columns={"sales": "kWh (000s)"})).usage, KWH
    )


def test_single_accounts_cannot_pass_for_segments():
    rows = pd.DataFrame({"who": range(99), "zip": "90001", "month": "2022-01", "kwh": 500})
    with pytest.raises(ec.InputError, match='"account_id": "who"}` if they are single accounts'):
        ec.read_usage(rows)
    with pytest.raises(ec.InputError, match=r"one account's bill, say `columns=..account_id"):
        ec.read_usage(rows, columns={"segment": "who"})


def test_a_later_file_of_quite_another_size_is_no_revision(write):
    files = [write(f"{n}.csv", times(1 / n).to_csv(index=False)) for n in (1, 2)]
    with pytest.raises(ec.InputError, match="very different use"):
        ec.read_usage(files)


def test_a_large_area_is_no_total():
    city = SUMS.assign(zip="90009", kwh=SUMS.kwh * 1.1)
    assert "90009" in ec.read_usage(stacked(ROWS, city)).area_ids


@pytest.mark.parametrize("apart", [False, True])
def test_an_unknown_column_that_tells_rows_apart_is_named_and_can_be_settled(apart, write):
    parts = times(0.9, 0.5, lot="X"), times(0.1, 0.5, lot="Y")[:3]
    tables = parts if apart else [stacked(*parts)]
    files = [write(f"{n}.csv", table.to_csv(index=False)) for n, table in enumerate(tables)]
    with pytest.raises(ec.InputError, match=r"row \d+: 3 rows repeat .* differ in 'lot'"):
        ec.read_usage(files)
    for role, share, heads in (("part", 1, 100), ("segment", 1, 200), ("ignore", 0.1, 100)):
        first = ec.read_usage(files, columns={role: "lot"}).to_frame().iloc[0]
        assert (first.usage, first.households) == pytest.approx((share * KWH[0, 0], heads))


def test_rows_that_all_repeat_for_no_reason_are_refused():
    with pytest.raises(ec.InputError, match="no column says why"):
        ec.read_usage(stacked(times(2), ROWS))


def test_a_class_that_may_include_another_is_not_guessed():
    rows = stacked(times(1, sector="Residential"), times(0.2, 0.2, sector="Residential CARE"))
    with pytest.raises(ec.InputError, match="several classes"):
        ec.read_usage(rows)
    np.testing.assert_allclose(ec.read_usage(rows, customer_class="Residential").usage, KWH)


def test_a_class_code_keeps_the_totals_and_the_counts():
    rows = LAYOUTS["class codes"].rename(columns={"kwh": "TotalkWh", "customers": "TotalCustomers"})
    panel = ec.read_usage(rows.assign(AveragekWh=1), customer_class="C")
    np.testing.assert_allclose(panel.usage, 3 * KWH)


def test_files_of_two_fuels_are_never_mixed(write):
    gas = write("z.csv", times(0.1).rename(columns={"kwh": "therms"}).to_csv(index=False))
    files = [write("a.csv", ROWS.to_csv(index=False)), gas]
    power, heat = ec.read_usage(files), ec.read_usage(files, fuel="gas")
    np.testing.assert_allclose([power.usage, 10 * heat.usage], [KWH, KWH])
    assert (power.unit, heat.unit) == ("kWh", "therms")
    assert [findings(each)["other_fuels"].severity for each in (power, heat)] == ["major", "minor"]


@pytest.mark.parametrize("count", ["<15", "< 100", "*", "suppressed", ""])
def test_use_beside_a_count_that_is_withheld_is_not_published(count):
    rows = ROWS.astype({"customers": str})
    rows.loc[0, "customers"] = count
    first = ec.read_usage(rows).to_frame().iloc[0]
    assert first[["usage", "households", "hec"]].isna().all()
    assert first.flag == ("masked" if count else "no_households")


def test_a_stray_date_is_left_out_but_a_gap_of_years_is_not():
    rows = ROWS.copy()
    rows.loc[5, "month"] = "2032-06"
    panel = ec.read_usage(rows)
    assert str(panel.months[-1]) == "2022-12"
    stray = findings(panel)["stray_date"]
    assert (stray.severity, stray.examples) == ("major", ("the table, row 6: 2032-06",))
    later = ROWS[ROWS.month == "2022-01"].assign(month="2030-01")
    assert str(ec.read_usage(stacked(ROWS, later)).months[-1]) == "2030-01"


def test_a_collapse_in_customers_is_a_headline_and_no_areas_size():
    kept = np.where(ROWS.month > "2022-04", 0.3, 1)
    panel = ec.read_usage(times(kept, kept))
    assert panel.findings[0].examples == ("2022-05 to 2022-12, with 30%",)
    assert [f.code for f in panel.findings if f.severity == "major"] == ["low_coverage"]
    np.testing.assert_allclose(panel.mean_households, COUNTS[:, 0])


def test_a_flag_is_major_by_the_households_that_it_touches():
    hamlet = ROWS[:12].assign(zip="90009", customers=3, kwh=1500)
    assert findings(ec.read_usage(stacked(times(9, 9), hamlet)))["masked"].severity == "minor"
    assert findings(ec.read_usage(ROWS[1:]))["missing"].severity == "major"


def test_an_option_for_bills_is_refused():
    with pytest.raises(ec.InputError, match="is for bills"):
        ec.read_usage(ROWS, end_inclusive=True)


def test_sdge_as_published(real_data):
    panel = ec.read_usage(real_data / "billing" / "sdge")
    assert findings(panel)["low_coverage"].severity == "major"
    assert 1.2e6 < panel.mean_households.sum() < 1.45e6
