"""The impact of each calendar month's climate on use, read from a fitted regressor."""

# Named here so that a study can list them without importing scikit-learn.
FILES = (
    "climate_impact.csv", "impact_summary.csv", "impact_models.csv", "impact_validation.csv",
    "impact_least_squares.csv", "impact_correlations.csv", "impact_dependence.csv",
    "impact_surface.csv",
)  # fmt: skip
