"""Area totals that are booked in the month billed, every two or three months."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ecmicro as ec
from ecmicro.panel.read_cycles import find_read_cycles

MONTHS = pd.period_range("2020-11", "2022-12", freq="M")
HOMES = 200


def true_use(areas=40, seed=0, noise=0.01):
    rng = np.random.default_rng(seed)
    summer = np.exp(2 * np.cos(2 * np.pi * (MONTHS.month.to_numpy() - 8) / 12) - 2)
    shared = np.exp(rng.normal(0, 0.05, len(MONTHS)))
    daily = rng.uniform(10, 30, (areas, 1)) * (1 + rng.uniform(0.6, 1, (areas, 1)) * summer)
    daily *= shared * np.exp(rng.normal(0, noise, daily.shape))
    return HOMES * daily * MONTHS.days_in_month.to_numpy()


def billed(use, shares):
    """``shares`` has each area's part of the homes on each route; all NaN means monthly."""
    length = shares.shape[1]
    share = shares[:, np.arange(len(MONTHS)) % length]
    sums = sum(np.roll(use, step, axis=1) for step in range(length))
    wide = {
        "kwh": np.where(np.isnan(share), use, sums * share),
        "share": np.nan_to_num(share, nan=1),
    }
    ids = pd.Index([f"a{i:02}" for i in range(len(use))], name="area_id")
    columns = {k: pd.DataFrame(v, ids, MONTHS).iloc[:, 2:].stack() for k, v in wide.items()}
    return pd.DataFrame(columns).rename_axis(["area_id", "month"]).reset_index().query("share > 0")


def routes(*kinds, areas=40):
    return np.array([kinds[i % len(kinds)] for i in range(areas)], float)


def error(found, use):
    truth = pd.DataFrame(use, found.index, MONTHS).reindex(columns=found.columns)
    return (found / truth - 1).abs().stack().dropna()


ODD, EVEN, BOTH, MOSTLY, MONTHLY = (1, 0), (0, 1), (0.5, 0.5), (0.75, 0.25), (np.nan, np.nan)


@pytest.mark.parametrize(
    ("kinds", "lengths"),
    [
        ((ODD, EVEN, BOTH, MOSTLY), [2, 2, 2, 2]),
        ((ODD, EVEN, MONTHLY, MONTHLY), [2, 2, 1, 1]),
        ((MOSTLY, MOSTLY[::-1], (0.6, 0.4), BOTH), [2, 2, 2, 2]),
        (((1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 0.5, 0)), [3, 3, 3, 3]),
    ],
)
def test_each_areas_cycle_is_found_and_its_months_recovered(kinds, lengths):
    use = true_use()
    rows = billed(use, routes(*kinds)).drop(columns="share")
    panel = ec.read_usage(rows)
    assert panel.read_cycles.months_per_bill.tolist() == lengths * 10
    assert panel.usage.sum(axis=None) == pytest.approx(rows.kwh.sum())
    # An even split of each bill errs by about 7% on these seasons.
    errors = error(panel.use, use)
    assert errors.mean() < 0.02 * (max(lengths) - 0.5) and errors.max() < 0.2
    assert panel.usable.iloc[:, 2:-2].all(axis=None)
    assert [f.code for f in panel.findings if f.severity == "major"] == ["no_counts", "read_cycle"]


def test_routes_are_named_by_the_calendar_and_written():
    panel = ec.read_usage(billed(true_use(), routes(ODD, EVEN, BOTH)).drop(columns="share"))
    names = panel.tables()["read_cycles.csv"].billed_in[:3].tolist()
    assert names == ["odd months", "even months", "mixed routes"]


def test_a_whole_territory_on_one_route_needs_no_other_months():
    use = true_use()
    panel = ec.read_usage(billed(use, routes(ODD)).drop(columns="share"))
    assert error(panel.use, use).mean() < 0.05
    assert "missing_months" not in [f.code for f in panel.findings]


@pytest.mark.parametrize("form", ["homes billed", "all homes", "average bill", "zeros between"])
def test_use_per_household_is_a_months_whatever_is_counted(form):
    use = true_use()
    rows = billed(use, routes(ODD, EVEN, BOTH, MOSTLY))
    rows["customers"] = HOMES * (1 if form == "all homes" else rows.share)
    if form == "average bill":
        rows = rows.assign(hec=rows.pop("kwh") / rows.pop("customers"))
        rows = rows[rows.share.isin([1, 0.5])]
    if form == "zeros between":
        rows = rows.set_index(["area_id", "month"]).unstack(fill_value=0).stack().reset_index()
    hec = ec.read_usage(rows.drop(columns="share")).hec
    kept = np.array([int(name[1:]) for name in hec.index])
    assert error(hec, use[kept] / HOMES).mean() < 0.025 and hec.count().sum() > 0.9 * hec.size


def test_a_missing_bill_spoils_only_the_months_that_it_covers():
    rows = billed(true_use(), routes(ODD, EVEN, BOTH)).drop(columns="share")
    rows = rows[~(rows.area_id.isin(["a00", "a02"]) & (rows.month == "2021-07"))]
    table = ec.read_usage(rows).to_frame().astype({"month": str}).dropna(subset="flag")
    inner = table[table.month.between("2021-01", "2022-11")]
    assert inner.area_id.tolist() == ["a00", "a00", "a02", "a02"]
    assert inner.month.tolist() == ["2021-06", "2021-07"] * 2
    assert inner.flag.tolist() == ["missing"] * 2 + ["incomplete"] * 2


def test_a_written_panel_is_not_calendarised_again(tmp_path):
    panel = ec.read_usage(billed(true_use(), routes(ODD, EVEN, BOTH)).drop(columns="share"))
    panel.write(tmp_path)
    again = ec.read_usage(tmp_path / "panel.csv")
    assert again.read_cycles is None
    pd.testing.assert_frame_equal(again.use, panel.use, rtol=1e-5)


@pytest.mark.parametrize(("noise", "gaps"), [(0.02, 0), (0.3, 0), (0.05, 0.4)])
def test_monthly_totals_are_never_taken_for_a_cycle(noise, gaps):
    for seed in range(6):
        rows = billed(true_use(99, seed, noise), routes(MONTHLY, areas=99)).drop(columns="share")
        rows = rows[rows.month < "2022-01"] if seed % 2 else rows
        assert ec.read_usage(rows.sample(frac=1 - gaps, random_state=seed)).read_cycles is None


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(0, 0.2), st.integers(8, 24))
def test_energy_is_conserved_in_every_area_whatever_is_missing(seed, gaps, months):
    rows = billed(true_use(12, seed, 0.2), routes(ODD, EVEN, MOSTLY, areas=12))
    rows = rows[rows.month <= MONTHS[1 + months]].sample(frac=1 - gaps, random_state=seed)
    panel = ec.read_usage(rows.drop(columns="share"))
    np.testing.assert_allclose(panel.usage.sum(axis=1), rows.groupby("area_id").kwh.sum())


def test_an_area_with_seasons_of_its_own_is_split_by_them():
    use = true_use(noise=0)
    use[0] = 1e5 * MONTHS.days_in_month * np.exp(0.6 * np.cos(2 * np.pi * (MONTHS.month - 1) / 12))
    panel = ec.read_usage(billed(use, routes(ODD, EVEN)).drop(columns="share"))
    assert error(panel.usage, use)["a00"].mean() < 0.075


def test_a_few_two_month_areas_are_found_among_monthly_ones():
    shares = routes(ODD, EVEN, *[MONTHLY] * 38)
    panel = ec.read_usage(billed(true_use(), shares).drop(columns="share"))
    assert panel.read_cycles.months_per_bill.tolist() == [2, 2] + [1] * 38


def with_homes(rows):
    return rows.assign(customers=HOMES * rows.pop("share"))


@pytest.mark.parametrize(("first", "to_monthly"), [("2022-01", 1), ("2022-08", 1), ("2021-11", 0)])
def test_a_change_to_or_from_monthly_reads_changes_no_count(first, to_monthly):
    use = true_use()
    cyclic, monthly = billed(use, routes(ODD, EVEN, MOSTLY, BOTH)), billed(use, routes(MONTHLY))
    before, after = (cyclic, monthly) if to_monthly else (monthly, cyclic)
    rows = pd.concat([before[before.month < first], after[after.month >= first]])
    panel = ec.read_usage(with_homes(rows))
    assert error(panel.hec, use / HOMES).mean() < 0.02 and error(panel.hec, use / HOMES).max() < 0.2
    assert set(panel.mean_households) == {HOMES} and panel.usable.mean(axis=None) > 0.75
    assert panel.usage.sum(axis=None) == pytest.approx(rows.kwh.sum())
    changed = panel.read_cycles["monthly_from" if to_monthly else "monthly_until"]
    assert np.abs(pd.PeriodIndex(changed, freq="M").asi8 - pd.Period(first).ordinal).max() <= 2


def test_an_area_that_changes_its_route_is_still_on_two_months():
    use, shares = true_use(), routes(ODD, EVEN, *[MONTHLY] * 4)
    old, shares[0] = billed(use, shares), EVEN
    new = billed(use, shares)
    rows = pd.concat([old[old.month < "2022-01"], new[new.month >= "2022-01"]])
    assert error(ec.read_usage(with_homes(rows)).hec, use / HOMES)["a00"].max() < 0.15


def test_nearly_even_routes_show_in_the_counts_and_even_ones_can_be_stated():
    use = true_use()
    for kinds, options in [([(0.52, 0.48), (0.47, 0.53)], {}), ([BOTH], {"months_per_bill": 2})]:
        panel = ec.read_usage(with_homes(billed(use, routes(*kinds))), **options)
        assert error(panel.hec, use / HOMES).mean() < 0.03
    rows = with_homes(billed(use, routes(ODD, EVEN)))
    assert ec.read_usage(rows, months_per_bill=1).read_cycles is None


def test_a_thin_quarter_bends_no_months_use_per_household():
    use = true_use()
    rows = with_homes(billed(use, routes(ODD, EVEN)))
    rows.loc[rows.month.between("2021-10", "2021-12"), ["kwh", "customers"]] *= 0.1
    assert error(ec.read_usage(rows).hec, use / HOMES).max() < 0.1


def test_calendar_quarters_are_read_by_name_and_refused_by_their_first_month():
    use = true_use()
    rows = billed(use, routes((0, 1, 0))).drop(columns="share")
    quarters = rows.pop("month").dt.asfreq("Q")
    assert error(ec.read_usage(rows.assign(quarter=quarters.astype(str))).use, use).mean() < 0.08
    with pytest.raises(ec.InputError, match="first month of a quarter or the month billed"):
        ec.read_usage(rows.assign(month=quarters.dt.start_time))


@pytest.mark.parametrize("months", [13, 72])
def test_among_thousands_of_patchy_areas_none_alternates_but_by_chance(months):
    rng = np.random.default_rng(0)
    billed = rng.lognormal(8, 0.05, (8_000, months)) * (rng.random((8_000, months)) > 0.3)
    assert (find_read_cycles(billed, 100.0 * (billed > 0), None).lengths == 1).all()
