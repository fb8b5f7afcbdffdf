"""Leaving homes with rooftop solar out of bills and of area totals."""

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

STARTS = pd.date_range("2023-01-01", periods=7, freq="MS")
BILLS = pd.DataFrame({
    "account_id": np.arange(60).repeat(6), "area_id": "90001", "start": np.tile(STARTS[:-1], 60),
    "end": np.tile(STARTS[1:], 60), "kwh": 500.0,
})  # fmt: skip
SOLAR, SPRING = BILLS.account_id >= 40, BILLS.start.dt.month >= 5
NET = BILLS.assign(kwh=BILLS.kwh.mask(SOLAR, 100))


@pytest.mark.parametrize(
    "bills",
    [
        NET.assign(**{"Has Solar": np.where(SOLAR & SPRING, "Y", "N")}),
        NET.assign(rate_schedule=np.where(SOLAR, "E-TOU NEM2", "E-1 Non-NEM")),
        BILLS.rename(columns={"kwh": "import_kwh"}).assign(export_kwh=400 * (SOLAR & SPRING)),
        NET.assign(kwh=NET.kwh.mask(SOLAR & SPRING, -20)),
    ],
)
def test_every_bill_of_a_solar_account_is_left_out_and_stands_in_the_ledger(bills):
    everyone, panel = ec.read_usage(bills), ec.read_usage(bills, without_solar=True)
    assert set(panel.hec.stack().round(6)) == {500} and set(panel.households.stack()) == {40}
    left_out = panel.ledger.set_index("line").usage["solar accounts"]
    assert left_out == pytest.approx(everyone.usage.sum(axis=None) - 40 * 6 * 500)


def test_one_credit_is_no_sign_of_solar_and_an_idle_option_is_refused():
    bills = BILLS.assign(kwh=BILLS.kwh.mask(BILLS.index == 3, -20))
    with pytest.raises(ec.InputError, match="no account has exports"):
        ec.read_usage(bills, without_solar=True)


def test_totals_by_solar_flag_add_up_or_leave_it_out():
    rows = pd.DataFrame({
        "zip": "90001", "month": "2023-05", "NEM": ["N", "Y"], "kwh": [5e4, 2e3],
        "customers": [100, 20],
    })  # fmt: skip
    assert ec.read_usage(rows).households.iloc[0, 0] == 120
    assert ec.read_usage(rows, without_solar=True).hec.iloc[0, 0] == 500
    with pytest.raises(ec.InputError, match="no row of these area totals"):
        ec.read_usage(rows[:1], without_solar=True)


def test_a_studys_rates_leave_out_the_accounts_that_its_panel_does(tmp_path):
    bills = NET.assign(solar=SOLAR, area_id=np.where(BILLS.account_id % 2, "90001", "90002"))
    bills.to_csv(tmp_path / "bills.csv", index=False)
    (tmp_path / "areas.csv").write_text("zip,lon,lat,zone\n90001,-118,34,A\n90002,-118.1,34,A")
    (tmp_path / "tariff.toml").write_text(
        "allowance_kwh_per_day = 30\ntier_limits = [1]\ntier_prices = [0.2, 0.3]"
    )
    (tmp_path / "s.toml").write_text(
        'usage = { files = "bills.csv", without_solar = true }\nareas.file = "areas.csv"\n'
        'zones.existing = "zone"\nskip = ["reliability", "borders", "fields", "models"]\n'
        'rates = { bills = "bills.csv", tariff = "tariff.toml", baseline_share = 0.5 }'
    )
    design = ec.run_study(tmp_path / "s.toml", tmp_path / "out")["rates"]
    assert design.revenues[0] == pytest.approx(40 * 6 * 500 * 0.2)
