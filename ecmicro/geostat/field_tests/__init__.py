"""Monte Carlo tests of whether a map is a stationary, isotropic Gaussian random field."""

from ecmicro.geostat.field_tests.assessment import (
    COLUMNS,
    FEWEST_POINTS,
    LEVEL,
    FieldAssessment,
    assess_field,
    compare_covariances,
)
from ecmicro.geostat.field_tests.pairs import sample_pairs, two_modes
from ecmicro.geostat.field_tests.statistics import Outcome

__all__ = [
    "COLUMNS",
    "FEWEST_POINTS",
    "LEVEL",
    "FieldAssessment",
    "Outcome",
    "assess_field",
    "compare_covariances",
    "sample_pairs",
    "two_modes",
]
