"""Daily demand from weather and activity."""

# Named here so that a study can list them without importing scikit-learn.
FILES = ("predictions.csv", "scores.csv", "held_out.csv", "importance.csv", "effects.csv")
MODEL_FILE = "models.zip"
