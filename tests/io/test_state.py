import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ecmicro.errors import InputError
from ecmicro.findings import Finding
from ecmicro.io.state import load_state, save_state
from ecmicro.learn.lasting import Lasting
from ecmicro.learn.regressors import make_regressor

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
    fitted = Lasting(make_regressor(model).fit(ROWS, TARGET), ROWS, TARGET)
    assert reloaded(fitted, tmp_path).predict(ROWS + 1) == pytest.approx(fitted.predict(ROWS + 1))


def test_an_estimator_that_refits_differently_is_refused(tmp_path):
    unseeded = Lasting(RandomForestRegressor(3).fit(ROWS, TARGET), ROWS, TARGET)
    with pytest.raises(InputError, match="predictions differ"):
        reloaded(unseeded, tmp_path)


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
