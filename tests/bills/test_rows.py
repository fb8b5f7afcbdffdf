"""What the rows of a billing export mean: parts, fuels, units, classes and rebills."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecmicro as ec
from ecmicro.io import batches, delimited

READS = pd.date_range("2023-01-01", periods=7, freq="MS")
BILLS = pd.DataFrame(
    [
        (f"A{account}", f"9000{account % 2}", READS[n], READS[n + 1], 400.0 + 7 * account + 11 * n)
        for account in range(40)
        for n in range(6)
    ],
    columns=["account_id", "zip", "start", "end", "kwh"],
)
RIGHT = BILLS.groupby(["zip", "start"]).kwh.sum().unstack().to_numpy()
SOLAR = BILLS.account_id.isin(["A0", "A1"])
FEW = BILLS.index % 97 == 3


def times(share, rows=slice(None), **labels):
    return BILLS.assign(kwh=BILLS.kwh * share, **labels)[rows]


def stacked(*tables):
    return pd.concat(tables, ignore_index=True)


def usage(*tables):
    return stacked(*tables).rename(columns={"kwh": "usage"})


def finding(panel, code):
    [found] = [each for each in panel.findings if each.code == code]
    return found


def with_exports(sign, column, inward, outward):
    imports = BILLS.assign(kwh=BILLS.kwh + 90 * SOLAR, **{column: inward})
    return stacked(imports, BILLS[SOLAR].assign(kwh=90 * sign, **{column: outward}))


NO_KWH = BILLS.drop(columns="kwh")
EXPORTS = {
    "periods": stacked(times(0.3, tou="On"), times(0.7, tou="Off")),
    "periods by value": stacked(times(0.5, q="Peak"), times(0.5, q="Off-Peak")),
    "tiers": stacked(times(0.6, block=1), times(0.4, block=2)),
    "registers": stacked(times(0.6, register="R1"), times(0.4, register="R2")),
    "premises": stacked(times(0.6, premise_id=BILLS.account_id), times(0.4, premise_id="barn")),
    "a total beside its parts": stacked(
        times(0.3, tou="peak"), times(0.7, tou="off-peak"), times(1, tou="Total")
    ),
    "a total beside one part": stacked(times(0.3, tou="peak"), times(1, tou="Total")),
    "an unlabelled total": stacked(times(1, tier=""), times(0.3, tier="1"), times(0.7, tier="2")),
    "an unlabelled part": stacked(times(0.6, tou=""), times(0.4, tou="peak")),
    "negative exports": with_exports(-1, "direction", "import", "export"),
    "positive exports": with_exports(1, "channel", "Delivered", "Received"),
    "coded exports": with_exports(1, "flow", "D", "R"),
    "unlabelled exports": with_exports(-1, "x", "", "").drop(columns="x"),
    "a column for each period": NO_KWH.assign(peak_kwh=BILLS.kwh - 50, off_peak_kwh=50),
    "a total and a period's column": BILLS.assign(peak_kwh=50),
    "a column of exports": NO_KWH.assign(
        kwh_delivered=BILLS.kwh + 90 * SOLAR, kwh_received=np.where(SOLAR, 90, np.nan)
    ),
    "fuels": usage(times(1, fuel="Electric"), times(0.1, fuel="Gas"), times(9, fuel="Water")),
    "fuels by value": usage(times(0.1, svc="GAS"), times(1, svc="ELEC")),
    "fuels by code": usage(times(1, commodity="E"), times(0.1, commodity="G")),
    "fuels by unit": usage(times(1, uom="KWH"), times(0.1, uom="THM"), times(0.01, uom="kW")),
    "Btu beside kWh": usage(times(1, uom="kWh"), times(3, uom="kBtu")),
    "a column for each fuel": BILLS.assign(therms=30),
    "heating is no fuel": BILLS.assign(heating_fuel=np.where(SOLAR, "Electric", "Gas")),
    "units by row": usage(times(1e3, SOLAR, unit="Wh"), times(1e-3, ~SOLAR, unit="MWh")),
    "dwelling units": BILLS.assign(units=2),
    "GJ": NO_KWH.assign(usage_gj=BILLS.kwh * 0.0036),
    "kBtu": NO_KWH.assign(usage_kbtu=BILLS.kwh * 3.412142),
    "MMBtu": NO_KWH.assign(**{"Energy (MMBtu)": BILLS.kwh * 0.003412142}),
    "classes by value": stacked(times(1, kind="Residential"), times(9, kind="Commercial")),
    "classes by code": stacked(times(1, cust_type="R"), times(9, cust_type="C")),
    "several residential classes": stacked(
        times(1, SOLAR, sector="Residential CARE"), times(1, ~SOLAR, sector="Residential")
    ),
    "rebills with invoice numbers": stacked(times(2, FEW), BILLS).reset_index(names="invoice"),
    "rebills with a note": stacked(times(2, FEW, note="misread"), times(1, note="")),
    "rebills by label": stacked(times(1, FEW, t="Rebill"), times(1 + FEW, t="Original")),
    "rebills by date, newest first": stacked(
        times(1, bill_date="2023-09-15"), times(2, bill_date="2023-08-15")
    ),
    "rebills by version": stacked(times(1, version=2), times(2, version=1)),
    "a rebill that drops a tier": stacked(
        times(1 + FEW, tier=1), times(0.5, FEW, tier=2), times(1, FEW, tier=1)
    ),
    "every row twice": stacked(BILLS, BILLS),
    "a status of 1 is no cancellation": BILLS.assign(status=1),
    "abbreviations": BILLS.set_axis(
        ["Acct Nbr", "Svc Zip", "BSEG_START_DT", "Pres Read Dt", "Billed Qty (kWh)"], axis=1
    ),
    "abbreviated periods": NO_KWH.assign(KWH_ONPK=BILLS.kwh - 50, KWH_OFFPK=50),
    "a period without its unit": NO_KWH.assign(peak_use=BILLS.kwh - 50, Shoulder=50),
    "both tiers and periods": NO_KWH.assign(
        tier_1_kwh=9, tier_2_kwh=BILLS.kwh - 9, peak_kwh=BILLS.kwh - 50, off_peak_kwh=50
    ),
    "in and out": NO_KWH.assign(**{"kWh In": BILLS.kwh + 90, "kWh Out": 90}),
    "abbreviated exports": with_exports(1, "channel", "DEL", "REC"),
    "a register of generation": with_exports(1, "register", "KWH", "KWH-GEN"),
    "OBIS codes": with_exports(1, "register", "1.8.0", "2.8.0"),
    "a total beside exports": with_exports(1, "register", "Total", "Export"),
    "a meter of production": stacked(
        times(1, meter=1, use="Revenue"), times(0.5, SOLAR, meter=2, use="PV Production")
    ),
    "a register that sums the others": stacked(
        times(0.3, register="01"), times(0.7, register="02"), times(1, register="00")
    ),
    "a total of rounded parts": stacked(
        times(1.001, tier=""), times(0.3, tier="1"), times(0.7, tier="2")
    ),
    "classes by rate": stacked(times(1, rate_cd="RS"), times(9, rate_cd="GS-1")),
    "classes by FERC account": stacked(times(1, revenue_code=440), times(9, revenue_code=442)),
    "fuels by rate": usage(times(1, rate="RES-ELEC"), times(0.1, rate="RES-GAS")),
    "cancellations, newest first": stacked(
        times(1, FEW, t="Rebill"), times(-2, FEW, t="Cancel"), times(1 + FEW, t="Original")
    ),
    "a date of reversal": stacked(
        times(1, reversal_dt=""), times(2, FEW, reversal_dt="2023-09-01")
    ),
    "every estimate billed again": stacked(times(2, read_type="E"), times(1, read_type="A")),
    "a rebill that keeps its tiers": stacked(
        times(0.6 + 0.2 * FEW, tier=1), times(0.6, FEW, tier=1), times(0.4, tier=2)
    ),
    "subtotals": stacked(BILLS, times(20, slice(6), account_id="Total")),
    "ZIP+4": BILLS.assign(zip=BILLS.zip + BILLS.account_id.str[1:].str.zfill(4)),
}


@pytest.mark.parametrize("layout", EXPORTS)
def test_every_layout_gives_the_same_energy_and_households(layout, write):
    panel = ec.read_usage(write("bills.csv", EXPORTS[layout].to_csv(index=False)))
    np.testing.assert_allclose(panel.usage, RIGHT, rtol=1e-6)
    np.testing.assert_allclose(panel.households, 20)
    assert panel.unit == "kWh"


@given(st.data())
def test_energy_is_conserved_under_any_split_into_rows_and_files(tmp_path_factory, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**16)))
    rows = BILLS
    splits = {"tou_period": ["peak", "mid", "off"], "tier": [1, 2], "meter_id": ["m1", "m2"]}
    for column in data.draw(st.sets(st.sampled_from(sorted(splits)))):
        shares = rng.dirichlet(np.ones(len(splits[column])), len(rows)).T
        pieces = zip(splits[column], shares, strict=True)
        rows = stacked(*(rows.assign(kwh=rows.kwh * s, **{column: v}) for v, s in pieces))
    cut = rows.start + pd.to_timedelta(rng.integers(1, 28, len(rows)), "D")
    early, halved = (cut - rows.start) / (rows.end - rows.start), rng.random(len(rows)) < 0.3
    rows = stacked(
        rows[~halved],
        rows.assign(end=cut, kwh=rows.kwh * early)[halved],
        rows.assign(start=cut, kwh=rows.kwh * (1 - early))[halved],
    ).sample(frac=1, random_state=rng)
    folder = tmp_path_factory.mktemp("split")
    for number, part in rows.groupby(rng.integers(0, data.draw(st.integers(1, 3)), len(rows))):
        part.to_csv(folder / f"{number}.csv", index=False)
    panel = ec.read_usage(folder)
    np.testing.assert_allclose(panel.usage, RIGHT)
    np.testing.assert_allclose(panel.households, 20)
    assert panel.ledger.usage.tolist() == pytest.approx([RIGHT.sum()] * 2)


def test_an_accounts_bills_in_two_areas_are_two_premises():
    panel = ec.read_usage(stacked(BILLS, times(1, zip="90009")))
    np.testing.assert_allclose(panel.usage.loc["90009"], RIGHT.sum(axis=0))
    np.testing.assert_allclose(panel.usage[:2], RIGHT)


UNKNOWN = {
    "labels": stacked(times(0.6, lot="X"), times(0.4, lot="Y")),
    "labels with equal use": stacked(times(0.5, lot="X"), times(0.5, lot="Y")),
    "labels on few accounts": stacked(times(1 - 0.4 * SOLAR, lot="X"), times(0.4, SOLAR, lot="Y")),
    "labels on one account, among rebills": stacked(
        times(2, BILLS.index % 15 == 7, lot="X"),
        times(1 - 0.4 * (BILLS.index < 6), lot="X"),
        times(0.4, BILLS.index < 6, lot="Y"),
    ),
    "ids": stacked(times(0.6, lot=BILLS.index), times(0.4, lot=BILLS.index + 1_000)),
}


@pytest.mark.parametrize("case", UNKNOWN)
def test_an_unknown_column_that_tells_rows_apart_is_named_and_can_be_settled(case):
    rows = UNKNOWN[case].assign(colour="blue", amount=np.arange(len(UNKNOWN[case])) / 7)
    with pytest.raises(ec.InputError, match="differ in 'lot', whose meaning is not known"):
        ec.read_usage(rows)
    np.testing.assert_allclose(ec.read_usage(rows, columns={"part": "lot"}).usage, RIGHT)
    later = rows.drop_duplicates(["account_id", "start"], keep="last").kwh.sum()
    ignoring = ec.read_usage(rows, columns={"ignore": "lot"})
    assert ignoring.usage.sum(axis=None) == pytest.approx(later)


def test_one_account_with_two_addresses_is_named_but_its_new_invoices_are_rebills():
    twice = stacked(times(2, BILLS.index < 6), BILLS)
    street = twice.account_id + np.where(twice.index < 6, " Barn", " High St")
    with pytest.raises(ec.InputError, match="differ in 'address'"):
        ec.read_usage(twice.assign(address=street))
    np.testing.assert_allclose(ec.read_usage(twice.reset_index(names="invoice")).usage, RIGHT)


def test_labels_that_tell_files_apart_are_named_too(write):
    files = [
        write(f"{lot}.csv", times(n, lot=lot).to_csv(index=False)) for n, lot in enumerate("XY", 1)
    ]
    with pytest.raises(ec.InputError, match="differ in 'lot'"):
        ec.read_usage(files)


def test_bills_that_all_repeat_for_no_reason_are_refused_unless_a_later_file_corrects_them(write):
    with pytest.raises(ec.InputError, match=r"240 rows repeat .* no column says why"):
        ec.read_usage(stacked(times(2), BILLS))
    files = [write(f"{n}.csv", times(1.2 - n / 10).to_csv(index=False)) for n in (1, 2)]
    panel = ec.read_usage(files)
    np.testing.assert_allclose(panel.usage, RIGHT)
    assert finding(panel, "bills_replaced_by_a_rebill").severity == "major"


def test_a_few_accounts_that_repeat_as_a_rule_are_refused():
    with pytest.raises(ec.InputError, match="no column says why"):
        ec.read_usage(stacked(BILLS, times(0.2, BILLS.account_id.isin(["A1", "A2", "A3"]))))


def test_columns_of_energy_are_read_or_named():
    rows = NO_KWH.assign(**{"Peak kWh": BILLS.kwh - 90, "Off Peak kWh": 50, "Saver kWh": 40})
    with pytest.raises(ec.InputError, match='"usage": "Peak kWh,Off Peak kWh,Saver kWh"}'):
        ec.read_usage(rows)
    panel = ec.read_usage(rows, columns={"usage": "Peak kWh,Off Peak kWh,Saver kWh"})
    np.testing.assert_allclose(panel.usage, RIGHT)
    unread = finding(ec.read_usage(rows, columns={"usage": "Peak kWh"}), "energy_column_unread")
    assert (unread.severity, unread.examples) == ("major", ("Off Peak kWh, Saver kWh",))
    beside = {"Baseline Allowance kWh": 350, "Avg Daily kWh": 12, "Peak kW": 4, "Solar": SOLAR * 1}
    assert not ec.read_usage(BILLS.assign(**beside)).findings
    with pytest.raises(ec.InputError, match="may or may not be net of 'Excess Generation'"):
        ec.read_usage(BILLS.assign(**{"Excess Generation": 90 * SOLAR}))


@pytest.mark.parametrize(
    "parts",
    [
        {"Electric": 1, "Gas": 0.1},
        {"Residential": 1, "Commercial": 9},
        {"Peak": 0.3, "Off-Peak": 0.7},
    ],
)
def test_sheets_and_files_are_what_their_names_say(parts, tmp_path):
    (tmp_path / "files").mkdir()
    with pd.ExcelWriter(tmp_path / "gas and electric.xlsx") as book:
        for name, share in parts.items():
            usage(times(share)).to_excel(book, sheet_name=name, index=False)
            usage(times(share)).to_csv(tmp_path / "files" / f"{name}_2023.csv", index=False)
    for source in ("gas and electric.xlsx", "files"):
        np.testing.assert_allclose(ec.read_usage(tmp_path / source).usage, RIGHT)


def test_a_later_file_of_quite_another_size_is_no_correction(write):
    files = [write(f"{n}.csv", times(1 / n).to_csv(index=False)) for n in (1, 2)]
    with pytest.raises(ec.InputError, match="very different use for the same 240 rows"):
        ec.read_usage(files)


def test_a_label_under_which_bills_are_far_larger_is_named():
    rows = times(1 + 3 * SOLAR, group=np.where(SOLAR, "B7", "A1"), colour=BILLS.zip)
    unlike = finding(ec.read_usage(rows, max_share=1), "unlike_groups")
    assert (unlike.severity, unlike.examples) == ("major", ("group = B7, 3.0 times",))


def test_use_beside_a_column_of_exports_may_be_net_or_gross():
    rows = BILLS.assign(export_kwh=10)
    with pytest.raises(ec.InputError, match="may or may not be net of 'export_kwh'"):
        ec.read_usage(rows)
    np.testing.assert_allclose(ec.read_usage(rows, columns={"usage": "kwh"}).usage, RIGHT)
    gross = ec.read_usage(rows, columns={"export": "export_kwh"})
    np.testing.assert_allclose(gross.usage, RIGHT - 200)


@pytest.mark.parametrize(
    ("rows", "options", "factor", "unit"),
    [
        (usage(times(1, units="therms")), {}, 1, "therms"),
        (usage(times(1, units="Dth")), {}, 10, "therms"),
        (usage(times(1, units="CCF")), {"heat_content": 1.04}, 1.04, "therms"),
        (usage(times(1, fuel="gas", units="MMBtu")), {}, 10, "therms"),
        (times(1, fuel="gas"), {}, 1, "kWh"),
        (usage(times(1, fuel="gas")), {"unit": "mcf", "heat_content": 1.1}, 11, "therms"),
        (usage(times(9, u="kWh"), times(1, u="therms")), {"fuel": "Natural gas"}, 1, "therms"),
        (BILLS.assign(therms=BILLS.kwh * 2), {"fuel": "gas"}, 2, "therms"),
    ],
)
def test_gas_keeps_its_unit(rows, options, factor, unit):
    panel = ec.read_usage(rows, **options)
    np.testing.assert_allclose(panel.usage, RIGHT * factor)
    assert panel.unit == ec.read_usage(panel.to_frame()).unit == unit
    assert panel.ledger.usage[0] == pytest.approx(RIGHT.sum() * factor)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (usage(times(1, units="CCF")), {}, "a volume.*heat"),
        (usage(times(1, units="CCF")), {"heat_content": 1037}, "therms per CCF"),
        (usage(times(1, units="blorp")), {}, "'blorp' is not a known unit"),
        (usage(times(1, fuel="gas")), {}, "gas name no unit"),
        (usage(times(1, units="therms")), {"unit": "kWh"}, "gives the unit as 'therms'"),
        (
            with_exports(1, "w", "A", "B"),
            {"columns": {"direction": "w"}},
            "known to mean an export",
        ),
        (BILLS, {"fuel": "gas"}, "no row is of gas"),
        (BILLS, {"heat_content": 1.04}, "does not apply"),
        (BILLS, {"table": "bills"}, "is for a DuckDB file"),
        (BILLS, {"sheet": "bills"}, "is for a workbook"),
        (BILLS, {"customer_class": "R"}, "no column holds the class"),
        (times(1, account_type="Commercial"), {}, "no class called 'residential'"),
        (times(-1), {}, "no area has a usable month.*net of exports"),
        (BILLS.assign(account_id=1e17 + BILLS.index // 6), {}, "row 1: a spreadsheet has rounded"),
    ],
)
def test_what_cannot_be_read_says_why(rows, options, cause):
    with pytest.raises(ec.InputError, match=cause):
        ec.read_usage(rows, **options)


def test_what_touches_over_one_per_cent_is_major_and_comes_first(command, write, tmp_path):
    rows = stacked(
        times(1.1, slice(1), t="Residential"), times(1, t="Residential"), times(9, t="Industrial")
    )
    panel = ec.read_usage(rows)
    assert [(f.code, f.severity) for f in panel.findings] == [
        ("other_classes", "major"),
        ("bills_replaced_by_a_rebill", "minor"),
    ]
    assert (
        finding(ec.read_usage(rows, customer_class="residential"), "other_classes").severity
        == "minor"
    )
    printed = command(
        "panel", write("b.csv", rows.to_csv(index=False)), "--out", tmp_path / "p.csv"
    )[1]
    assert printed.index("Rows are of another customer class") < printed.index("issued again")


@pytest.fixture(params=["whole", "in batches"])
def either_way(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(batches, "STREAMED_FROM_BYTES", 0)
        monkeypatch.setattr(batches, "HEAD_BYTES", 1_000)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 1_500)


def edited(write, edits, rows=BILLS):
    lines = rows.assign(note="ok").to_csv(index=False).splitlines()
    for number, (old, new) in edits.items():
        assert old in lines[number - 1]
        lines[number - 1] = lines[number - 1].replace(old, new)
    return write("b.csv", "\n".join([*lines, ""]))


@pytest.mark.parametrize(
    "edits",
    [
        {100: ("ok", '"dog')},
        {100: (",9000", ',"9000')},
        {100: ("ok", '"dog'), 101: ("ok", 'pipe 5"')},
        {100: ("ok", '"'), 110: ("ok", '"')},
        {100: ("A", '"A'), 104: ("ok", '"fine"')},
        {100: ("A", '"A"x,"')},
    ],
)
def test_a_quote_left_open_names_its_row(edits, write, either_way):
    with pytest.raises(ec.InputError, match=r"b.csv, row 100: a quote is opened"):
        ec.read_usage(edited(write, edits))


def test_sound_quotes_and_short_rows_are_read(write, either_way):
    edits = dict.fromkeys(range(2, 200, 3), ("ok", '"1, High St,\nAyr, KA7, UK"'))
    edits |= {99: ("ok", '5" pipe'), 150: (",ok", ""), 151: ("ok", "ok,,")}
    np.testing.assert_allclose(ec.read_usage(edited(write, edits)).usage, RIGHT)


def test_a_rounded_account_is_found_anywhere(write, either_way):
    with pytest.raises(ec.InputError, match="row 230: a spreadsheet has rounded"):
        ec.read_usage(edited(write, {230: ("A38", "1E+11")}))


@pytest.mark.parametrize("year", ["1900", "2032"])
def test_a_stray_year_is_left_out_and_names_its_row(year, write, either_way):
    panel = ec.read_usage(edited(write, {200: ("2023", year)}), min_accounts=1, max_share=1)
    assert len(panel.months) == 6
    assert finding(panel, "stray_date").examples == ("b.csv, row 200",)
    assert panel.ledger.set_index("line").usage["stray dates"] == BILLS.kwh[198]


def test_a_collapse_in_accounts_at_the_end_of_an_export_is_a_headline():
    year = stacked(
        BILLS,
        BILLS.assign(
            start=BILLS.start + pd.DateOffset(months=6), end=BILLS.end + pd.DateOffset(months=6)
        )[:60],
    )
    panel = ec.read_usage(year, min_accounts=1, max_share=1)
    assert finding(panel, "low_coverage").severity == "major"
    assert panel.mean_households.tolist() == [20, 20]
