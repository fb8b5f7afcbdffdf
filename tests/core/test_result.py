"""The contract of `Result`. To cover another result, add a line to RESULTS."""

import pickle
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import ecmicro as ec
from ecmicro.core.result import Result

# Each takes pytest's getfixturevalue, to reach the fixtures of tests/conftest.py.
RESULTS = {
    "panel": lambda get: ec.read_usage(ec.simulate_bills(get("small_city"), 20, 3)),
    "rates": lambda get: ec.design_rates(
        get("small_zoning").panel,
        get("small_zoning"),
        ec.Tariff(allowance_kwh_per_day=9, tier_limits=[1], tier_prices=[0.2, 0.3]),
        0.55,
    ),
    "regression": lambda get: ec.regress(get("small_zoning")),
    "zoning": lambda get: get("small_zoning"),
    "assigned zones": lambda get: get("tiny_zoning"),
    "snapping": lambda get: ec.snap_zones(get("tiny_zoning"), "district"),
    "zone comparison": lambda get: ec.compare_zones(get("tiny_zoning"), "true_zone"),
    "borders": lambda get: ec.assess_borders(get("small_zoning")),
    "zone count": lambda get: ec.find_zones(*get("tiny_inputs"), "auto", method="ward").curve,
    "piece trade-off": lambda get: get("tiny_zoning").trade_off(),
    "evidence": lambda get: ec.climate_evidence(get("tiny_zoning"), columns="income"),
    "curves": lambda get: ec.fit_curves(get("tiny_zoning")),
    "field tests": lambda get: ec.assess_fields(get("tiny_zoning")),
    "model comparison": lambda get: ec.compare_zone_models(get("tiny_zoning"), [], folds=2),
    "surface": lambda get: ec.krige_surface(*get("tiny_inputs"), get("tiny_zoning"), cell_km=2),
    "imputation": lambda get: ec.fill_panel(*get("tiny_inputs")),
    "weather": lambda get: get("history").weather,
    "history": lambda get: get("history"),
    "forecast": lambda get: get("forecast"),
    "backtest": lambda get: get("forecast").backtest(1),
    "weather response": lambda get: get("forecast").response,
    "impact": lambda get: get("impact"),
    "one zone's impact": lambda get: get("impact")[1],
    "daily data": lambda get: get("daily").data,
    "scenarios": lambda get: ec.read_scenarios(RUN),
    "daily demand": lambda get: get("daily"),
    "downscaling": lambda get: ec.downscale(*get("station_and_field")),
    "downscaled runs": lambda get: ec.downscale(*get("station_and_field"), ec.read_model_runs(RUN)),
    "regressor comparison": lambda get: ec.compare_regressors(*get("station_and_field"), "knn"),
    "projection": lambda get: ec.project_demand(get("history"), ec.read_scenarios(RUN), "2040s"),
    "daily projection": lambda get: ec.project_daily(
        get("daily").models, ec.read_scenarios(RUN), "2040s"
    ),
}
MONTHS = pd.period_range("2000-01", "2049-12", freq="M")
TMEAN_C = 26 - 2 * abs(MONTHS.month - 7) + np.random.default_rng(0).normal(size=len(MONTHS))
RUN = pd.DataFrame({"month": MONTHS, "tmean_c": TMEAN_C, "scenario": "ssp245"})
MANUAL = (Path(__file__).parents[2] / "docs" / "outputs.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def history(small_city):
    panel, zones = ec.read_usage(small_city.usage), small_city.areas.true_zone.clip(upper=2)
    return ec.zone_history(panel, zones, ec.read_weather(RUN.iloc[:, :2]))


@pytest.fixture(scope="module")
def forecast(history):
    return ec.forecast_demand(history)


@pytest.fixture(scope="module")
def impact(history):
    return ec.climate_impact(history, models="least_squares", repeats=1, draws=0)


@pytest.fixture(scope="module")
def daily(small_city):
    days = ec.simulate_days(small_city, years=1)[["date", "load_mw", "tmean_c"]]
    return ec.model_daily(ec.read_daily(days, "load_mw"), draws=0)


@pytest.fixture(scope="module")
def station_and_field():
    field = RUN.iloc[:96, :2]
    station = field.assign(tmean_c=field.tmean_c + np.sin(np.arange(96)))
    return ec.read_weather(station), ec.read_predictors(field)


@pytest.fixture(scope="module", params=RESULTS)
def result(request):
    return RESULTS[request.param](request.getfixturevalue)


def test_a_result_writes_its_tables_under_the_names_in_the_manual(result, tmp_path):
    result.write(tmp_path / "new")
    documented = re.findall(r"`([\w*]+\.\w+)`", MANUAL)
    for path in (tmp_path / "new").glob("[!.]*"):
        assert any(fnmatch(path.name, name) for name in documented), path.name
    assert result.tables()
    for name, table in result.tables().items():
        written = pd.read_csv(tmp_path / "new" / name)
        assert list(written) == [str(column) for column in table] and len(written) == len(table)
        assert not any(table.index.names), f"{name} would lose its index"


def test_a_result_is_the_same_after_pickling(result):
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result) and list(copy.findings) == list(result.findings)
    for name, table in result.tables().items():
        pd.testing.assert_frame_equal(copy.tables()[name], table)


def test_a_result_has_short_text_and_notebook_views(result):
    assert type(result).__repr__ is Result.__repr__
    assert 0 < len(repr(result).splitlines()) < 100
    assert re.search("<table|<p>", result._repr_html_())


def test_a_result_draws_where_it_is_told(result):
    figure = Figure()
    left, right = figure.subfigures(1, 2)
    assert result.plot(ax=right) is figure
    assert any(axes.has_data() for axes in right.axes) and not left.axes
    count = sum(axes.get_label() != "<colorbar>" for axes in right.axes)
    figure = Figure()
    *given, spare = figure.subplots(1, count + 1)
    assert result.plot(ax=given) is figure
    assert all(axes.has_data() for axes in given) and not spare.has_data()
    assert not figure.legends and not figure.texts


@dataclass(frozen=True, repr=False, eq=False)
class Note(Result):
    findings: tuple
    text: str

    def tables(self):
        return {"note.csv": pd.DataFrame({"text": [self.text]})}

    def _files(self):
        return {"note.txt": lambda path: path.write_text(self.text, encoding="ascii")}

    def _summary(self):
        return [self.text, pd.DataFrame({self.text: [self.text]}, [f"row {self.text}"])]


def test_the_notebook_view_keeps_text_as_text():
    markup = "<b>A & B</b>"
    page = Note((ec.Finding("x", 1, "Seen.", "Kept.", (markup,)),), markup)._repr_html_()
    assert "<b>" not in page and page.count("&lt;b&gt;A &amp; B") == 5


def test_major_findings_come_first_and_are_printed():
    findings = ec.Finding("a", 1, "Slight.", "-"), ec.Finding("b", 1, "Grave.", "-", (), "major")
    note = Note(findings, "Conclusion")
    page = note._repr_html_()
    assert page.index("Grave") < page.index("Conclusion") < page.index("Slight")
    assert page.count("Grave") == 1
    assert "Grave" in repr(note) and "Slight" not in repr(note)


def test_writing_again_replaces_its_own_files_and_keeps_an_edited_one(tmp_path):
    Note((), "first").write(tmp_path, prefix="my_")
    (tmp_path / "my_note.csv").write_text("edited")
    Note((), "second").write(str(tmp_path), prefix="my_")
    assert {path.name: path.read_text() for path in tmp_path.glob("[!.]*")} == {
        "my_note.csv": "text\nsecond\n",
        "my_note.edited.csv": "edited",
        "my_note.txt": "second",
    }


def test_a_failed_write_changes_nothing(tmp_path):
    Note((), "first").write(tmp_path)
    with pytest.raises(UnicodeError):
        Note((), "zweite Änderung").write(tmp_path)
    assert (tmp_path / "note.csv").read_text() == "text\nfirst\n"
    assert (tmp_path / "note.txt").read_text() == "first"


def test_a_result_without_a_figure_says_so():
    with pytest.raises(NotImplementedError, match="Note has no figure"):
        Note((), "").plot()
