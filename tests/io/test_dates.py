import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecmicro import InputError
from ecmicro.io.dates import to_months

SPELLINGS = [
    "%Y-%m", "%Y/%m", "%m/%Y", "%Y%m", "%Y%m%d", "%YM%m", "%Y-%m-%d", "%Y-%m-%dT00:00:00",
    "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%b-%y", "%B %Y", "%b_%Y", "%d %b %Y", "%B %d, %Y",
    "%m/%d/%Y 12:00:00 AM",
]  # fmt: skip


@given(year=st.integers(1971, 2060), month=st.integers(1, 12), spelling=st.sampled_from(SPELLINGS))
def test_a_run_of_months_is_read_in_any_spelling(year, month, spelling):
    months = pd.period_range(f"{year}-{month:02}", periods=14, freq="M")
    assert to_months(months.to_timestamp().strftime(spelling), "f") == list(months.asi8)


@given(st.dates(datetime.date(1970, 1, 1), datetime.date(2099, 12, 31)))
def test_spreadsheet_serial_numbers_are_dates(day):
    serial = (day - datetime.date(1899, 12, 30)).days
    assert to_months([str(serial)], "f") == [pd.Period(day, "M").ordinal]


def test_impossible_dates_are_not_read():
    assert to_months(["2020-13", "2021-02-30", "soon"], "f") == [None] * 3


@pytest.mark.parametrize("texts", [["03/04/2020", "05/06/2020"], ["13/01/2020", "01/14/2020"]])
def test_an_open_order_of_day_and_month_is_refused(texts):
    with pytest.raises(InputError, match="YYYY-MM"):
        to_months(texts, "f")
