"""Demand under future climates: scenarios, and their effect on each zone."""

# Named here so that a study can list them without importing the models.
FILES = (
    "projections.csv", "projections.nc", "projection_years.csv", "projection_ensemble.csv",
    "projection_bias.csv", "weather_response.zip",
)  # fmt: skip
DAILY_FILES = ("daily_projections.csv", "daily_projections.nc", "daily_projected_days.csv")
