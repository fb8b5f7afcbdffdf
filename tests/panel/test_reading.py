import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecmicro as ec

MONTHS = pd.period_range("2020-01", periods=3, freq="M")
HEC = [[500.0, 450, 420], [610, 600, 580]]
LONG = pd.DataFrame({
    "zip": np.repeat(["01001", "01002"], 3),
    "month": np.tile(MONTHS.astype(str), 2),
    "kwh": np.ravel(HEC) * 200,
    "customers": 200,
})  # fmt: skip
WIDE = pd.DataFrame(HEC, pd.Index(["01001", "01002"], name="zip"), MONTHS.strftime("%b %Y"))


def codes(panel):
    return {finding.code for finding in panel.findings}


LAYOUTS = {
    "long": LONG,
    "other names": LONG.set_axis(
        ["ZIP Code", "Bill Month", "TOTAL KWH", "No. of Accounts"], axis=1
    ),
    "MWh": LONG.assign(kwh=LONG.kwh / 1000).rename(columns={"kwh": "Sales (MWh)"}),
    "year and month": LONG.assign(year=2020, month=["Jan", "Feb", "Mar"] * 2),
    "average": LONG[["zip", "month"]].assign(average_kwh=np.ravel(HEC)),
    "rounded average too": LONG.assign(average_kwh=np.round(np.ravel(HEC), -2)),
    "daily average": LONG[["zip", "month"]].assign(
        avg_daily_kwh=np.ravel(np.divide(HEC, [31, 29, 31]))
    ),
    "classes": pd.concat(
        [LONG.assign(sector="Residential"), LONG.assign(sector="Non-residential", kwh=9)]
    ),
    "class columns": LONG.rename(columns={"kwh": "residential kwh"}).assign(total_kwh=1e9),
    "pivot table": LONG.assign(zip=["01001", "", "", "01002", "", ""]),
    "wide average": WIDE.reset_index(),
    "wide totals": (WIDE * 200).add_prefix("kWh ").assign(households=200).reset_index(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_panel(write, layout):
    panel = ec.read_usage(write("use.csv", LAYOUTS[layout].to_csv(index=False)))
    assert list(panel.area_ids) == ["01001", "01002"]
    assert list(panel.months) == list(MONTHS)
    np.testing.assert_allclose(panel.hec, HEC)


@given(order=st.permutations(range(6)), cut=st.integers(1, 5))
def test_row_order_and_the_split_into_files_do_not_matter(tmp_path_factory, order, cut):
    folder = tmp_path_factory.mktemp("parts")
    LONG.iloc[order[:cut]].to_csv(folder / "a.csv", index=False)
    LONG.iloc[order[cut:]].astype({"zip": int}).to_csv(folder / "b.csv", index=False)
    np.testing.assert_allclose(
        ec.read_usage(folder / "*.csv").hec.rename(index=int).sort_index(), HEC
    )


def test_counts_can_come_from_the_areas():
    totals = LONG.drop(columns="customers")
    assert not ec.read_usage(totals).has_hec
    areas = pd.DataFrame({"households": 200}, [1002, 1001])
    np.testing.assert_allclose(ec.read_usage(totals, areas=areas).hec, HEC)


def test_the_later_file_wins_a_conflict(tmp_path, write):
    write("part_9.csv", LONG.to_csv(index=False))
    write("part_10.csv", LONG.tail(1).assign(kwh=120_000).to_csv(index=False))
    panel = ec.read_usage(tmp_path)
    assert panel.hec.iloc[1, 2] == 600
    assert "conflicting_duplicate" in codes(panel)


def test_rival_columns_are_both_named_and_can_be_chosen():
    rivals = LONG.assign(usage=1.0)
    with pytest.raises(ec.InputError, match="'kwh' and 'usage'"):
        ec.read_usage(rivals)
    np.testing.assert_allclose(ec.read_usage(rivals, columns={"usage": "KWH"}).hec, HEC)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (LONG.drop(columns="kwh"), "energy use.*'customers'"),
        (LONG.drop(columns="month"), "the month"),
        (LONG.drop(columns="zip"), "the area"),
        (LONG.replace("2020-02", "2020-14"), "row 2.*2020-14"),
        (LONG.replace("2020-02", "1820-02"), "over the limit.*1820-02 in the table, row 2"),
        (pd.concat([LONG.assign(lot=1), LONG.assign(lot=2, kwh=5)]), "differ in 'lot'"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(table, cause):
    with pytest.raises(ec.InputError, match=cause):
        ec.read_usage(table)


def test_bad_cells_are_flagged_and_keep_their_flags_when_read_again():
    rows = LONG.assign(kwh=[0, -50, 8e4, 1e5, 1e5, 1e5], customers=[0, 200, 200, np.nan, 200, 200])
    written = ec.read_usage(rows.iloc[:-1]).to_frame()
    flags = ["suppressed", "not_positive", "", "no_households", "", "missing"]
    assert written.flag.astype(str).fillna("").tolist() == flags
    assert written.usage[1] == -50
    pd.testing.assert_frame_equal(ec.read_usage(written).to_frame(), written)


def test_pge_as_published(real_data):
    panel = ec.read_usage(real_data / "billing" / "pge")
    cells = panel.to_frame().set_index(["area_id", "month"])
    assert len(panel.months) == 72
    for cell in [("95546", "2016-11"), ("95546", "2017-01"), ("95640", "2016-09")]:
        assert cells.flag[cell] == "gross_error"
    assert cells.flag[cells.hec > 0].isna().mean() > 0.98
    assert {"suppressed", "merged_area", "conflicting_duplicate"} <= codes(panel)


def test_ladwp_as_published(real_data):
    path = real_data / "billing" / "ladwp.csv"
    with pytest.raises(ec.InputError, match="'Text Date' and 'Value Date'"):
        ec.read_usage(path)
    panel = ec.read_usage(path, columns={"month": "Value Date"})
    assert len(panel.months) == 96
    assert panel.area_ids.str.fullmatch(r"9\d{4}").all()
    twins = next(finding for finding in panel.findings if finding.code == "identical_series")
    assert "90021 = 90022" in twins.examples


def test_eia_workbook_agrees_with_the_tidied_states(real_data):
    panel = ec.read_usage(
        real_data / "billing" / "eia861m.xlsx", first_month="2015", last_month="2015"
    )
    assert len(panel.area_ids) == 51
    # EIA gives 10,812 kWh for the average American home in 2015.
    per_home = (panel.usage.sum() / panel.households.sum()).sum()
    assert per_home == pytest.approx(10_812, rel=0.005)
