"""The tariff and the bills must speak of the same things, and the ledger must tie."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

# June has 30 days: 300 kWh at 0.40, and 300 at 0.50, come to 270.
BILLS = pd.DataFrame(
    {"account_id": range(60), "zip": ["a", "b", "c"] * 20, "month": "2024-06", "kwh": 600}
)
ZONES = pd.Series({"a": 1, "b": 1, "c": 1})
TARIFF = ec.Tariff(allowance_kwh_per_day=10, tier_limits=[1], tier_prices=[0.4, 0.5])
CARE = replace(TARIFF, discounts={"CARE": 0.5})
HALF = BILLS.index < 30


def design(tariff=TARIFF, zones=ZONES, share=0.5, options=None, **columns):
    return ec.design_rates(BILLS.assign(**columns), zones, tariff, share, **(options or {}))


def findings(result):
    return {finding.code: finding for finding in result.findings}


@pytest.mark.parametrize(
    "columns",
    [
        {"programme": np.where(HALF, "care ", "None")},
        {"care_flag": np.where(HALF, "Y", "N")},
        {"is_CARE": HALF},
    ],
)
def test_a_programme_is_a_name_or_a_column_of_its_own(columns):
    result = design(CARE, **columns)
    assert result.revenues[0] == pytest.approx(45 * 270)
    assert not result.findings


def test_a_programme_like_one_of_the_tariffs_is_refused_and_any_other_is_named():
    with pytest.raises(ec.InputError, match="programme 'CARE-MEDICAL', and the tariff only 'CARE'"):
        design(CARE, programme=np.where(HALF, "CARE", "CARE-MEDICAL"))
    named = findings(design(CARE, programme=np.where(HALF, "FERA", "")))
    assert [(f.examples, f.severity) for f in named.values()] == [
        (("FERA",), "major"),
        (("CARE",), "major"),
    ]
    assert findings(design(medical_baseline="Y"))["programme_not_in_tariff"].examples == (
        "medical_baseline",
    )


def test_heating_types_match_in_any_spelling_or_are_named():
    tariff = replace(TARIFF, allowance_kwh_per_day={"all": {"all": 10, "electric": 15}})
    result = design(
        tariff, share={"Electric": 0.7}, heating=np.where(HALF, "All-Electric", "all electric")
    )
    assert result.revenues[0] == pytest.approx(60 * 255)
    assert result.allowances.kwh_per_day.tolist() == [14]
    for columns in ({"heating": "heat pump"}, {}):
        unused = findings(design(tariff, **columns))["tariff_heating_unused"]
        assert (unused.examples, unused.severity) == (("electric",), "major")
    assert (
        "'heat pump'"
        in findings(design(tariff, heating="heat pump"))["tariff_heating_unused"].action
    )


def test_tariff_zones_that_no_account_is_in_are_named():
    tariff = replace(TARIFF, allowance_kwh_per_day={"T": 6.5, "R": 17.7, "all": 10})
    with pytest.raises(ec.InputError, match="zones 'T', 'R', but no account is in any"):
        design(tariff)
    unused = findings(design(tariff, pd.Series({"a": "t", "b": "T", "c": "X"})))[
        "tariff_zone_unused"
    ]
    assert (unused.examples, unused.severity) == (("R",), "major")


def test_a_zone_is_one_however_it_is_spelt(write):
    table = write("z.csv", "zip,zone\na,North coast\nb,North coast\nc,north_Coast \n")
    for zones in (ec.read_zone_table(table), pd.read_csv(table, index_col=0).zone):
        result = design(zones=zones)
        assert (
            result.allowances.zone.tolist()
            == ["North coast"]
            == result.lookup.zone.unique().tolist()
        )
        assert "zones_respelled" in findings(result)


def test_several_rate_schedules_are_not_one_tariff():
    columns = {"rate_schedule": np.where(HALF, "E-1", "EV2-A")}
    with pytest.raises(ec.InputError, match="several rate schedules, 'E-1', 'EV2-A'"):
        design(**columns)
    with pytest.raises(ec.InputError, match="No bill is on the rate schedule 'E-6'"):
        design(options={"schedule": "E-6"}, **columns)
    one, both = (design(options={"schedule": s}, **columns) for s in ("e1", ["E-1", "EV2-A"]))
    assert (one.revenues[0], both.revenues[0]) == pytest.approx((30 * 270, 60 * 270))
    assert dict(one.ledger.to_numpy()) == {
        "read": 36_000,
        "billed": 18_000,
        "other rate schedules": 18_000,
    }


@pytest.mark.parametrize("exporters", [20, 3])
def test_the_ledger_ties_with_the_proof_and_the_determinants_under_net_metering(exporters):
    result = design(kwh=np.where(BILLS.index < exporters, -100, 600))
    lines, billed = result.ledger.set_index("line").usage, 600 * (60 - exporters)
    tiers = result.proof[result.proof.unit == "kWh"].groupby("tariff").quantity.sum()
    by_zone = result.determinants.groupby("tariff").usage.sum()
    np.testing.assert_allclose([lines["billed"], *tiers, *by_zone], billed)
    if exporters == 20:
        assert (lines["read"], lines["negative use, not credited"]) == (billed - 2_000, -2_000)
    else:
        assert lines.drop("billed").isna().all()


def test_every_table_of_gas_says_therms():
    bills = BILLS.rename(columns={"kwh": "therms"})
    tables = ec.design_rates(bills, ZONES, TARIFF, 0.5).tables()
    del tables["zone_lookup.csv"]
    assert all("therms" in set(table.unit) for table in tables.values())


def test_too_few_accounts_and_an_idle_option_are_plain_refusals():
    with pytest.raises(ec.InputError, match="No figure can be shown: privacy needs at least 15"):
        ec.design_rates(BILLS[:14], ZONES, TARIFF, 0.5)
    with pytest.raises(ec.InputError, match="does not apply"):
        design(options={"spread": 0.5})


def test_a_period_keeps_the_ledger():
    bills = pd.concat([BILLS, BILLS.assign(month="2024-07", kwh=500)])
    result = ec.design_rates(bills, ZONES, TARIFF, 0.5, last_month="2024-06")
    lines = dict(result.ledger.to_numpy())
    assert lines == {"read": 66_000, "billed": 36_000, "outside the period": 30_000}
    assert result.period == "2024-06 to 2024-06"


def test_an_area_that_a_study_cannot_zone_is_left_out_but_a_users_table_must_be_whole():
    with pytest.raises(ec.InputError, match="zone table lacks 1 area with bills, such as 'c'"):
        design(zones=ZONES[:2])
    result = design(zones=ZONES[:2], options={"published": ec.read_usage(BILLS)})
    assert result.revenues[0] == pytest.approx(40 * 270)
    assert (findings(result)["rates_no_zone"].count, len(result.by_area)) == (20, 2)


def test_rows_within_a_long_bill_share_its_allowance():
    spans = [("06-01", "07-01", 400, 1), ("06-01", "06-11", 100, 2), ("06-11", "07-01", 100, 2)]
    bills = pd.concat(
        BILLS.drop(columns="month").assign(start=f"2024-{a}", end=f"2024-{b}", kwh=kwh, meter=meter)
        for a, b, kwh, meter in spans
    )
    assert ec.design_rates(bills, ZONES, TARIFF, 0.5).revenues[0] == pytest.approx(60 * 270)
