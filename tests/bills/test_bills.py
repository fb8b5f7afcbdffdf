import errno
import gzip
import tempfile

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecmicro as ec
from ecmicro.bills import reading
from ecmicro.bills.records import hashes
from ecmicro.io import batches, delimited

OPEN = {"min_accounts": 1, "max_share": 1}
COLUMNS = ["account_id", "area_id", "start", "end", "kwh"]


def table(*rows, extra=()):
    """The rows, after two accounts of another area that keep the file from being all odd."""
    steady = [(a, "steady", "2020-01-01", "2020-02-01", 31, *[""] * len(extra)) for a in "YZ"]
    return pd.DataFrame([*steady, *rows], columns=[*COLUMNS, *extra])


def read(*rows, extra=(), **options):
    panel = ec.read_usage(table(*rows, extra=extra), **OPEN, **options)
    return panel, panel.ledger.set_index("line").usage.to_dict()


def usage(panel, area="x"):
    return panel.usage.loc[area].dropna().round(6).tolist()


@pytest.fixture(scope="module")
def city():
    return ec.simulate_city(30, months=14, seed=3)


@pytest.fixture(scope="module")
def bills(city):
    return ec.simulate_bills(city, 40, seed=3)


@pytest.fixture(scope="module")
def panel(bills):
    return ec.read_usage(bills)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame(), rtol=1e-9)


def test_a_bill_is_spread_over_its_days_and_the_read_date_is_not_billed():
    panel, _ = read(("a", "x", "2020-01-22", "2020-03-06", 440))
    assert usage(panel) == [100, 290, 50]
    np.testing.assert_allclose(panel.households.loc["x"], [10 / 31, 1, 5 / 31])
    np.testing.assert_allclose(panel.published_hec.loc["x"], [310, 290, 310])


def test_the_later_of_two_bills_for_the_same_dates_wins():
    panel, ledger = read(*[("a", "x", "2020-01-01", "2020-02-01", kwh) for kwh in (500, 300)])
    assert usage(panel) == [300]
    assert ledger["replaced by a rebill"] == 500


@pytest.mark.parametrize("rows", [(500, -500, 300), (500, 300, -500), (300, 500, -500)])
def test_a_negated_row_cancels_its_bill_wherever_the_rebill_stands(rows):
    panel, ledger = read(*[("a", "x", "2020-01-01", "2020-02-01", kwh) for kwh in rows])
    assert usage(panel) == [300]
    assert ledger["cancelled"] == 0


def test_a_row_marked_void_takes_its_bill_with_it():
    january, february = ("2020-01-01", "2020-02-01"), ("2020-02-01", "2020-03-01")
    rows = [
        ("a", "x", *january, 500, ""),
        ("a", "x", *february, 90, ""),
        ("a", "x", *january, 500, "Void"),
    ]
    panel, ledger = read(*rows, extra=["status"])
    assert usage(panel) == [90]
    assert ledger["cancelled"] == 1000


def test_a_later_bill_takes_the_days_that_it_shares():
    panel, ledger = read(
        ("a", "x", "2020-01-01", "2020-01-31", 300), ("a", "x", "2020-01-11", "2020-01-21", 7)
    )
    assert usage(panel) == [207]
    assert panel.households.loc["x", "2020-01"] == pytest.approx(30 / 31)
    assert ledger["overlapped by a later bill"] == pytest.approx(100)


def test_an_estimate_is_merged_with_the_read_that_trues_it_up():
    rows = [
        ("a", "x", "2020-01-01", "2020-02-01", 700, "E"),
        ("a", "x", "2020-02-01", "2020-03-01", -100, "A"),
    ]
    assert usage(read(*rows, extra=["read_type"])[0]) == [310, 290]


def test_two_meters_of_one_account_add_up_and_are_one_household():
    rows = [
        ("a", "x", "2020-01-01", "2020-01-21", 100, "m1"),
        ("a", "x", "2020-01-11", "2020-02-01", 50, "m2"),
    ]
    panel, _ = read(*rows, extra=["meter_id"])
    assert usage(panel) == [150]
    assert panel.households.loc["x", "2020-01"] == 1


def test_a_gap_counts_no_household_and_negative_use_is_kept():
    panel, _ = read(
        ("a", "x", "2020-01-01", "2020-01-11", 100), ("a", "x", "2020-01-22", "2020-02-01", -30)
    )
    assert usage(panel) == [70]
    assert panel.households.loc["x", "2020-01"] == pytest.approx(20 / 31)
    assert {"bills_gaps", "bills_negative"} <= {finding.code for finding in panel.findings}


def test_simulated_bills_give_back_the_citys_use(city, panel):
    truth = pd.DataFrame(city.hec, city.areas.index, city.weather.months)[panel.months]
    ratio = panel.hec.sum() / truth.where(panel.usable).sum()
    assert ratio.between(0.93, 1.07).all()


def test_inclusive_end_dates_are_recognised_file_by_file(bills, panel, tmp_path):
    odd = bills.account_id % 2 == 1
    bills[odd].assign(end=bills.end - pd.Timedelta(days=1)).to_csv(tmp_path / "a.csv", index=False)
    bills[~odd].to_csv(tmp_path / "b.csv", index=False)
    found = ec.read_usage(tmp_path)
    assert_same(found, panel)
    assert [f.examples for f in found.findings if f.code == "inclusive_end_dates"] == [("a.csv",)]


def as_people_save_it(bills):
    spelled = bills.assign(
        **{side: bills[side].dt.strftime("%d/%m/%Y") for side in ("start", "end")},
        kwh=bills.kwh.map("{:,.1f}".format).str.translate({44: 46, 46: 44}),
        area_id=bills.area_id.where(bills.index % 3 > 0, bills.area_id.str.lstrip("0")),
        address='1 Main St; "rear"\nFlat 2',
    )
    names = {
        "account_id": "Account No",
        "start": "From Date",
        "end": "To Date",
        "kwh": "Usage (kWh)",
    }
    return "Billing export\r\n\r\n" + spelled.rename(columns=names).to_csv(sep=";", index=False)


SAVERS = {
    "plain.csv": lambda bills, path: bills.to_csv(path, index=False),
    "messy.csv": lambda bills, path: path.write_bytes(as_people_save_it(bills).encode("utf-8-sig")),
    "wide.txt": lambda bills, path: path.write_bytes(bills.to_csv(sep="\t").encode("utf-16")),
    "packed.csv.gz": lambda bills, path: path.write_bytes(gzip.compress(bills.to_csv().encode())),
    "typed.parquet": lambda bills, path: bills.to_parquet(path),
    "days.csv": lambda bills, path: (
        bills.assign(days=(bills.end - bills.start).dt.days)
        .drop(columns="start")
        .rename(columns={"end": "read date"})
        .to_csv(path, index=False)
    ),
}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_panel_whole_or_in_batches(
    name, streamed, bills, panel, tmp_path, monkeypatch
):
    if streamed:
        monkeypatch.setattr(batches, "STREAMED_FROM_BYTES", 0)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 40_000)
        monkeypatch.setattr(batches, "BATCH_ROWS", 3_000)
        monkeypatch.setattr(reading, "PART_ROWS", 2_000)
        monkeypatch.setattr(reading, "WORKING_GB", 1.9999)
    SAVERS[name](bills, tmp_path / name)
    assert_same(ec.read_usage(tmp_path / name), panel)


def test_a_database_table_and_a_relation_give_the_same_panel(bills, panel, tmp_path):
    with duckdb.connect(tmp_path / "billing.duckdb") as database:
        database.register("frame", bills)
        database.sql('CREATE TABLE "all bills" AS FROM frame; CREATE TABLE other AS SELECT 1')
        assert_same(ec.read_usage(database.sql('FROM "all bills"')), panel)
    assert_same(ec.read_usage(tmp_path / "billing.duckdb", table="All Bills"), panel)
    with pytest.raises(ec.InputError, match="Name one with `table=`"):
        ec.read_usage(tmp_path / "billing.duckdb")


def test_a_database_table_may_lie_in_any_schema(bills, panel, tmp_path):
    with duckdb.connect(tmp_path / "cis.duckdb") as database:
        database.register("frame", bills)
        database.sql("CREATE SCHEMA cis; CREATE TABLE cis.cis.bills AS FROM frame")
    for table in (None, "Bills", "cis.bills"):
        assert_same(ec.read_usage(tmp_path / "cis.duckdb", table=table), panel)


def test_coordinates_are_joined_to_polygons(city, bills, panel):
    inside = city.areas.representative_point()
    located = bills.assign(lon=bills.area_id.map(inside.x), lat=bills.area_id.map(inside.y))
    assert_same(ec.read_usage(located.drop(columns="area_id"), areas=city.areas), panel)
    with pytest.raises(ec.InputError, match="needs the areas' polygons"):
        ec.read_usage(located.drop(columns="area_id"))


def test_accounts_by_calendar_month_are_bills_too():
    rows = pd.DataFrame({"Account ID": range(20), "ZIP": "90001", "Month": "Feb 2021", "kWh": 280})
    assert ec.read_usage(rows).hec.loc["90001", "2021-02"] == 280


def test_degree_days_move_use_to_the_cold_days():
    days = pd.date_range("2020-01-01", "2020-12-31")
    tmean_c = pd.Series(np.where(days.month.isin([1, 4, 5, 10]), 5.5, 16.0), days)
    daily = 10 + (15.5 - tmean_c).clip(lower=0)
    rows = [
        (account, "x", days[first], days[first + 45], daily.iloc[first : first + 45].sum())
        for account in range(30)
        for first in range(account, 320, 45)
    ]
    weather = ec.read_weather(tmean_c.rename("tmean_c").rename_axis("date").reset_index())
    bills, truth = pd.DataFrame(rows, columns=COLUMNS), daily.groupby(days.month).sum().loc[2:10]
    even, weighted = (
        ec.read_usage(bills, weather=w).between("2020-02", "2020-10").hec.iloc[0]
        for w in (None, weather)
    )
    np.testing.assert_allclose(weighted, truth, rtol=0.02)
    assert np.abs(even.to_numpy() / truth - 1).max() > 0.15


ROWS = st.lists(
    st.tuples(
        st.sampled_from("abc"),
        st.sampled_from(["x", "y", ""]),
        st.integers(0, 9),
        st.integers(0, 6),
        st.sampled_from([-70, 0, 70, 210]),
        st.sampled_from(["", "E"]),
    ),
    max_size=14,
)


@given(ROWS)
def test_the_ledger_accounts_for_every_kwh(rows):
    day = pd.date_range("2020-01-01", periods=20, freq="10D")
    spelled = [
        (who, area, day[at], day[at + span], kwh, mark) for who, area, at, span, kwh, mark in rows
    ]
    panel, ledger = read(*spelled, extra=["estimated"], end_inclusive=False)
    assert (
        ledger.pop("read")
        == 62 + sum(row[4] for row in rows)
        == pytest.approx(sum(ledger.values()))
    )
    assert ledger["in the panel"] == pytest.approx(panel.usage.sum(axis=None))
    assert panel.households.max(axis=None) <= 3


@given(st.integers(1, 59), st.randoms(use_true_random=False))
def test_splitting_a_bill_and_reordering_rows_change_nothing(cut, random):
    start, middle, end = (pd.Timestamp("2020-01-20") + pd.Timedelta(days=n) for n in (0, cut, 60))
    others = [("a", "x", end, pd.Timestamp("2020-04-15"), 11), ("b", "x", start, end, 99)]
    pieces = [*others, ("a", "x", start, middle, 5 * cut), ("a", "x", middle, end, 5 * (60 - cut))]
    random.shuffle(pieces)
    assert_same(read(*pieces)[0], read(*others, ("a", "x", start, end, 300))[0])


@pytest.mark.parametrize("streamed", [False, True])
def test_bad_rows_are_counted_and_located_without_being_quoted(streamed, bills, write, monkeypatch):
    monkeypatch.setattr(batches, "STREAMED_FROM_BYTES", 0 if streamed else 10**9)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 25_000)
    lines = bills[COLUMNS].to_csv(index=False).splitlines()
    lines[99] = "secret,09900001,2020-01-01,soon,5"
    lines[4999] = "secret,09900001,2020-01-01,2020-02-01,lots"
    lines[8999] = "secret,09900001"
    findings = ec.read_usage(write("b.csv", "\n".join([*lines, ""]))).findings
    [bad] = [finding for finding in findings if finding.code == "bad_bill_rows"]
    assert [example.split(" has")[0] for example in bad.examples] == [
        f"b.csv, row {n}" for n in (100, 5000, 9000)
    ]
    assert "secret" not in repr(findings)
    with pytest.raises(ec.InputError, match="rows cannot be read") as refusal:
        ec.read_usage(write("c.csv", "\n".join([*lines, *[lines[99]] * 500, ""])))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()]
)
def test_a_full_disk_or_an_interrupt_leaves_the_earlier_panel(
    failure, bills, command, tmp_path, monkeypatch
):
    bills.to_parquet(tmp_path / "b.parquet")
    out = tmp_path / "panel.csv"
    assert command("panel", tmp_path / "b.parquet", "--out", out)[0] == 0
    earlier = out.read_bytes()

    def fail(**options):
        raise failure

    monkeypatch.setattr(reading, "WORKING_GB", 2.0)
    monkeypatch.setattr(tempfile, "TemporaryFile", fail)
    status, printed = command("panel", tmp_path / "b.parquet", "--out", out)
    assert status != 0
    assert ("TMPDIR" in printed) == isinstance(failure, OSError)
    assert out.read_bytes() == earlier
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.parquet", "panel.csv"]


def test_an_account_is_the_same_however_a_spreadsheet_spells_it():
    number = hashes(pa.array([123, 2**63 - 1]))
    spelled = hashes(
        pa.array(["0123", " 123.0", str(2**63 - 1), "A-1", "a-1 ", "A-2", str(2**63), "", None])
    )
    assert spelled[:3].tolist() == [number[0], *number]
    assert hashes(pa.array([123.0, np.nan])).tolist() == [number[0], 0]
    assert spelled[3] == spelled[4] and len(set(spelled[2:8])) == 5 and not spelled[7:].any()
