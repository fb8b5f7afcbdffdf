import numpy as np
import pandas as pd
import pytest

from ecmicro.core.errors import InputError
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.simulation import simulate_field
from ecmicro.zonal.zone_kriging import ZoneKriging

POINTS = np.random.default_rng(0).random((900, 2))
FIELD = simulate_field(Covariance.of("exponential", variance=1, scale=0.3, nugget=0.05), POINTS)[
    :, 0
]
SEEN, UNSEEN = slice(400), slice(400, None)


def test_zones_that_differ_get_their_own_level_and_uncertainty():
    east = POINTS[:, 0] > 0.5
    values, zones = np.where(east, 20 + 4 * FIELD, FIELD), np.where(east, "east", "west")
    predicted = (
        ZoneKriging()
        .fit(POINTS[SEEN], values[SEEN], zones[SEEN])
        .predict(POINTS[UNSEEN], zones[UNSEEN])
    )
    errors = values[UNSEEN] - predicted["mean"]
    unzoned = (
        values[UNSEEN] - fit_kriging(POINTS[SEEN], values[SEEN]).predict(POINTS[UNSEEN])["mean"]
    )
    assert errors.std() < 0.7 * unzoned.std()
    np.testing.assert_allclose((errors / predicted["sd"]).groupby(zones[UNSEEN]).std(), 1, atol=0.2)


def test_small_zone_borrows_a_covariance_that_its_step_does_not_inflate():
    zones = np.where(POINTS[:, 0] < 0.06, 2, 1)
    zones[0] = 3
    values = FIELD + 10 * (zones == 2)
    model = ZoneKriging().fit(POINTS[SEEN], values[SEEN], zones[SEEN])
    assert model.summary_["borrows"].to_dict() == {1: False, 2: True, 3: True}
    assert model.summary_["covariance"][2].sill < 3
    assert model.findings_[0].examples == ("2", "3")
    errors = values[UNSEEN] - model.predict(POINTS[UNSEEN], zones[UNSEEN])["mean"]
    assert np.abs(errors[zones[UNSEEN] == 2]).max() < 2.5
    strangers = model.predict([[0.01, 0.5], [0.9, 0.5]], [None, 99])["mean"]
    np.testing.assert_allclose(strangers, [10, 0], atol=3)


def test_labels_are_joined_on_the_index_and_must_all_be_there():
    table = pd.DataFrame(POINTS[:40], columns=["x", "y"])
    zones = pd.Series(np.where(table.x < 0.5, 1, 2))
    model = ZoneKriging().fit(table, zones * 10 + FIELD[:40], zones[::-1])
    np.testing.assert_allclose(model.predict(table, zones[::-1])["mean"], zones * 10, atol=3)
    with pytest.raises(InputError, match="40 points but 2 zone labels"):
        model.predict(table, [1, 2])
