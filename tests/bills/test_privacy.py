import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecmicro as ec
from ecmicro.core.privacy import Privacy, coarsened


def bills_of(**areas):
    rows = [
        (f"ACC-{area}{number}", area, "2020-01-01", "2020-02-01", kwh)
        for area, uses in areas.items()
        for number, kwh in enumerate(uses)
    ]
    return pd.DataFrame(rows, columns=["account_id", "area_id", "start", "end", "kwh"])


def ledger(panel):
    return panel.ledger.set_index("line").usage


def test_few_accounts_and_a_dominant_one_are_masked_at_the_exact_limits():
    bills = bills_of(
        enough=[100] * 15, few=[100] * 14, at_limit=[300] + [100] * 17, over=[301] + [100] * 17
    )
    cells = ec.read_usage(bills).to_frame().set_index("area_id")
    assert cells.flag.dropna().to_dict() == {"few": "masked", "over": "masked"}
    assert cells.loc[["few", "over"], ["usage", "households", "hec"]].isna().all(axis=None)
    assert ec.read_usage(bills, min_accounts=16, max_share=0.5).hec.dropna().index.tolist() == [
        "at_limit",
        "over",
    ]


def test_a_lone_masked_cell_cannot_be_had_by_subtraction():
    lines = ledger(ec.read_usage(bills_of(large=[100] * 40, small=[777] * 3)))
    assert lines["in the panel"] == 4000
    assert lines.drop("in the panel").isna().all()


def test_a_small_line_is_pooled_with_another_so_that_the_ledger_still_adds_up():
    bills = bills_of(large=[100] * 40, small=[111] * 3)
    lines = ledger(ec.read_usage(pd.concat([bills[:30], bills])))
    assert lines.to_dict() == {"read": 7333, "in the panel": 4000, "small lines, pooled": 3333}


def test_no_file_names_an_account_or_a_lone_accounts_area(command, tmp_path):
    bills_of(large=[100] * 40, **{"12 Elm Street": [4321]}).to_csv(tmp_path / "b.csv", index=False)
    status, printed = command(
        "panel", tmp_path / "b.csv", "--out", tmp_path / "p.csv", "--ledger", tmp_path / "l.csv"
    )
    everything = printed + (tmp_path / "p.csv").read_text() + (tmp_path / "l.csv").read_text()
    assert status == 0
    assert not any(
        secret in everything for secret in ("ACC-", "Elm", "4321", "4,321", "8321", "8,321")
    )


def test_area_totals_get_the_count_rule_and_say_what_was_not_checked():
    rows = pd.DataFrame(
        {"zip": ["a", "b"], "month": "2020-01", "kwh": [9000, 4200], "customers": [15, 14]}
    )
    panel = ec.read_usage(rows)
    assert panel.usage["2020-01"].tolist() == pytest.approx([9000, np.nan], nan_ok=True)
    assert {"masked", "privacy_unchecked"} <= {finding.code for finding in panel.findings}


@given(st.lists(st.lists(st.integers(1, 400), min_size=1, max_size=30), min_size=1, max_size=6))
def test_whatever_is_shown_of_a_partition_passes_the_rule(groups):
    privacy, measures = Privacy(), (len, sum, max)
    pooled = privacy.pool(*(np.array([*map(measure, groups)]) for measure in measures))
    if pooled is None:
        everyone = np.concatenate(groups)
        passes = privacy.allows(*(measure(everyone) for measure in measures))
        assert not passes or 2 * max(map(sum, groups)) > everyone.sum()
        return
    shown = [group for group, hidden in zip(groups, pooled, strict=True) if not hidden]
    pool = [use for group, hidden in zip(groups, pooled, strict=True) if hidden for use in group]
    assert all(
        len(each) >= 15 and max(each) <= 0.15 * sum(each) + 1e-9
        for each in filter(None, [*shown, pool])
    )


def test_fourteen_accounts_are_not_hidden_by_a_fifteenth():
    lines = ledger(ec.read_usage(bills_of(large=[100] * 40, small=[100] * 14, lone=[100])))
    assert lines.drop("in the panel").isna().all()
    lines = ledger(ec.read_usage(bills_of(large=[100] * 40, small=[100] * 14, other=[100] * 14)))
    assert lines["masked for privacy"] == 2800
    pooled = Privacy().pool(np.array([14, 1, 20, 99]), np.array([14, 1, 20, 99]), np.ones(4))
    assert pooled.tolist() == [True, True, True, False]


def test_exports_that_cancel_imports_do_not_make_an_account_dominant():
    panel = ec.read_usage(bills_of(solar=[100] * 11 + [-100] * 10))
    assert panel.usage.iloc[0, 0] == 100


def test_coarse_rounding_is_unbiased_within_a_step_and_has_no_sharp_limit():
    values = 100.4 + np.arange(2_000) * 2e-4
    rounded = coarsened(values, 1.5, 0.01)
    assert set(rounded) == {100, 102}
    assert rounded.mean() == pytest.approx(values.mean(), abs=0.06)
