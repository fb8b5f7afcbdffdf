"""From large-scale weather and climate models down to stations."""

# Named here so that a study can list them without importing scikit-learn.
FILES = (
    "predictions.csv", "scores.csv", "predictors_chosen.csv", "simulations.csv", "simulations.nc",
    "changes.csv", "predictor_checks.csv", "added_value.csv", "model.zip",
)  # fmt: skip
COMPARISON_FILES = ("regressors.csv", "winners.csv")
