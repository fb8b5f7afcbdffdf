import json
import zipfile
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.io.state import RefitWarning, load_state, save_state
from ecmicro.io.stored_classes import MIGRATIONS, MODELS, renamed
from ecmicro.learn.mars import Hinge
from ecmicro.learn.persistence import FittedRegressor
from ecmicro.learn.regressors import make_regressor
from ecmicro.learn.splitters import Split

ROWS = np.random.default_rng(0).normal(size=(60, 3))
TARGET = ROWS[:, 0] + ROWS[:, 1] ** 2
PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


def reloaded(value, folder):
    save_state(value, folder / "model.zip")
    return load_state(folder / "model.zip", type(value))


def edited(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["state.json"] = change(members["state.json"].decode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@given(PLAIN)
def test_plain_values_come_back_equal(tmp_path_factory, value):
    assert reloaded(value, tmp_path_factory.mktemp("state")) == value


def test_tables_keep_their_types_and_labels(tmp_path):
    months = pd.period_range("2020-01", periods=3, freq="M", name="month")
    mixed = pd.DataFrame(
        {"zone": ["01", None, "x"], "n": [1, 2, 3], "month": months, "day": months.to_timestamp()}
    )
    tables = [mixed, mixed.set_index(["n", "month"]), pd.DataFrame(ROWS[:3], months), mixed[:0]]
    back, finding = reloaded((tables, Finding("a", 1, "b", "c", ("d",))), tmp_path)
    for ours, theirs in zip(tables, back, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    assert finding == Finding("a", 1, "b", "c", ("d",))


@pytest.mark.parametrize(
    "model", ["cart", "svr", "knn", "voting", "bagging", make_pipeline(StandardScaler(), Ridge())]
)
def test_estimators_predict_new_rows_as_before(tmp_path, model):
    fitted = FittedRegressor(make_regressor(model).fit(ROWS, TARGET), ROWS, TARGET)
    assert reloaded(fitted, tmp_path).predict(ROWS + 1) == pytest.approx(fitted.predict(ROWS + 1))


def saved_text(value, folder):
    save_state(value, folder / "model.zip")
    with zipfile.ZipFile(folder / "model.zip") as archive:
        return archive.read("state.json").decode()


def test_regressors_that_refit_differently_open_and_say_by_how_much(tmp_path):
    forests = [RandomForestRegressor(3, random_state=1).fit(ROWS, TARGET) for _ in range(2)]
    other = RandomForestRegressor(3, random_state=2).fit(ROWS, TARGET)
    shift = np.abs(other.predict(ROWS) - forests[0].predict(ROWS)).max() / TARGET.std()
    steady = Ridge().fit(ROWS, TARGET)
    save_state(
        [FittedRegressor(each, ROWS, TARGET) for each in (*forests, steady)], tmp_path / "model.zip"
    )
    path = edited(tmp_path / "model.zip", lambda text: text.replace('state", 1]', 'state", 2]'))
    with pytest.warns(RefitWarning, match=f"2 regressors .* up to {shift:.2g} standard") as said:
        first, _, last = load_state(path, list)
    assert len(said) == 1
    assert (first.refit_shift, last.refit_shift) == (pytest.approx(shift), 0)
    assert first.predict(ROWS) == pytest.approx(other.predict(ROWS))


def test_the_largest_shift_is_reported_and_only_rounding_passes_in_silence(tmp_path):
    ridge = Ridge().fit(ROWS, TARGET)
    models = [
        FittedRegressor(ridge, ROWS, TARGET + sds * TARGET.std()) for sds in (1e-6, 0.01, 0.03)
    ]
    save_state(models, tmp_path / "model.zip")
    with pytest.warns(RefitWarning, match=r"2 regressors .* up to 0\.03 standard"):
        load_state(tmp_path / "model.zip", list)


def test_a_pipelines_cache_folder_is_neither_saved_nor_loaded(tmp_path):
    assert "folder" not in saved_text(make_pipeline(Ridge(), memory="folder"), tmp_path)
    save_state(make_pipeline(Ridge(), verbose=True), tmp_path / "model.zip")
    path = edited(tmp_path / "model.zip", lambda t: t.replace('"verbose", true', '"memory", "x"'))
    assert load_state(path, object).memory is None


@pytest.mark.parametrize("name", ["histogram_boosting", "xgboost"])
def test_only_the_parameters_that_were_set_are_kept(tmp_path, name):
    if name == "xgboost":
        pytest.importorskip("xgboost")
    text = saved_text(make_regressor(name, seed=7, max_depth=2), tmp_path)
    kept = dict(json.loads(text)["state"]["estimator"][1]["dict"])
    own = {"n_jobs": 1} if name == "xgboost" else {"early_stopping": False}
    assert kept == {"random_state": 7, "max_depth": 2} | own


def test_a_parameter_that_the_library_dropped_is_left_out_and_a_refused_value_is_named(tmp_path):
    save_state(
        FittedRegressor(Ridge(2, tol=0.01).fit(ROWS, TARGET), ROWS, TARGET), tmp_path / "model.zip"
    )
    path = edited(tmp_path / "model.zip", lambda text: text.replace('"tol"', '"retired"'))
    assert load_state(path, FittedRegressor).estimator.get_params() == Ridge(2).get_params()
    edited(path, lambda text: text.replace('"retired"', '"solver"'))
    with pytest.raises(InputError, match=r"cannot fit its regressor again.*solver"):
        load_state(path, FittedRegressor)


class Moved(NamedTuple):
    column: int
    position: float
    direction: int


def test_a_class_may_move_and_its_fields_be_renamed(tmp_path, monkeypatch):
    assert "ecmicro." not in saved_text(Hinge(1, 2.5, -1), tmp_path)
    monkeypatch.setitem(MODELS, "MarsHinge", f"{__name__}.Moved")
    steps = [renamed(knot="at"), renamed(at="position", side="direction")]
    monkeypatch.setitem(MIGRATIONS, "MarsHinge", steps)
    assert load_state(tmp_path / "model.zip", Moved) == Moved(1, 2.5, -1)


def test_an_object_takes_only_later_migrations_and_a_later_one_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setitem(MIGRATIONS, "MarsHinge", [lambda fields: fields | {"knot": 0.0}])
        assert reloaded(Hinge(1, 2.5, -1), tmp_path).knot == 2.5
    with pytest.raises(InputError, match="upgrade"):
        load_state(tmp_path / "model.zip", Hinge)


def test_a_class_without_a_stable_name_is_neither_saved_nor_loaded(tmp_path):
    with pytest.raises(InputError, match="stored_classes"):
        save_state(Split(ROWS, ROWS), tmp_path / "model.zip")
    save_state(Hinge(1, 2.5, -1), tmp_path / "model.zip")
    path = edited(tmp_path / "model.zip", lambda t: t.replace("MarsHinge", MODELS["MarsHinge"]))
    with pytest.raises(InputError, match="does not know"):
        load_state(path, object)


def test_code_is_not_saved_and_the_earlier_file_stays(tmp_path):
    save_state([1], tmp_path / "model.zip")
    with pytest.raises(InputError, match="code, not data"):
        save_state(FunctionTransformer(lambda x: x), tmp_path / "model.zip")
    assert load_state(tmp_path / "model.zip", list) == [1]


def test_other_files_are_refused_plainly(tmp_path):
    path = tmp_path / "model.zip"
    save_state(Ridge(), path)
    with pytest.raises(InputError, match="holds a Ridge, not a dict"):
        load_state(path, dict)
    edited(path, lambda text: text.replace("sklearn.linear_model.Ridge", "fractions.Fraction"))
    with pytest.raises(InputError, match="not a kind of model"):
        load_state(path, object)
    edited(path, lambda text: json.dumps(json.loads(text) | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        load_state(path, object)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match="damaged"):
        load_state(path, object)
