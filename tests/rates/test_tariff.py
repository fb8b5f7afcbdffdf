import pytest

import ecmicro as ec

SEASONAL = """
fixed_charge_per_day = 0.30
minimum_bill_per_day = 0.50
tier_limits = [1.0, 3.0]

[seasons]
summer = "05-01/10-31"
winter = [11, 12, 1, 2, 3, "Apr"]

[tier_prices]
summer = [0.20, 0.26, 0.34]
winter = [0.18, 0.22, 0.30]

[discounts]
CARE = 0.3

[allowance_kwh_per_day]
coast = 8
valley = { summer = 15, winter = { basic = 10, electric = 20 } }
"""
SIMPLE = "allowance_kwh_per_day = 10\ntier_limits = [1, 3]\ntier_prices = [0.2, 0.3, 0.4]\n"


@pytest.mark.parametrize(
    ("kwh", "start", "end", "who", "expected"),
    [
        # 30 days: 9.00 + 240 * 0.20 + 480 * 0.26 + 80 * 0.34
        (800, "2024-06-01", "2024-07-01", ("coast",), 209.00),
        # 31 days: 9.30 + 333 * 0.18
        (333, "2024-01-01", "2024-02-01", ("valley", "electric"), 69.24),
        # 9.30 + 310 * 0.18 + 23 * 0.22
        (333, "2024-01-01", "2024-02-01", ("valley", "basic"), 70.16),
        # 10 days of winter with 200 kWh and 20 of summer with 400:
        # 9.00 + (100 * 0.18 + 100 * 0.22) + (300 * 0.20 + 100 * 0.26)
        (600, "2024-04-21", "2024-05-21", ("valley", "basic"), 135.00),
        (600, "2024-04-21", "2024-05-21", ("valley", "basic", "care"), 94.50),
        # 9.00 + 2.00 is under the minimum of 15.00
        (10, "2024-06-01", "2024-07-01", ("coast",), 15.00),
        (-50, "2024-06-01", "2024-07-01", ("coast", "basic", "CARE"), 10.50),
    ],
)
def test_bills_worked_by_hand_match_to_the_cent(write, kwh, start, end, who, expected):
    assert ec.read_tariff(write("t.toml", SEASONAL)).bill(kwh, start, end, *who) == expected


def test_a_written_tariff_reads_back_the_same(write):
    tariff = ec.read_tariff(write("t.toml", SEASONAL))
    assert ec.read_tariff(write("again.toml", tariff.to_toml())) == tariff


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SIMPLE.replace("[1, 3]", "[3, 1]"), "tiers are out of order"),
        (SIMPLE.replace(", 0.4]", "]"), "make 3 tiers, but there are 2"),
        (SIMPLE.replace("tier_limits", "tier_limit"), "Did you mean `tier_limits`"),
        (SIMPLE.replace("= 10", '= "10"'), "without quotes"),
        (SIMPLE.partition("\n")[2], "`allowance_kwh_per_day` is missing"),
        (SIMPLE + "[seasons]\nsummer = [6, 7]", "January 01 is in no season"),
        (SIMPLE + '[seasons]\na = "01-01/12-31"\nb = [3]', "March 01 is in two seasons"),
        (SIMPLE + "[discounts]\nCARE = 30", "shares below 1"),
        ("format = 2\n" + SIMPLE, "needs a newer ecmicro"),
    ],
)
def test_a_faulty_tariff_is_refused_with_its_cause(write, text, cause):
    with pytest.raises(ec.InputError, match=cause):
        ec.read_tariff(write("t.toml", text))
