import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecmicro import InputError
from ecmicro.io.tables import read_table

CLEAN = "zip,town,kwh\n01001,Añasco,1200.5\n01002,Bay,987\n01003,Cove,15\n"


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return packed.getvalue()


def workbook(rows):
    packed = io.BytesIO()
    pd.DataFrame(rows).to_excel(packed, header=False, index=False)
    return packed.getvalue()


SAVED = {
    "plain.csv": CLEAN,
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old_mac.csv": CLEAN.replace("\n", "\r"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "european.csv": CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
    "piped.txt": CLEAN.replace(",", "|"),
    "spaced.csv": CLEAN.replace(",", ", "),
    "thousands.csv": CLEAN.replace("1200.5", '"1,200.5"'),
    "titled.csv": "Residential use\nExported: today\n\n" + CLEAN,
    "gaps.csv": CLEAN.replace("\n", "\n,,\n\n"),
    "footed.csv": CLEAN + "Total,,2202.5\nSource: the utility's billing system\n",
    "joined.csv": CLEAN.replace("01003", "zip,town,kwh\n01003"),
    "unfinished.csv": CLEAN.rstrip(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "archive.zip": zipped(notes_pdf="%PDF", use_csv=CLEAN),
    "book.xlsx": workbook(
        [
            ["Residential use", None, None],
            [None, None, None],
            ["zip", "town", "kwh"],
            ["01001", "Añasco", 1200.5],
            ["01002", "Bay", 987],
            ["01003", "Cove", 15],
        ]
    ),
    "columns.parquet": pd.read_csv(io.StringIO(CLEAN), dtype={"zip": str}).to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_table(write, name):
    table = read_table(write(name, SAVED[name]))
    assert table.text("zip").tolist() == ["01001", "01002", "01003"]
    assert table.text("town").tolist() == ["Añasco", "Bay", "Cove"]
    assert table.numbers("kwh").tolist() == [1200.5, 987, 15]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,250", 1250),
        ("(12.5)", -12.5),
        ("12.5-", -12.5),
        ("12.5 CR", -12.5),
        ("−3", -3),
        ("1 250.5", 1250.5),
        ("250,000+", 250_000),
        ("2,500-", 2500),
        ("1.2E+03", 1200),
        ("410 kWh", 410),
        ("N/A", np.nan),
        ("#DIV/0!", np.nan),
        ("-666666666", np.nan),
    ],
)
def test_numbers_are_read_as_people_spell_them(write, cell, value):
    table = read_table(write("t.csv", f'id,value\na,7\nb,"{cell}"\nc,8\n'))
    np.testing.assert_array_equal(table.numbers("value"), [7, value, 8])


@given(
    values=st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=12),
    separator=st.sampled_from([",", ";", "\t"]),
    european=st.booleans(),
    grouped=st.booleans(),
)
def test_amounts_survive_any_convention(tmp_path_factory, values, separator, european, grouped):
    cells = [format(cents / 100, ",.2f" if grouped else ".2f") for cents in values]
    if european:
        cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    path = tmp_path_factory.mktemp("amounts") / "t.csv"
    pd.DataFrame({"id": "a", "amount": cells}).to_csv(path, sep=separator, index=False)
    np.testing.assert_allclose(read_table(path).numbers("amount"), np.array(values) / 100)


@given(st.text(alphabet='ab1.,;"\t\n -', max_size=60) | st.binary(max_size=40))
def test_any_content_gives_a_table_or_an_input_error(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("any") / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    try:
        assert len(read_table(path).frame)
    except InputError as error:
        assert "t.csv" in str(error)


def test_an_open_decimal_mark_is_asked_for(write):
    path = write("t.csv", "id;kwh\na;1.234\nb;2.345\n")
    with pytest.raises(InputError, match=r"row 2.*--decimal"):
        read_table(path).numbers("kwh")
    assert read_table(path, decimal=",").numbers("kwh").tolist() == [1234, 2345]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "zip,kwh\n", "no rows"),
        ("t.csv", CLEAN + "01004,Da", "truncated"),
        ("t.csv", CLEAN.replace("987", "1,987"), "row 3.*more cells"),
        ("t.csv", CLEAN.replace("987", "9x87"), "row 3.*not a number"),
        ("t.csv", "<html><body>Not found</body></html>", "not a table"),
        ("t.csv.gz", SAVED["packed.csv.gz"][:-12], "truncated"),
        ("t.zip", SAVED["archive.zip"][:-30], "truncated"),
        ("t.xlsx", SAVED["book.xlsx"][:900], "truncated"),
        ("t.parquet", SAVED["columns.parquet"][:-20], "truncated"),
        ("t.zip", zipped(use_csv="0" * 21_000_000), "200 times"),
        ("t.csv.gz", gzip.compress(b"0" * 21_000_000), "200 times"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_names_itself_and_the_cause(write, name, content, cause):
    with pytest.raises(InputError, match=rf"{name}.*{cause}"):
        read_table(write(name, content)).numbers("kwh")


def test_a_top_code_among_plain_numbers_groups_thousands(write):
    table = read_table(write("income.csv", "zip;income\n01001;45533\n01002;150,000+\n"))
    assert table.numbers("income").tolist() == [45533, 150_000]


def test_three_decimals_in_a_sheet_are_doubtful_only_as_text(write):
    numbers = workbook([["zip", "kwh"], ["01001", 267.119], ["01002", 285.895]])
    assert read_table(write("a.xlsx", numbers)).numbers("kwh").tolist() == [267.119, 285.895]
    text = workbook([["zip", "kwh"], ["01001", "267.119"], ["01002", "285.895"]])
    with pytest.raises(InputError, match="decimal comma"):
        read_table(write("b.xlsx", text)).numbers("kwh")


def test_months_may_stand_before_the_id(write):
    months = [f"2020-0{month}" for month in range(1, 8)]
    table = read_table(write("wide.csv", ",".join([*months, "zip"]) + "\n" + "400," * 7 + "01001"))
    assert list(table.frame) == [*months, "zip"]


def test_a_stated_decimal_mark_is_for_text_wherever_it_comes_from(write):
    book = write("a.xlsx", workbook([["zip", "kwh"], ["01001", 267.119], ["01002", "1.285,5"]]))
    assert read_table(book, decimal=",").numbers("kwh").tolist() == [267.119, 1285.5]
    assert read_table(pd.DataFrame({"kwh": ["57,426"]}), decimal=",").numbers("kwh")[1] == 57.426
